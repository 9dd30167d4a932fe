/* The first line is a variable, and the rest a text. It is redacted whole, and with the end of a piece at a
 * place inside it: the results must be the same. */
#include <assert.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/redact.h"
#include "common/secret_shapes.h"

#define BYTES AUTO(buffer_free) struct buffer

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };
	AUTO_FREE char *variable = must_strndup((const char *)data, size);
	BYTES text = BUFFER_UP_TO(1 << 24);
	BYTES window = BUFFER_UP_TO(1 << 24);
	BYTES whole = BUFFER_UP_TO(1 << 28);
	BYTES pieces = BUFFER_UP_TO(1 << 28);

	variable[strcspn(variable, "\n")] = '\0';
	header_is_secret(variable);
	redactor_add_variable(&redactor, variable);
	redaction_finish(&(struct redaction){ .redactor = &redactor, .cut = true }, (const char *)data, size,
	                 NULL);

	buffer_printf(&text, "%*s", SECRET_SHAPE_BEHIND, "");
	buffer_append(&text, data, size);
	buffer_printf(&text, "%*s", SECRET_SHAPE_AHEAD, "");
	redaction_finish(&(struct redaction){ .redactor = &redactor }, text.data, text.length, &whole);

	struct redaction pass = { .redactor = &redactor };
	size_t first = text.length - (size > 0 ? data[size - 1] * size / 256 : 0);
	buffer_append(&window, text.data, first);
	redaction_advance(&pass, &window, &pieces);
	buffer_append(&window, text.data + first, text.length - first);
	redaction_finish(&pass, window.data, window.length, &pieces);
	assert(whole.length == pieces.length && memcmp(whole.data, pieces.data, whole.length) == 0);
	return 0;
}
