#include "checkpoint/store/pack.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/file.h"
#include "common/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "slots are used as they lie in the file");

#define WRITE_SIZE ((size_t)512 << 10)
#define MAGIC "AJPACK1\n"

struct footer {
	uint64_t count;
	char magic[8];
};

struct pending_slot {
	struct entry entry;
	struct pack_slot slot;
};

int pack_open(struct pack *pack, int folder, const char *name)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	struct footer footer;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	off_t end = status.st_size - (off_t)sizeof(footer);
	if (end < 0 || end % 8 != 0 || pread(fd, &footer, sizeof(footer), end) != sizeof(footer) ||
	    memcmp(footer.magic, MAGIC, sizeof(footer.magic)) != 0 ||
	    footer.count > (uint64_t)end / sizeof(struct pack_slot))
		return -EBADMSG;

	off_t start = end - (off_t)(footer.count * sizeof(struct pack_slot));
	off_t page = start - start % getpagesize();
	size_t size = (size_t)(status.st_size - page);
	char *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, page);
	if (mapping == MAP_FAILED)
		return negative_errno();
	*pack = (struct pack){ .name = must_strdup(name),
		               .fd = take_fd(&fd),
		               .slots = (const void *)(mapping + (start - page)),
		               .count = footer.count,
		               .mapping = mapping,
		               .mapping_size = size };
	return 0;
}

/* A slot starts with its hash. */
static int by_hash(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct hash));
}

const struct pack_slot *pack_find(const struct pack *pack, const struct hash *hash)
{
	return bsearch(hash, pack->slots, pack->count, sizeof(*pack->slots), by_hash);
}

int pack_read(const struct pack *pack, const struct pack_slot *slot, struct buffer *out)
{
	char *room = buffer_reserve(out, slot->length);

	if (!room)
		return -EFBIG;
	ssize_t got = pread(pack->fd, room, slot->length, (off_t)slot->offset);
	if (got != (ssize_t)slot->length)
		return got < 0 ? negative_errno() : -EBADMSG;
	buffer_commit(out, slot->length);
	return 0;
}

void pack_close(struct pack *pack)
{
	munmap(pack->mapping, pack->mapping_size);
	close_fd(&pack->fd);
	free(pack->name);
}

/* Of two hashes that share a key it may miss one, which is then only stored twice. */
bool pack_writer_holds(const struct pack_writer *writer, const struct hash *hash)
{
	struct entry *entry = table_find(&writer->slots, hash_key(hash));

	return entry && hash_equals(&OWNER_OF(entry, struct pending_slot, entry)->slot.hash, hash);
}

static int flush(struct pack_writer *writer)
{
	int r = write_all(writer->fd, writer->unwritten.data, writer->unwritten.length);

	buffer_truncate(&writer->unwritten, 0);
	return r;
}

static int append(struct pack_writer *writer, const void *bytes, size_t length)
{
	int r = writer->unwritten.length + length > WRITE_SIZE ? flush(writer) : 0;

	writer->size += length;
	writer->unwritten.limit = WRITE_SIZE;
	if (r < 0 || length == 0)
		return r;
	if (length > WRITE_SIZE)
		return write_all(writer->fd, bytes, length);
	return buffer_append(&writer->unwritten, bytes, length) ? 0 : -ENOMEM;
}

int pack_writer_add(struct pack_writer *writer, const struct hash *hash, const void *bytes, size_t length)
{
	struct pending_slot *pending = must_calloc(1, sizeof(*pending));

	pending->entry.key = hash_key(hash);
	pending->slot = (struct pack_slot){ *hash, writer->size, length };
	table_add(&writer->slots, &pending->entry);
	return append(writer, bytes, length);
}

int pack_writer_finish(struct pack_writer *writer)
{
	AUTO_FREE struct pack_slot *slots = must_calloc(writer->slots.count + 1, sizeof(*slots));
	struct footer footer = { 0 };
	static const char padding[8];

	memcpy(footer.magic, MAGIC, sizeof(footer.magic));
	FOR_EACH_ENTRY(entry, &writer->slots)
		slots[footer.count++] = OWNER_OF(entry, struct pending_slot, entry)->slot;
	qsort(slots, footer.count, sizeof(*slots), by_hash);

	int r = append(writer, padding, -writer->size % sizeof(padding));
	if (r < 0 || (r = append(writer, slots, footer.count * sizeof(*slots))) < 0 ||
	    (r = append(writer, &footer, sizeof(footer))) < 0)
		return r;
	return flush(writer);
}

void pack_writer_free(struct pack_writer *writer)
{
	close_fd(&writer->fd);
	buffer_free(&writer->unwritten);
	table_free(&writer->slots);
	*writer = (struct pack_writer){ .fd = -1 };
}
