/* The comparison of a protected file: the first half of the input is its old text, the rest its new. */
#include "common/cleanup.h"
#include "policy/changes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer old = BUFFER_UP_TO(size);
	AUTO(buffer_free) struct buffer new = BUFFER_UP_TO(size), out = BUFFER_UP_TO(2048);

	buffer_append(&old, data, size / 2);
	buffer_append(&new, data + size / 2, size - size / 2);
	changes_diff("/r/.git/config", &old, &new, &out);
	for (size_t i = 0; i < out.length; i++)
		if (out.data[i] == '\033')
			abort();
	buffer_truncate(&out, 0);
	changes_extract_git_config("/r/.git/config", (const char *)data, size, &out);
	return 0;
}
