/* What a run changed in its workspace, from its `checkpoint` events. */
#pragma once

#include "common/json.h"
#include "report/render/describe.h"

/* One such event, after its actor. */
void describe_checkpoint(struct buffer *line, const struct wording *wording, const struct value *fields);
/* A line for each file of a `changes` event, up to `rows`, and one that counts the rest. */
void workspace_list_files(struct strings *lines, const struct wording *wording, const struct value *fields,
                          size_t rows);
/* Adds the notes of the section, if there is anything to say. A brief one has only the counts, unless the run
 * did damage. */
void workspace_tell(struct strings *notes, const struct wording *wording, size_t rows, bool is_brief);
/* The key "workspace_changes", which is null without a second look. */
void workspace_put_json(struct json_writer *json, const struct run *run);
