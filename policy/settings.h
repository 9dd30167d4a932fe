/* The agents' settings files, reduced to what can steer a later run. Pure.
 *
 * An agent rewrites its settings in ordinary work: a counter, a theme, the last model. Comparing whole
 * files would raise an alarm on every run, so the comparison at exit is between essences. */
#pragma once

#include "common/buffer.h"

/* Appends a line `"key"."key" = value` for each value of a JSON text, which may have comments.
 * Keys and values are as written, escapes included. False if the text is not such JSON. */
bool settings_flatten_json(const char *text, size_t length, struct buffer *out);

/* Appends a line `table.key = value` for each simple line of a TOML text. Any other line follows a "?". */
void settings_flatten_toml(const char *text, size_t length, struct buffer *out);

/* Appends the flattened lines that are not routine. For a file that is unknown or malformed, that is all
 * of its text. */
void settings_essence(const char *path, const char *text, size_t length, struct buffer *out);
