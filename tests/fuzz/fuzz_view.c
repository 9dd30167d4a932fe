/* A view must stay inside any bytes, and must agree with jansson on those that are JSON. */
#include <assert.h>
#include <jansson.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/json_view.h"

/* `expected` is NULL if the input is not JSON. */
static void walk(struct view view, json_t *expected, int depth)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(1 << 20);
	size_t count = 0;

	view_append_text(view, &text);
	bool closed = view_is_closed(view);
	int64_t number = view_count(view);
	if (json_is_string(expected))
		assert(text.length == json_string_length(expected) &&
		       memcmp(buffer_text(&text), json_string_value(expected), text.length) == 0);
	if (expected)
		assert(closed == json_is_object(expected) &&
		       (number < 0 || number == json_integer_value(expected)));
	for (struct view_entry entry = { 0 }; depth < 50 && view_next(view, &entry); count++) {
		buffer_truncate(&text, 0);
		view_append_text(entry.key, &text);
		json_t *inner = json_is_array(expected) ? json_array_get(expected, count)
		                                        : json_object_get(expected, buffer_text(&text));
		assert(inner || !expected);
		walk(entry.value, inner, depth + 1);
	}
	if (expected && depth < 50)
		assert(count == json_array_size(expected) + json_object_size(expected));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* jansson lets a NUL pass after a number or a word. */
	json_t *parsed =
	        memchr(data, '\0', size)
	                ? NULL
	                : json_loadb((const char *)data, size,
	                             JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);

	walk(view_of((const char *)data, size), parsed, 0);
	json_decref(parsed);
	return 0;
}
