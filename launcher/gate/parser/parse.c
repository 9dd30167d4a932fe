#include "launcher/gate/parser/parse.h"

#include <errno.h>
#include <string.h>

_Static_assert(CLIENT_HELLO_MAX <= PARSE_INPUT_MAX, "a hello must fit in a question");
_Static_assert(REQUEST_HEAD_MAX <= PARSE_INPUT_MAX, "a head must fit in a question");

static int parse_kind(enum parse_kind kind, const void *bytes, size_t length, struct parsed *parsed)
{
	switch (kind) {
	case PARSE_DNS_QUERY:
		return dns_query_parse(bytes, length, &parsed->query) ? (int)length : -EBADMSG;
	case PARSE_CLIENT_HELLO:
		return client_hello_parse(bytes, length, parsed->server_name);
	case PARSE_REQUEST_HEAD:
		return request_head_parse(bytes, length, &parsed->head);
	case PARSE_CHUNK_SIZE:
		return request_chunk_line_parse(bytes, length, &parsed->chunk_size);
	case PARSE_LINE:
		return request_line_length(bytes, length);
	}
	return -EBADMSG;
}

void parse_bytes(enum parse_kind kind, const void *bytes, size_t length, struct parsed *parsed)
{
	memset(parsed, 0, sizeof(*parsed));
	parsed->length = parse_kind(kind, bytes, length, parsed);
}

static bool is_printable_string(const char *text, size_t size)
{
	size_t length = 0;

	while (length < size && text[length] > ' ' && text[length] <= '~')
		length++;
	return length < size && text[length] == '\0';
}

bool parsed_is_valid(enum parse_kind kind, size_t length, const struct parsed *parsed)
{
	if (parsed->length <= 0 || (size_t)parsed->length > length)
		return parsed->length == -EAGAIN || parsed->length == -EBADMSG;
	switch (kind) {
	case PARSE_DNS_QUERY:
		return is_printable_string(parsed->query.name, sizeof(parsed->query.name)) &&
		       parsed->query.reply_limit >= DNS_CLASSIC_SIZE &&
		       parsed->query.reply_limit <= DNS_DATAGRAM_MAX;
	case PARSE_CLIENT_HELLO:
		return is_printable_string(parsed->server_name, sizeof(parsed->server_name));
	case PARSE_REQUEST_HEAD:
		return is_printable_string(parsed->head.host, sizeof(parsed->head.host)) &&
		       parsed->head.body_length <= REQUEST_BODY_MAX;
	case PARSE_CHUNK_SIZE:
		return parsed->chunk_size <= REQUEST_BODY_MAX;
	case PARSE_LINE:
		return true;
	}
	return false;
}
