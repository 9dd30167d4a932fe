#include "observer/worker/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"

int ring_open(struct ring *ring, int fd, size_t size)
{
	size_t page = (size_t)getpagesize();
	void *ours = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *kernels = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, (off_t)page);

	if (ours == MAP_FAILED || kernels == MAP_FAILED)
		return negative_errno();
	*ring = (struct ring){ fd, size, ours, kernels, (const char *)kernels + page };
	return 0;
}

size_t ring_waiting(const struct ring *ring)
{
	return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE) - *ring->consumed;
}

const void *ring_peek(struct ring *ring, size_t *size)
{
	while (ring_waiting(ring) > 0) {
		const char *record = ring->data + (*ring->consumed & (ring->size - 1));
		uint32_t word = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

		if (word & BPF_RINGBUF_BUSY_BIT)
			break;
		*size = word & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
		if (!(word & BPF_RINGBUF_DISCARD_BIT))
			return record + BPF_RINGBUF_HDR_SZ;
		ring_drop(ring, *size);
	}
	return NULL;
}

void ring_drop(struct ring *ring, size_t size)
{
	size_t padded = (BPF_RINGBUF_HDR_SZ + size + 7) & ~(size_t)7;

	__atomic_store_n(ring->consumed, *ring->consumed + padded, __ATOMIC_RELEASE);
}
