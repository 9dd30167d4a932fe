/* A pack holds many small objects in one file, since making a file costs more than copying its bytes.
 *
 * It is the objects end to end, padding to 8 bytes, a pack_slot for each in order of hash, the number
 * of slots, and "AJPACK1\n". Numbers are little-endian. A finished pack never changes. */
#pragma once

#include "checkpoint/store/hash.h"
#include "common/buffer.h"
#include "common/table.h"

struct pack_slot {
	struct hash hash;
	uint64_t offset, length;
};

struct pack {
	char *name;
	int fd;
	const struct pack_slot *slots;
	size_t count;
	void *mapping;
	size_t mapping_size;
};

/* Gives -EBADMSG for a file that is not a whole pack. */
int pack_open(struct pack *pack, int folder, const char *name);
const struct pack_slot *pack_find(const struct pack *pack, const struct hash *hash);
/* Appends the object. It does not check the hash. */
int pack_read(const struct pack *pack, const struct pack_slot *slot, struct buffer *out);
void pack_close(struct pack *pack);

struct pack_writer {
	int fd;
	struct buffer unwritten;
	uint64_t size;
	struct table slots;
};

bool pack_writer_holds(const struct pack_writer *writer, const struct hash *hash);
int pack_writer_add(struct pack_writer *writer, const struct hash *hash, const void *bytes, size_t length);
int pack_writer_finish(struct pack_writer *writer);
void pack_writer_free(struct pack_writer *writer);
