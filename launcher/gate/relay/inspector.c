#include "launcher/gate/relay/inspector.h"

#include <errno.h>
#include <string.h>

#include "policy/host.h"

#define CRLF_SIZE 2

_Static_assert(SERVER_NAME_SIZE == REQUEST_HOST_SIZE, "a claim holds either");

static bool is_same_name(const char *first, const char *second)
{
	char one[HOST_NAME_SIZE], other[HOST_NAME_SIZE];

	return host_name_normalize(first, strlen(first), one) &&
	       host_name_normalize(second, strlen(second), other) && strcmp(one, other) == 0;
}

/* claim->host is filled in. Inside a tunnel, the tunnel's own name has been judged already. */
static void claim_server(const struct inspector *inspector, struct claim *claim)
{
	claim->port = inspector->tunnel_port;
	if (!inspector->tunnel_port)
		claim->kind = CLAIM_SERVER;
	else if (!is_same_name(claim->host, inspector->tunnel_host))
		claim->kind = CLAIM_MISMATCH;
}

static int64_t take_hello(struct inspector *inspector, const char *server_name, struct claim *claim)
{
	memcpy(claim->host, server_name, sizeof(claim->host));
	claim->is_tls = true;
	claim_server(inspector, claim);
	inspector->stage = STAGE_OPAQUE;
	return PASS_ALL;
}

static enum stage stage_after(const struct inspector *inspector, const struct request_head *head)
{
	if (head->is_chunked)
		return STAGE_CHUNK;
	if (inspector->has_passed_request || head->body_length > 0)
		return STAGE_HEAD;
	return head->is_connect ? STAGE_AWAIT_TUNNEL : head->asks_upgrade ? STAGE_AWAIT_UPGRADE : STAGE_HEAD;
}

static int64_t take_head(struct inspector *inspector, const struct request_head *head, int size,
                         struct claim *claim)
{
	if (inspector->to_proxy ? head->port == 0 : head->is_connect)
		return -EBADMSG;
	memcpy(claim->host, head->host, sizeof(claim->host));
	if (inspector->to_proxy) {
		claim->kind = CLAIM_TARGET;
		claim->port = inspector->tunnel_port = head->port;
		memcpy(inspector->tunnel_host, head->host, sizeof(head->host));
	} else {
		claim_server(inspector, claim);
	}
	inspector->stage = stage_after(inspector, head);
	inspector->has_passed_request |= !head->is_connect;
	return size + (int64_t)head->body_length;
}

/* The end of a chunk, or a line of the trailer. */
static int64_t take_line(struct inspector *inspector, int length)
{
	if (length == CRLF_SIZE)
		inspector->stage = inspector->stage == STAGE_CHUNK_END ? STAGE_CHUNK : STAGE_HEAD;
	else if (inspector->stage == STAGE_CHUNK_END)
		return -EBADMSG;
	return length;
}

enum parse_kind inspector_expects(const struct inspector *inspector, uint8_t first)
{
	if (inspector->stage == STAGE_OPENING && first == TLS_HANDSHAKE_RECORD && !inspector->to_proxy)
		return PARSE_CLIENT_HELLO;
	if (inspector->stage == STAGE_CHUNK_END || inspector->stage == STAGE_TRAILER)
		return PARSE_LINE;
	return inspector->stage == STAGE_CHUNK ? PARSE_CHUNK_SIZE : PARSE_REQUEST_HEAD;
}

int64_t inspector_advance(struct inspector *inspector, enum parse_kind kind, const struct parsed *parsed,
                          struct claim *claim)
{
	*claim = (struct claim){ .kind = CLAIM_NONE };
	if (parsed->length < 0)
		return parsed->length;
	switch (kind) {
	case PARSE_CLIENT_HELLO:
		return take_hello(inspector, parsed->server_name, claim);
	case PARSE_REQUEST_HEAD:
		return take_head(inspector, &parsed->head, parsed->length, claim);
	case PARSE_CHUNK_SIZE:
		inspector->stage = parsed->chunk_size > 0 ? STAGE_CHUNK_END : STAGE_TRAILER;
		return parsed->length + (int64_t)parsed->chunk_size;
	default:
		return take_line(inspector, parsed->length);
	}
}

bool inspector_awaits_reply(const struct inspector *inspector)
{
	return inspector->stage == STAGE_AWAIT_TUNNEL || inspector->stage == STAGE_AWAIT_UPGRADE;
}

/* A tunnel is checked as a direct connection to its target would be. */
static void enter_tunnel(struct inspector *inspector)
{
	char name[HOST_NAME_SIZE];
	bool is_named = host_name_normalize(inspector->tunnel_host, strlen(inspector->tunnel_host), name);
	bool is_web = inspector->tunnel_port == 80 || inspector->tunnel_port == 443;

	inspector->to_proxy = false;
	inspector->stage = is_named && is_web ? STAGE_OPENING : STAGE_OPAQUE;
}

void inspector_read_reply(struct inspector *inspector, const char reply[INSPECTOR_REPLY_SIZE])
{
	bool is_http = memcmp(reply, "HTTP/1.", strlen("HTTP/1.")) == 0;
	const char *status = reply + strlen("HTTP/1.1");

	if (is_http && inspector->stage == STAGE_AWAIT_TUNNEL && memcmp(status, " 2", 2) == 0)
		enter_tunnel(inspector);
	else if (is_http && inspector->stage == STAGE_AWAIT_UPGRADE && memcmp(status, " 101", 4) == 0)
		inspector->stage = STAGE_OPAQUE;
	else
		inspector->stage = STAGE_HEAD;
}
