/* Reads and writes HTTP/1 messages. No system calls.
 *
 * Nothing of a message's framing is passed on as it came. The head is written anew from its parts, and the
 * body framed anew, so a server cannot find a request where the broker saw none. */
#pragma once

#include <http_parser.h>

#include "common/buffer.h"
#include "decode/fields.h"

#define HTTP_HEAD_MAX ((size_t)64 << 10)

enum framing {
	FRAMING_NONE,
	FRAMING_LENGTH,
	FRAMING_CHUNKS,
	FRAMING_UNTIL_CLOSE,
};

struct http_head {
	/* Of a request. */
	const char *method;
	/* A request's target, or a response's reason. */
	struct buffer line;
	unsigned status;
	bool is_version_1_0;
	bool keeps_alive;
	/* As decode/fields.h reads them. */
	struct buffer fields;
	enum framing framing;
	uint64_t length;
};

enum http_piece {
	PIECE_NEEDS_MORE,
	PIECE_HEAD,
	PIECE_BODY,
	PIECE_END,
	PIECE_MALFORMED,
};

struct http_reader {
	http_parser parser;
	/* From PIECE_HEAD until the reader is begun again. */
	struct http_head head;
	/* With PIECE_BODY. It lies in the input. */
	const char *body;
	size_t body_length;
	/* With PIECE_MALFORMED. */
	const char *problem;

	enum http_piece piece;
	bool answers_head;
	bool has_head;
	bool in_value;
	char last_byte;
};

/* For each message. The reader must be zeroed, or have been begun before. */
void http_reader_begin(struct http_reader *reader, enum http_parser_type type, bool answers_head);
/* Takes input up to the next piece. */
enum http_piece http_read(struct http_reader *reader, struct cursor *input);
void http_reader_free(struct http_reader *reader);

/* Letter case aside, and with "_" for "-", as CGI has it. */
bool field_is(const char *name, const char *known);
/* The same for a list that ends with NULL. */
bool field_is_among(const char *name, const char *const *known);
size_t fields_count(const struct buffer *fields, const char *name);
/* Whether a field concerns one connection or one framing, and so is not passed on. */
bool field_is_hop_by_hop(const char *name);

void http_put_field(struct buffer *out, const char *name, const char *value);
/* The fields that state the framing, and the blank line. */
void http_end_head(struct buffer *out, enum framing framing, uint64_t length);
void http_put_body(struct buffer *out, enum framing framing, const char *bytes, size_t length);
void http_end_body(struct buffer *out, enum framing framing);
/* A whole response of the broker's own, after which it closes the connection. */
void http_put_answer(struct buffer *out, enum http_status status, const char *type, const char *body);
