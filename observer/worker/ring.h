/* Reading a BPF ring buffer. libbpf's reader needs bpf(2), which a worker may not call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ring {
	int fd;
	size_t size;
	uint64_t *consumed;
	const uint64_t *produced;
	/* Mapped twice in a row, so that an event which wraps around is still in one piece. */
	const char *data;
};

int ring_open(struct ring *ring, int fd, size_t size);
/* The oldest event, or NULL if there is none or it is still being written. It stays until ring_drop(). */
const void *ring_peek(struct ring *ring, size_t *size);
void ring_drop(struct ring *ring, size_t size);
size_t ring_waiting(const struct ring *ring);
