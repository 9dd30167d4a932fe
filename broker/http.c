#include "broker/http.h"

#include <ctype.h>

#include "common/text.h"

static const char *const hop_by_hop[] = {
	"connection",
	"content-length",
	"http2-settings",
	"keep-alive",
	"proxy-authenticate",
	"proxy-authorization",
	"proxy-connection",
	"te",
	"trailer",
	"transfer-encoding",
	"upgrade",
	NULL,
};

static int folded(char byte)
{
	return byte == '_' ? '-' : byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

bool field_is(const char *name, const char *known)
{
	for (; *name && *known; name++, known++)
		if (folded(*name) != folded(*known))
			return false;
	return *name == *known;
}

bool field_is_among(const char *name, const char *const *known)
{
	while (*known && !field_is(name, *known))
		known++;
	return *known;
}

size_t fields_count(const struct buffer *fields, const char *name)
{
	size_t count = 0;

	for (struct field field = { 0 }; fields_next(fields, &field);)
		count += field_is(field.name, name);
	return count;
}

bool field_is_hop_by_hop(const char *name)
{
	return field_is_among(name, hop_by_hop);
}

static int stop_at(http_parser *parser, enum http_piece piece)
{
	struct http_reader *reader = parser->data;

	reader->piece = piece;
	http_parser_pause(parser, 1);
	return 0;
}

static int refuse(struct http_reader *reader, const char *problem)
{
	reader->problem = problem;
	return -1;
}

static int keep(struct http_reader *reader, struct buffer *text, const char *bytes, size_t length)
{
	if (memchr(bytes, '\0', length) || memchr(bytes, '\r', length) || memchr(bytes, '\n', length))
		return refuse(reader, "the head has a control character");
	return buffer_append(text, bytes, length) ? 0 : refuse(reader, "the head is over 64 KiB");
}

static int on_line(http_parser *parser, const char *bytes, size_t length)
{
	struct http_reader *reader = parser->data;

	return keep(reader, &reader->head.line, bytes, length);
}

static void end_value(struct http_reader *reader)
{
	struct buffer *fields = &reader->head.fields;

	while (!fields->overflowed && isblank((unsigned char)fields->data[fields->length - 1]))
		buffer_truncate(fields, fields->length - 1);
	buffer_append_char(fields, '\0');
	reader->in_value = false;
}

/* Trailers come through these two as well, and are dropped. */
static int on_name(http_parser *parser, const char *bytes, size_t length)
{
	struct http_reader *reader = parser->data;

	if (reader->has_head)
		return 0;
	if (memchr(bytes, ' ', length))
		return refuse(reader, "a header's name has a space");
	if (reader->in_value)
		end_value(reader);
	return keep(reader, &reader->head.fields, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
	struct http_reader *reader = parser->data;

	if (reader->has_head)
		return 0;
	if (!reader->in_value)
		buffer_append_char(&reader->head.fields, '\0');
	reader->in_value = true;
	return keep(reader, &reader->head.fields, bytes, length);
}

static enum framing framing_of(const struct http_reader *reader)
{
	const http_parser *parser = &reader->parser;
	unsigned status = reader->head.status;

	if (parser->type == HTTP_RESPONSE &&
	    (reader->answers_head || status < 200 || status == 204 || status == 304))
		return FRAMING_NONE;
	if (parser->flags & F_CHUNKED)
		return FRAMING_CHUNKS;
	if (parser->flags & F_CONTENTLENGTH)
		return FRAMING_LENGTH;
	return parser->type == HTTP_RESPONSE ? FRAMING_UNTIL_CLOSE : FRAMING_NONE;
}

static int on_head(http_parser *parser)
{
	struct http_reader *reader = parser->data;
	struct http_head *head = &reader->head;

	if (reader->in_value)
		end_value(reader);
	if (head->fields.overflowed)
		return refuse(reader, "the head is over 64 KiB");
	if (parser->http_major != 1 || parser->http_minor > 1)
		return refuse(reader, "the version is not HTTP/1.0 or HTTP/1.1");
	reader->has_head = true;
	head->method = http_method_str((enum http_method)parser->method);
	head->status = parser->status_code;
	head->is_version_1_0 = parser->http_minor == 0;
	head->keeps_alive = http_should_keep_alive(parser);
	head->framing = framing_of(reader);
	head->length = head->framing == FRAMING_LENGTH ? parser->content_length : 0;

	size_t codings = fields_count(&head->fields, "transfer-encoding");
	const char *coding = fields_get(&head->fields, "transfer-encoding") ?: "";
	if (codings > 0 && (codings > 1 || head->is_version_1_0 || strcasecmp(coding, "chunked") != 0 ||
	                    !(parser->flags & F_CHUNKED)))
		return refuse(reader, "Transfer-Encoding is not just chunked");
	stop_at(parser, PIECE_HEAD);
	/* This has the parser expect no body. */
	return head->framing == FRAMING_NONE;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
	struct http_reader *reader = parser->data;

	reader->body = bytes;
	reader->body_length = length;
	return stop_at(parser, PIECE_BODY);
}

static int on_end(http_parser *parser)
{
	return stop_at(parser, PIECE_END);
}

static const http_parser_settings callbacks = {
	.on_url = on_line,
	.on_status = on_line,
	.on_header_field = on_name,
	.on_header_value = on_value,
	.on_headers_complete = on_head,
	.on_body = on_body,
	.on_message_complete = on_end,
};

void http_reader_begin(struct http_reader *reader, enum http_parser_type type, bool answers_head)
{
	http_reader_free(reader);
	*reader = (struct http_reader){
		.head = { .line = BUFFER_UP_TO(HTTP_HEAD_MAX), .fields = BUFFER_UP_TO(HTTP_HEAD_MAX) },
		.answers_head = answers_head,
	};
	http_parser_init(&reader->parser, type);
}

/* The parser forgives these. A client that sends them means harm. */
static void check_line_ends(struct http_reader *reader, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; reader->last_byte = (char)bytes[i++]) {
		if ((bytes[i] == '\n') != (reader->last_byte == '\r'))
			refuse(reader, "a line does not end with CR LF");
		if (reader->last_byte == '\n' && isblank(bytes[i]))
			refuse(reader, "a header is folded over lines");
	}
}

enum http_piece http_read(struct http_reader *reader, struct cursor *input)
{
	bool was_in_head = !reader->has_head;

	if (reader->problem)
		return PIECE_MALFORMED;
	/* No input would tell the parser that the stream has ended. */
	if (input->left == 0)
		return PIECE_NEEDS_MORE;
	reader->parser.data = reader;
	reader->piece = PIECE_NEEDS_MORE;
	http_parser_pause(&reader->parser, 0);

	size_t taken =
	        http_parser_execute(&reader->parser, &callbacks, (const char *)input->next, input->left);
	enum http_errno code = HTTP_PARSER_ERRNO(&reader->parser);
	const uint8_t *bytes = cursor_bytes(input, taken);

	/* At the end of a head the parser stops before the last LF, which must be one all the same. */
	if (was_in_head && reader->parser.type == HTTP_REQUEST)
		check_line_ends(reader, bytes, taken + (reader->piece == PIECE_HEAD && input->left > 0));
	if (code != HPE_OK && code != HPE_PAUSED && !reader->problem)
		reader->problem = http_errno_description(code);
	return reader->problem ? PIECE_MALFORMED : reader->piece;
}

void http_reader_free(struct http_reader *reader)
{
	buffer_free(&reader->head.line);
	buffer_free(&reader->head.fields);
}

void http_put_field(struct buffer *out, const char *name, const char *value)
{
	buffer_append_text(out, name);
	buffer_append_text(out, ": ");
	buffer_append_text(out, value);
	buffer_append_text(out, "\r\n");
}

void http_end_head(struct buffer *out, enum framing framing, uint64_t length)
{
	if (framing == FRAMING_LENGTH) {
		buffer_append_text(out, "Content-Length: ");
		buffer_append_decimal(out, length);
		buffer_append_text(out, "\r\n");
	} else if (framing == FRAMING_CHUNKS) {
		http_put_field(out, "Transfer-Encoding", "chunked");
	}
	buffer_append_text(out, "\r\n");
}

void http_put_body(struct buffer *out, enum framing framing, const char *bytes, size_t length)
{
	if (length == 0)
		return;
	if (framing == FRAMING_CHUNKS)
		buffer_printf(out, "%zx\r\n", length);
	buffer_append(out, bytes, length);
	if (framing == FRAMING_CHUNKS)
		buffer_append_text(out, "\r\n");
}

void http_end_body(struct buffer *out, enum framing framing)
{
	if (framing == FRAMING_CHUNKS)
		buffer_append_text(out, "0\r\n\r\n");
}

void http_put_answer(struct buffer *out, enum http_status status, const char *type, const char *body)
{
	buffer_printf(out, "HTTP/1.1 %d %s\r\n", status, http_status_str(status));
	http_put_field(out, "Content-Type", type);
	http_put_field(out, "Connection", "close");
	http_end_head(out, FRAMING_LENGTH, strlen(body));
	buffer_append_text(out, body);
}
