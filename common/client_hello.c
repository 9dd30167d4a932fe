#include "common/client_hello.h"

#include <string.h>

#include "common/buffer.h"
#include "common/cleanup.h"

enum {
	HANDSHAKE_CLIENT_HELLO = 1,
	HANDSHAKE_HEADER_SIZE = 4,
	EXTENSION_SERVER_NAME = 0,
	NAME_TYPE_HOST = 0,
	VERSION_AND_RANDOM_SIZE = 34,
};

/* A field that starts with its own length. */
static struct cursor take_vector(struct cursor *cursor, size_t length_width)
{
	return cursor_slice(cursor, cursor_big_endian(cursor, length_width));
}

/* Exactly one name: with two, a server might pick the one that was not judged. */
static bool read_server_name(struct cursor extension, char name[SERVER_NAME_SIZE])
{
	struct cursor list = take_vector(&extension, 2);
	uint64_t type = cursor_big_endian(&list, 1);
	struct cursor host = take_vector(&list, 2);

	if (host.overrun || list.left > 0 || extension.left > 0 || type != NAME_TYPE_HOST)
		return false;
	if (host.left == 0 || host.left >= SERVER_NAME_SIZE)
		return false;
	for (size_t i = 0; i < host.left; i++)
		if (host.next[i] <= ' ' || host.next[i] > '~')
			return false;
	memcpy(name, host.next, host.left);
	name[host.left] = '\0';
	return true;
}

static bool read_hello(struct cursor hello, char name[SERVER_NAME_SIZE])
{
	cursor_bytes(&hello, VERSION_AND_RANDOM_SIZE);
	take_vector(&hello, 1); /* session id */
	take_vector(&hello, 2); /* cipher suites */
	take_vector(&hello, 1); /* compression methods */
	if (hello.left == 0)
		return !hello.overrun;

	struct cursor extensions = take_vector(&hello, 2);
	while (extensions.left > 0) {
		uint64_t type = cursor_big_endian(&extensions, 2);
		struct cursor extension = take_vector(&extensions, 2);

		if (type == EXTENSION_SERVER_NAME && (name[0] || !read_server_name(extension, name)))
			return false;
	}
	return !extensions.overrun && hello.left == 0;
}

/* Appends the payload of one handshake record. */
static int take_record(struct cursor *stream, struct buffer *message)
{
	if (stream->left > 0 && stream->next[0] != TLS_HANDSHAKE_RECORD)
		return -EBADMSG;
	cursor_bytes(stream, 3); /* type and version */
	struct cursor payload = take_vector(stream, 2);
	if (payload.overrun)
		return -EAGAIN;
	if (payload.left == 0)
		return -EBADMSG;
	buffer_append(message, payload.next, payload.left);
	return 0;
}

int client_hello_parse(const void *bytes, size_t length, char name[SERVER_NAME_SIZE])
{
	AUTO(buffer_free) struct buffer message = BUFFER_UP_TO(CLIENT_HELLO_MAX);
	size_t usable = length < CLIENT_HELLO_MAX ? length : CLIENT_HELLO_MAX;
	struct cursor stream = CURSOR_OVER(bytes, usable);

	name[0] = '\0';
	for (;;) {
		int r = take_record(&stream, &message);
		if (r < 0)
			return usable == CLIENT_HELLO_MAX ? -EBADMSG : r;

		struct cursor handshake = CURSOR_OVER(message.data, message.length);
		if (cursor_big_endian(&handshake, 1) != HANDSHAKE_CLIENT_HELLO)
			return -EBADMSG;
		struct cursor hello = take_vector(&handshake, HANDSHAKE_HEADER_SIZE - 1);
		if (hello.overrun)
			continue;
		if (handshake.left == 0 && read_hello(hello, name))
			return (int)(usable - stream.left);
		name[0] = '\0';
		return -EBADMSG;
	}
}
