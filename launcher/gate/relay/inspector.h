/* Follows what a client sends, and finds each place where it names a host: the SNI of TLS, every request
 * of plain HTTP, and through a proxy every target and then the first of these inside its tunnel.
 * It keeps no bytes, and leaves the reading of them to the parser. */
#pragma once

#include "launcher/gate/parser/parse.h"

/* What it needs of a server's reply: "HTTP/1.1 200". */
#define INSPECTOR_REPLY_SIZE 12
#define PASS_ALL INT64_MAX

enum stage {
	STAGE_OPENING,
	STAGE_HEAD,
	STAGE_CHUNK,
	STAGE_CHUNK_END,
	STAGE_TRAILER,
	/* The client is held until the server says whether the protocol changes. */
	STAGE_AWAIT_TUNNEL,
	STAGE_AWAIT_UPGRADE,
	STAGE_OPAQUE,
};

/* Zeroed, it is ready for a stream to a server; with `to_proxy`, for one to a proxy. */
struct inspector {
	bool to_proxy;
	enum stage stage;
	/* Replies are not followed, so after an ordinary request no reply can be matched to its request. */
	bool has_passed_request;
	/* The target of the latest CONNECT. */
	char tunnel_host[REQUEST_HOST_SIZE];
	uint16_t tunnel_port;
};

enum claim_kind {
	CLAIM_NONE,
	/* The name of the server at the other end; empty if the client gave none. */
	CLAIM_SERVER,
	/* Where the proxy is to go. */
	CLAIM_TARGET,
	/* Within a tunnel, a name other than the tunnel's. */
	CLAIM_MISMATCH,
};

struct claim {
	enum claim_kind kind;
	/* The name is a ClientHello's, and not an HTTP request's. */
	bool is_tls;
	char host[REQUEST_HOST_SIZE];
	uint16_t port;
};

/* How to parse the client's next bytes, which start with `first`. */
enum parse_kind inspector_expects(const struct inspector *inspector, uint8_t first);
/* Takes what the parser made of them. Returns how many may pass if the claim is accepted, which can be more
 * than were shown; -EAGAIN to be shown more; or -EBADMSG. */
int64_t inspector_advance(struct inspector *inspector, enum parse_kind kind, const struct parsed *parsed,
                          struct claim *claim);
bool inspector_awaits_reply(const struct inspector *inspector);
void inspector_read_reply(struct inspector *inspector, const char reply[INSPECTOR_REPLY_SIZE]);
