#include "plan/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/text.h"

#define NOTE_SIZE_MAX 16384

void notes_add(struct notes *notes, enum note_level level, const char *format, ...)
{
	char text[NOTE_SIZE_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (size_t i = 0; i < notes->count; i++)
		if (text_equals(notes->items[i].text, text))
			return;
	notes->items = must_grow(notes->items, notes->count, sizeof(*notes->items));
	notes->items[notes->count++] = (struct note){ level, must_strdup(text) };
}

const char *note_label(const struct note *note)
{
	return note->level == NOTE_WARNING ? "warning: " : "";
}

void notes_say(const struct notes *notes, enum note_level lowest)
{
	for (size_t i = 0; i < notes->count; i++)
		if (notes->items[i].level >= lowest)
			say("%s%s", note_label(&notes->items[i]), notes->items[i].text);
}

void notes_put_json(const struct notes *notes, struct json_writer *json)
{
	json_open_array(json, "notes");
	for (size_t i = 0; i < notes->count; i++) {
		AUTO_FREE char *shown =
		        must_format("%s%s", note_label(&notes->items[i]), notes->items[i].text);

		json_put_string(json, NULL, shown);
	}
	json_close_array(json);
	json_open_array(json, "warnings");
	for (size_t i = 0; i < notes->count; i++)
		if (notes->items[i].level == NOTE_WARNING)
			json_put_string(json, NULL, notes->items[i].text);
	json_close_array(json);
}

void notes_free(struct notes *notes)
{
	for (size_t i = 0; i < notes->count; i++)
		free(notes->items[i].text);
	free(notes->items);
	*notes = (struct notes){ 0 };
}
