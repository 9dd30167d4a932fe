/* The part of a test client that does not depend on its TLS library.
 *
 * CLIENT MODE FILE HOST...: posts the file to each host, and prints the responses. The body goes out in
 * single writes of 1 byte, 4, 16 and so on. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each client defines these. The first may send less than it is given; the second gives 0 at the end. */
static size_t send_some(void *session, const char *bytes, size_t size);
static size_t receive_some(void *session, char *bytes, size_t size);

static const char *mode, *body;
static size_t body_size;

static inline bool mode_is(const char *name)
{
	return !strcmp(mode, name);
}

static inline void read_arguments(int argc, char **argv)
{
	int file = argc > 3 ? open(argv[2], O_RDONLY) : -1;

	if (file < 0)
		errx(2, "usage: MODE FILE HOST...");
	mode = argv[1];
	body_size = lseek(file, 0, SEEK_END);
	body = mmap(NULL, body_size, PROT_READ, MAP_PRIVATE, file, 0);
}

static inline int dial(const char *host)
{
	const struct addrinfo wanted = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (getaddrinfo(host, "443", &wanted, &found) || connect(fd, found->ai_addr, found->ai_addrlen))
		err(1, "cannot connect to %s", host);
	return fd;
}

static inline void limit_rate(int fd, unsigned bytes_a_second)
{
	setsockopt(fd, SOL_SOCKET, SO_MAX_PACING_RATE, &bytes_a_second, sizeof(bytes_a_second));
}

/* From here on, large writes are cut short or fail, and have to be repeated. On one processor the reader can
 * empty any buffer between two writes, so the socket is slow until the first write has had to wait. */
static inline void make_sends_block(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 32768 }, sizeof(int));
	limit_rate(fd, 100000);
	fcntl(fd, F_SETFL, O_NONBLOCK);
}

static inline void wait_for(int fd, short events)
{
	limit_rate(fd, ~0U);
	poll(&(struct pollfd){ .fd = fd, .events = events }, 1, -1);
}

static inline void send_all(void *session, const char *bytes, size_t size)
{
	for (size_t sent = 0; sent < size;)
		sent += send_some(session, bytes + sent, size - sent);
}

static inline void send_head(void *session, const char *host)
{
	char head[256];

	send_all(session, head,
	         sprintf(head,
	                 "POST / HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
	                 host, body_size));
}

static inline void send_body(void *session)
{
	for (size_t at = 0, size = 1; at < body_size; at += size, size *= 4)
		send_all(session, body + at, size < body_size - at ? size : body_size - at);
}

static inline void *print_response(void *session)
{
	static char bytes[1 << 20];

	for (size_t size; (size = receive_some(session, bytes, sizeof(bytes)));)
		fwrite(bytes, 1, size, stdout);
	return NULL;
}

static inline void exchange(void *session, const char *host)
{
	send_head(session, host);
	send_body(session);
	print_response(session);
}
