/* The head of an HTTP/1 request: whom it is for, and where it ends. No system calls.
 *
 * It is strict on purpose. Whatever two parsers could read differently is refused, since the server's
 * reading decides where the request goes and where the next one starts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REQUEST_HEAD_MAX 32768
#define REQUEST_BODY_MAX ((uint64_t)1 << 62)
#define REQUEST_HOST_SIZE 256

struct request_head {
	/* In lower case and without brackets; empty if the request names none. */
	char host[REQUEST_HOST_SIZE];
	/* The port of the target; 0 if the target is only a path, as it is for a server that is no proxy. */
	uint16_t port;
	/* Not bool: the struct comes from another process, which could put any byte here. */
	uint8_t is_connect;
	uint8_t asks_upgrade;
	uint8_t is_chunked;
	uint64_t body_length;
};

/* Each returns the length of what it read, -EAGAIN if that has not ended yet, or -EBADMSG. */
int request_head_parse(const char *bytes, size_t length, struct request_head *head);
/* The line that gives the size of a chunk. */
int request_chunk_line_parse(const char *bytes, size_t length, uint64_t *size);
/* Any one line with its CRLF. */
int request_line_length(const char *bytes, size_t length);
