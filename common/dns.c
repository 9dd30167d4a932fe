#include "common/dns.h"

#include <string.h>
#include <strings.h>

#include "common/cleanup.h"

enum {
	FLAG_REPLY = 0x8000,
	FLAG_OPCODE = 0x7800,
	FLAG_TRUNCATED = 0x0200,
	FLAG_RECURSION = 0x0180, /* desired and available */
	CLASS_INTERNET = 1,
	TYPE_EDNS = 41,
	LABEL_MAX = 63,
	ANSWER_COUNT_OFFSET = 6,
	RECORD_HEADER_SIZE = 12,
	POINTER_TO_QUESTION = 0xc000 | DNS_HEADER_SIZE,
	SECONDS_TO_LIVE = 30,
};

static const struct {
	uint16_t type;
	const char *name;
} type_names[] = {
	{ 1, "A" },    { 2, "NS" },    { 5, "CNAME" }, { 6, "SOA" },   { 12, "PTR" },   { 15, "MX" },
	{ 16, "TXT" }, { 28, "AAAA" }, { 33, "SRV" },  { 64, "SVCB" }, { 65, "HTTPS" }, { 255, "ANY" },
};

const char *dns_type_name(uint16_t type)
{
	for (size_t i = 0; i < COUNT_OF(type_names); i++)
		if (type_names[i].type == type)
			return type_names[i].name;
	return NULL;
}

/* A dot inside a label is refused: the text would stand for another name than the bytes do. */
static bool read_name(struct cursor *cursor, char name[DNS_NAME_SIZE])
{
	size_t used = 0;

	for (size_t length; (length = cursor_big_endian(cursor, 1)) > 0;) {
		const uint8_t *label = cursor_bytes(cursor, length);

		if (!label || length > LABEL_MAX || used + (used > 0) + length >= DNS_NAME_SIZE)
			return false;
		if (used > 0)
			name[used++] = '.';
		for (size_t i = 0; i < length; i++) {
			if (label[i] <= ' ' || label[i] > '~' || label[i] == '.')
				return false;
			name[used++] = (char)label[i];
		}
	}
	name[used] = '\0';
	return !cursor->overrun;
}

static uint16_t read_16(struct cursor *cursor)
{
	return (uint16_t)cursor_big_endian(cursor, 2);
}

/* Reads what follows the header's flags, up to the end of the question. */
static bool read_question(struct cursor *cursor, struct dns_query *query)
{
	uint16_t questions = read_16(cursor);

	cursor_bytes(cursor, 6); /* the other three counts */
	if (questions != 1 || !read_name(cursor, query->name))
		return false;
	query->type = read_16(cursor);
	return read_16(cursor) == CLASS_INTERNET;
}

static uint16_t read_reply_limit(struct cursor *cursor)
{
	if (cursor_big_endian(cursor, 3) != TYPE_EDNS) /* the root's name, then the type */
		return DNS_CLASSIC_SIZE;
	uint16_t limit = read_16(cursor);
	return limit < DNS_CLASSIC_SIZE   ? DNS_CLASSIC_SIZE
	       : limit > DNS_DATAGRAM_MAX ? DNS_DATAGRAM_MAX
	                                  : limit;
}

bool dns_query_parse(const void *bytes, size_t length, struct dns_query *query)
{
	struct cursor cursor = CURSOR_OVER(bytes, length);

	query->id = read_16(&cursor);
	if (read_16(&cursor) & (FLAG_REPLY | FLAG_OPCODE) || !read_question(&cursor, query))
		return false;
	query->reply_limit = read_reply_limit(&cursor);
	return true;
}

static void skip_name(struct cursor *cursor)
{
	size_t length;

	while ((length = cursor_big_endian(cursor, 1)) > 0 && length <= LABEL_MAX)
		cursor_bytes(cursor, length);
	if (length > 0)
		cursor_bytes(cursor, 1); /* the rest of a pointer */
}

bool dns_answer_parse(const void *bytes, size_t length, struct dns_query *query,
                      void (*found)(void *context, const uint8_t *address, size_t size), void *context)
{
	struct cursor cursor = CURSOR_OVER(bytes, length), counts = cursor;

	query->id = read_16(&cursor);
	if ((read_16(&cursor) & (FLAG_REPLY | FLAG_OPCODE)) != FLAG_REPLY || !read_question(&cursor, query))
		return false;
	cursor_bytes(&counts, ANSWER_COUNT_OFFSET);
	for (unsigned left = read_16(&counts); left > 0 && !cursor.overrun; left--) {
		skip_name(&cursor);
		uint16_t type = read_16(&cursor);
		cursor_bytes(&cursor, 6); /* class and lifetime */
		uint16_t size = read_16(&cursor);
		const uint8_t *data = cursor_bytes(&cursor, size);

		if (data && ((type == DNS_TYPE_A && size == 4) || (type == DNS_TYPE_AAAA && size == 16)))
			found(context, data, size);
	}
	return true;
}

static void append_16(struct buffer *out, unsigned value)
{
	uint8_t bytes[] = { (uint8_t)(value >> 8), (uint8_t)value };

	buffer_append(out, bytes, sizeof(bytes));
}

static void append_question(struct buffer *out, const struct dns_query *query)
{
	for (const char *label = query->name; *label;) {
		size_t length = strcspn(label, ".");

		buffer_append_char(out, (char)length);
		buffer_append(out, label, length);
		label += length + (label[length] == '.');
	}
	buffer_append_char(out, 0);
	append_16(out, query->type);
	append_16(out, CLASS_INTERNET);
}

static void begin_with_flags(struct buffer *reply, const struct dns_query *query, unsigned flags)
{
	const unsigned header[] = { query->id, FLAG_REPLY | FLAG_RECURSION | flags, 1, 0, 0, 0 };

	for (size_t i = 0; i < COUNT_OF(header); i++)
		append_16(reply, header[i]);
	append_question(reply, query);
}

void dns_reply_begin(struct buffer *reply, const struct dns_query *query, enum dns_code code)
{
	begin_with_flags(reply, query, code);
}

bool dns_reply_add(struct buffer *reply, const struct dns_query *query, const void *data, uint16_t length)
{
	const unsigned header[] = { POINTER_TO_QUESTION, query->type, CLASS_INTERNET, 0,
		                    SECONDS_TO_LIVE,     length };

	if (reply->length + RECORD_HEADER_SIZE + length > query->reply_limit)
		return false;
	for (size_t i = 0; i < COUNT_OF(header); i++)
		append_16(reply, header[i]);
	if (!buffer_append(reply, data, length))
		return false;

	uint8_t *count = (uint8_t *)reply->data + ANSWER_COUNT_OFFSET;
	if (++count[1] == 0)
		count[0]++;
	return true;
}

void dns_reply_adopt(struct buffer *reply, const struct dns_query *query, const void *answer, size_t length)
{
	struct cursor cursor = CURSOR_OVER(answer, length);
	struct dns_query answered;

	cursor_bytes(&cursor, 4); /* id and flags */
	if (!read_question(&cursor, &answered) || answered.type != query->type ||
	    strcasecmp(answered.name, query->name) != 0) {
		begin_with_flags(reply, query, DNS_SERVER_FAILURE);
	} else if (length > query->reply_limit) {
		begin_with_flags(reply, query, FLAG_TRUNCATED);
	} else {
		/* The two questions are equally long, so the pointers in the records stay true. */
		append_16(reply, query->id);
		buffer_append(reply, (const char *)answer + 2, DNS_HEADER_SIZE - 2);
		append_question(reply, query);
		buffer_append(reply, cursor.next, cursor.left);
	}
}
