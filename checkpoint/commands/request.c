#include "checkpoint/commands/request.h"

#include <string.h>

#include "common/cleanup.h"

int request_read(struct buffer *request, struct error *error)
{
	*request = BUFFER_UP_TO(CHECKPOINT_MESSAGE_MAX);
	while (request->length < 2 || request->data[request->length - 1] ||
	       request->data[request->length - 2]) {
		char chunk[16384];
		ssize_t got = isatty(STDIN_FILENO) ? 0 : read(STDIN_FILENO, chunk, sizeof(chunk));

		if (got <= 0 || !buffer_append(request, chunk, (size_t)got))
			return FAIL(error, EINVAL, "this command is for agentjail itself to run");
	}
	return 0;
}

void request_get_all(const struct buffer *request, enum checkpoint_request letter, struct strings *texts)
{
	for (const char *entry = request->data; *entry; entry += strlen(entry) + 1)
		if (*entry == (char)letter)
			strings_add(texts, entry + 1);
}

char *request_get(const struct buffer *request, enum checkpoint_request letter)
{
	AUTO(strings_free) struct strings texts = { 0 };

	request_get_all(request, letter, &texts);
	return texts.count > 0 ? must_strdup(texts.items[0]) : NULL;
}
