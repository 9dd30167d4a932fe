/* A file that is mostly holes is kept as a list of sparse_block, so that a terabyte of nothing takes
 * neither time nor room. */
#include "checkpoint/store/content.h"

#include <fcntl.h>

#include "common/cleanup.h"

#define SPARSE_SIZE_MIN ((uint64_t)1 << 20)
#define SPARSE_DATA_MAX ((uint64_t)16 << 20)
#define BLOCK_SIZE 4096

struct sparse_block {
	uint64_t offset;
	char bytes[BLOCK_SIZE];
};

/* False for a file with too much data to count as sparse. */
static bool read_sparse(int fd, uint64_t size, struct buffer *blocks)
{
	static const char zeroes[BLOCK_SIZE];
	uint64_t allowance = size / 2 < SPARSE_DATA_MAX ? size / 2 : SPARSE_DATA_MAX;

	for (off_t at = 0, end; (at = lseek(fd, at, SEEK_DATA)) >= 0;) {
		at -= at % BLOCK_SIZE;
		if ((end = lseek(fd, lseek(fd, at, SEEK_DATA), SEEK_HOLE)) <= at ||
		    (uint64_t)(end - at) > allowance)
			return false;
		allowance -= (uint64_t)(end - at);
		for (; at < end; at += BLOCK_SIZE) {
			struct sparse_block block = { .offset = (uint64_t)at };

			if (pread(fd, block.bytes, BLOCK_SIZE, at) < 0 || at > INT64_MAX - BLOCK_SIZE)
				return false;
			if (memcmp(block.bytes, zeroes, BLOCK_SIZE) != 0)
				buffer_append(blocks, &block, sizeof(block));
		}
	}
	return errno == ENXIO && !blocks->overflowed;
}

static int save_small(struct store *store, int fd, struct node *node)
{
	static char bytes[STORE_LARGE_SIZE];
	size_t done = 0;

	for (ssize_t got = 1; got > 0 && done < node->size; done += (size_t)got)
		if ((got = pread(fd, bytes + done, node->size - done, (off_t)done)) < 0)
			return negative_errno();
	node->size = done;
	return store_put(store, bytes, done, &node->hash);
}

int64_t content_save(struct store *store, int fd, uint64_t limit, const struct node *known, struct node *node)
{
	AUTO(buffer_free) struct buffer blocks = BUFFER_UP_TO(2 * SPARSE_DATA_MAX);
	bool is_sparse = node->size >= SPARSE_SIZE_MIN && read_sparse(fd, node->size, &blocks);
	uint64_t kept = is_sparse ? blocks.length : node->size;
	int r = 0;

	node->kind = kept > limit ? NODE_TOO_LARGE : is_sparse ? NODE_SPARSE : NODE_FILE;
	if (node->kind == NODE_SPARSE)
		r = store_put(store, blocks.data, blocks.length, &node->hash);
	else if (node->kind == NODE_FILE && kept < STORE_LARGE_SIZE)
		r = save_small(store, fd, node);
	else if (node->kind == NODE_FILE)
		r = store_put_file(store, fd, kept, known && known->size == kept, &node->hash);
	return r <= 0 ? r : (int64_t)kept;
}

/* The next block, and how many of its bytes lie within the file. NULL at the end. */
static const char *next_block(struct cursor *cursor, uint64_t size, uint64_t *offset, size_t *length)
{
	*offset = cursor_little_endian(cursor, sizeof(*offset));
	*length = size - *offset < BLOCK_SIZE ? size - *offset : BLOCK_SIZE;
	return *offset < size ? (const char *)cursor_bytes(cursor, BLOCK_SIZE) : NULL;
}

int content_restore(const struct store *store, const struct node *node, int fd)
{
	AUTO(buffer_free) struct buffer blocks = BUFFER_UP_TO(2 * SPARSE_DATA_MAX);
	uint64_t offset;
	size_t length;

	if (node->kind != NODE_SPARSE)
		return store_copy_out(store, &node->hash, fd);
	int r = store_get(store, &node->hash, &blocks);
	if (r < 0 || ftruncate(fd, (off_t)node->size) < 0)
		return r < 0 ? r : negative_errno();

	struct cursor cursor = CURSOR_OVER(blocks.data, blocks.length);
	for (const char *bytes; (bytes = next_block(&cursor, node->size, &offset, &length));) {
		ssize_t written = pwrite(fd, bytes, length, (off_t)offset);

		if (written != (ssize_t)length)
			return written < 0 ? negative_errno() : -ENOSPC;
	}
	return 0;
}

int content_load(const struct store *store, const struct node *node, struct buffer *out)
{
	AUTO(buffer_free) struct buffer blocks = BUFFER_UP_TO(2 * SPARSE_DATA_MAX);
	uint64_t offset;
	size_t length;

	if (!node_has_content(node))
		return 0;
	if (node->size > out->limit)
		return -EFBIG;
	if (node->kind != NODE_SPARSE)
		return store_get(store, &node->hash, out);
	int r = store_get(store, &node->hash, &blocks);
	char *whole = buffer_reserve(out, node->size);
	if (r < 0 || !whole)
		return r < 0 ? r : -EFBIG;

	struct cursor cursor = CURSOR_OVER(blocks.data, blocks.length);
	memset(whole, 0, node->size);
	for (const char *bytes; (bytes = next_block(&cursor, node->size, &offset, &length));)
		memcpy(whole + offset, bytes, length);
	buffer_commit(out, node->size);
	return 0;
}
