/* However a hello is cut into segments, it must give the same name, and none before its end. */
#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "common/client_hello.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char name[SERVER_NAME_SIZE], again[SERVER_NAME_SIZE];
	int length = client_hello_parse(data, size, name);

	if (length < 0) {
		assert((length == -EAGAIN || length == -EBADMSG) && name[0] == '\0');
		return 0;
	}
	assert(length > 0 && (size_t)length <= size);
	assert(client_hello_parse(data, length, again) == length && strcmp(name, again) == 0);
	assert(client_hello_parse(data, length - 1, again) == -EAGAIN);
	assert(client_hello_parse(data, data[size - 1] % length, again) == -EAGAIN);
	return 0;
}
