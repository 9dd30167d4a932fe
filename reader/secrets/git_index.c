#include "reader/secrets/git_index.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/buffer.h"
#include "common/cleanup.h"

#define SIGNATURE 0x44495243 /* "DIRC" */
#define FLAG_EXTENDED 0x4000

/* Version 4 says how much of the previous path to drop, in seven bits a byte. */
static uint64_t take_dropped_length(struct cursor *cursor)
{
	uint64_t byte = cursor_big_endian(cursor, 1), number = byte & 0x7f;

	while (byte & 0x80 && number < PATH_MAX) {
		byte = cursor_big_endian(cursor, 1);
		number = (number + 1) << 7 | (byte & 0x7f);
	}
	return number;
}

bool git_index_read(const char *bytes, size_t length, size_t id_size,
                    void (*take)(void *context, const struct tracked_file *file), void *context)
{
	AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(PATH_MAX);
	struct cursor cursor = CURSOR_OVER(bytes, length);
	uint64_t signature = cursor_big_endian(&cursor, 4), version = cursor_big_endian(&cursor, 4);

	if (signature != SIGNATURE || version < 2 || version > 4)
		return false;
	for (uint64_t left = cursor_big_endian(&cursor, 4); left > 0; left--) {
		size_t left_at_start = cursor.left;

		/* Two times, the device and the inode; then the mode; then the owner and the group. */
		cursor_bytes(&cursor, 24);
		uint64_t mode = cursor_big_endian(&cursor, 4);
		cursor_bytes(&cursor, 8);
		uint32_t size = (uint32_t)cursor_big_endian(&cursor, 4);
		cursor_bytes(&cursor, id_size);
		if (cursor_big_endian(&cursor, 2) & FLAG_EXTENDED)
			cursor_bytes(&cursor, 2);
		uint64_t dropped = version == 4 ? take_dropped_length(&cursor) : path.length;
		if (dropped > path.length)
			return false;
		buffer_truncate(&path, path.length - dropped);
		if (!buffer_append_text(&path, cursor_text(&cursor)) || cursor.overrun)
			return false;
		if (version < 4)
			cursor_bytes(&cursor, (cursor.left - left_at_start) % 8);
		if (S_ISREG(mode))
			take(context, &(struct tracked_file){ buffer_text(&path), size });
	}
	return !cursor.overrun;
}
