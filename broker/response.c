#include "broker/response.h"

#include <string.h>

#include "common/cleanup.h"

#define GATHERED_MAX ((uint64_t)64 << 10)

void response_begin(struct response *response, const struct response_terms *terms)
{
	response_free(response);
	*response = (struct response){ .terms = *terms, .scrubber.list = terms->secrets };
	http_reader_begin(&response->reader, HTTP_RESPONSE, terms->answers_head);
}

void response_free(struct response *response)
{
	http_reader_free(&response->reader);
	buffer_free(&response->scrubber.held);
	buffer_free(&response->body);
	decompressor_free(take_pointer(&response->decompressor));
}

static enum response_progress fail(struct response *response, const char *problem)
{
	response->problem = problem;
	return RESPONSE_FAILED;
}

static bool is_passed_on(const struct response *response, const char *name)
{
	/* The answer to HEAD tells the length of a body that it does not have. */
	if (field_is(name, "content-length"))
		return response->terms.answers_head;
	/* Alt-Svc would send the client to a port or a protocol that does not lead here. */
	return !field_is_hop_by_hop(name) && !field_is(name, "alt-svc") &&
	       !(response->decompressor && field_is(name, "content-encoding"));
}

static void put_head(struct response *response, uint64_t length, struct buffer *out)
{
	const struct http_head *head = &response->reader.head;
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(4 * HTTP_HEAD_MAX);

	buffer_printf(&text, "HTTP/1.1 %03u %s\r\n", head->status, buffer_text(&head->line));
	for (struct field field = { 0 }; fields_next(&head->fields, &field);)
		if (is_passed_on(response, field.name))
			http_put_field(&text, field.name, field.value);
	scrub_whole(response->terms.secrets, text.data, text.length, out);
	if (head->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
		buffer_append_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (head->status >= HTTP_STATUS_OK && !response->keeps_alive)
		http_put_field(out, "Connection", "close");
	http_end_head(out, response->framing, length);
	response->has_begun = head->status >= HTTP_STATUS_OK;
}

/* A client can ask for a character set, and in UTF-16 or EBCDIC an echo would pass unseen. */
static bool spells_ascii_as_usual(const struct http_head *head)
{
	static const char *const usual[] = { "utf-8",    "utf8",    "us-ascii", "ascii",
		                             "iso-8859", "iso8859", "latin",    "windows-125",
		                             "cp125",    "gb",      "big5",     "shift",
		                             "euc-",     "koi8",    "binary",   NULL };
	const char *name = strcasestr(fields_get(&head->fields, "content-type") ?: "", "charset=");

	if (!name)
		return true;
	name += strlen("charset=");
	name += strspn(name, "\"' ");
	for (const char *const *each = usual; *each; each++)
		if (strncasecmp(name, *each, strlen(*each)) == 0)
			return true;
	return !*name;
}

static enum response_progress take_head(struct response *response, struct buffer *out)
{
	const struct http_head *head = &response->reader.head;
	const char *encoding = fields_get(&head->fields, "content-encoding");
	bool has_body =
	        head->framing != FRAMING_NONE && (head->framing != FRAMING_LENGTH || head->length > 0);
	enum coding coding = encoding && has_body ? coding_named(encoding) : CODING_IDENTITY;

	if (head->status == HTTP_STATUS_SWITCHING_PROTOCOLS &&
	    (!response->terms.asked_websocket || fields_get(&head->fields, "sec-websocket-extensions")))
		return fail(response, "it changes to a protocol that was not asked for");
	if (coding == CODING_UNKNOWN || fields_count(&head->fields, "content-encoding") > 1)
		return fail(response, "it has a content encoding that cannot be searched for credentials");
	if (has_body && response->terms.has_credential && !spells_ascii_as_usual(head))
		return fail(response, "it has a character set that cannot be searched for credentials");
	response->framing = head->framing;
	if (coding != CODING_IDENTITY) {
		response->decompressor = decompressor_new(coding);
		response->framing = FRAMING_CHUNKS;
	}
	if (response->framing == FRAMING_CHUNKS && !response->terms.takes_chunks)
		response->framing = FRAMING_UNTIL_CLOSE;
	response->keeps_alive =
	        head->keeps_alive && response->terms.takes_chunks && head->framing != FRAMING_UNTIL_CLOSE;
	response->body = BUFFER_UP_TO(out->limit);
	response->is_gathering = response->framing == FRAMING_LENGTH && head->length <= GATHERED_MAX;
	response->scrubber.keeps_length = response->framing == FRAMING_LENGTH && !response->is_gathering;
	if (!response->is_gathering)
		put_head(response, head->length, out);
	return RESPONSE_GOES_ON;
}

static bool take_plain(void *context, const char *bytes, size_t length)
{
	struct response *response = context;

	scrub(&response->scrubber, bytes, length, &response->body);
	return !response->body.overflowed;
}

static void pass_body(struct response *response, struct buffer *out)
{
	http_put_body(out, response->framing, response->body.data, response->body.length);
	buffer_free(&response->body);
}

static enum response_progress take_body(struct response *response, struct buffer *out)
{
	const char *bytes = response->reader.body;
	size_t length = response->reader.body_length;

	if (response->scrubber.keeps_length) {
		scrub(&response->scrubber, bytes, length, out);
		return RESPONSE_GOES_ON;
	}
	if (!response->decompressor)
		take_plain(response, bytes, length);
	else if (!decompress(response->decompressor, bytes, length, take_plain, response))
		return fail(response, "its compressed body is malformed");
	if (response->body.overflowed)
		return fail(response, "its compressed body expands too far");
	if (!response->is_gathering)
		pass_body(response, out);
	return RESPONSE_GOES_ON;
}

static enum response_progress take_end(struct response *response, struct buffer *out)
{
	unsigned status = response->reader.head.status;

	if (status == HTTP_STATUS_SWITCHING_PROTOCOLS)
		return RESPONSE_UPGRADED;
	if (status < HTTP_STATUS_OK) {
		http_reader_begin(&response->reader, HTTP_RESPONSE, response->terms.answers_head);
		return RESPONSE_GOES_ON;
	}
	if (response->decompressor && !decompressor_is_finished(response->decompressor))
		return fail(response, "its compressed body is cut short");
	scrub_finish(&response->scrubber, &response->body);
	if (response->is_gathering)
		put_head(response, response->body.length, out);
	pass_body(response, out);
	http_end_body(out, response->framing);
	return RESPONSE_ENDED;
}

enum response_progress response_feed(struct response *response, struct cursor *input, struct buffer *out)
{
	enum response_progress progress = RESPONSE_GOES_ON;

	while (progress == RESPONSE_GOES_ON && input->left > 0) {
		enum http_piece piece = http_read(&response->reader, input);

		if (piece == PIECE_HEAD)
			progress = take_head(response, out);
		else if (piece == PIECE_BODY)
			progress = take_body(response, out);
		else if (piece == PIECE_END)
			progress = take_end(response, out);
		else if (piece == PIECE_MALFORMED)
			progress = fail(response, response->reader.problem);
	}
	return out->overflowed ? fail(response, "its compressed body expands too far") : progress;
}

enum response_progress response_close(struct response *response, struct buffer *out)
{
	if (response->reader.has_head && response->reader.head.framing == FRAMING_UNTIL_CLOSE)
		return take_end(response, out);
	return fail(response, "the server closed the connection");
}
