/* Things to tell the user before the command starts. */
#pragma once

#include "common/json.h"

enum note_level {
	NOTE_INFO,
	/* Shown even with --quiet. */
	NOTE_WARNING,
};

struct notes {
	struct note {
		enum note_level level;
		char *text;
	} * items;
	size_t count;
};

/* A note that is already there is not added again. */
__attribute__((format(printf, 3, 4))) void notes_add(struct notes *notes, enum note_level level,
                                                     const char *format, ...);
/* What stands before the note's text when it is shown. */
const char *note_label(const struct note *note);
void notes_say(const struct notes *notes, enum note_level lowest);
/* "notes" has them all as they are shown, and "warnings" the text of those with that level. */
void notes_put_json(const struct notes *notes, struct json_writer *json);
void notes_free(struct notes *notes);
