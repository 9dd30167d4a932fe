#include "policy/git_index.h"

#include <limits.h>
#include <string.h>

#include "common/cleanup.h"

#define HEADER_SIZE 12
#define FLAG_EXTENDED 0x4000
#define LENGTH_MASK 0xfff
#define SHA1_SIZE 20
#define SHA256_SIZE 32

struct index_reader {
	struct cursor cursor;
	uint64_t version;
	size_t id_size;
	/* Version 4 gives each path as a change to the one before. */
	char path[PATH_MAX];
	size_t path_length;
};

static uint64_t read_varint(struct cursor *cursor)
{
	uint64_t byte = cursor_big_endian(cursor, 1), number = byte & 0x7f;

	while ((byte & 0x80) && number < PATH_MAX) {
		byte = cursor_big_endian(cursor, 1);
		number = (number + 1) << 7 | (byte & 0x7f);
	}
	return number;
}

static bool read_entry(struct index_reader *reader, struct git_index_entry *entry)
{
	struct cursor *cursor = &reader->cursor;
	size_t left = cursor->left;

	/* Two times with their nanoseconds, the device, the inode, the mode, the owner, the group, the size.
	 */
	cursor_bytes(cursor, 8);
	entry->modified = (uint32_t)cursor_big_endian(cursor, 4);
	cursor_bytes(cursor, 12);
	entry->mode = (uint32_t)cursor_big_endian(cursor, 4);
	cursor_bytes(cursor, 8);
	entry->size = (uint32_t)cursor_big_endian(cursor, 4);
	cursor_bytes(cursor, reader->id_size);
	uint64_t flags = cursor_big_endian(cursor, 2);
	cursor_bytes(cursor, flags & FLAG_EXTENDED ? 2 : 0);

	uint64_t dropped = reader->version == 4 ? read_varint(cursor) : reader->path_length;
	const char *ending = cursor_text(cursor);
	size_t length = strlen(ending);
	if (cursor->overrun || dropped > reader->path_length ||
	    reader->path_length - dropped + length >= PATH_MAX)
		return false;
	reader->path_length -= dropped;
	memcpy(reader->path + reader->path_length, ending, length + 1);
	reader->path_length += length;
	if (reader->version != 4)
		cursor_bytes(cursor, -(left - cursor->left) % 8);
	return reader->path_length == (flags & LENGTH_MASK);
}

void git_index_visit(const void *bytes, size_t length, git_index_visitor *visit, void *context)
{
	struct index_reader reader = { CURSOR_OVER(bytes, length), .id_size = SHA1_SIZE };
	struct git_index_entry entry = { .path = reader.path };

	if (length < HEADER_SIZE || memcmp(cursor_bytes(&reader.cursor, 4), "DIRC", 4) != 0)
		return;
	reader.version = cursor_big_endian(&reader.cursor, 4);
	uint64_t count = cursor_big_endian(&reader.cursor, 4);

	/* The file does not say which hash it uses, but only one makes sense of the first entry. */
	struct index_reader trial = reader;
	if (!read_entry(&trial, &entry) || (trial.path_length == 0 && !memmem(bytes, length, "link", 4)))
		reader.id_size = SHA256_SIZE;
	/* In a split index, the entries that replace others have no name. */
	while (count-- > 0 && read_entry(&reader, &entry))
		if (reader.path_length > 0)
			visit(context, &entry);
}
