/* A TCP connection that the jail asked for: the verdict on it, and its event. */
#pragma once

#include "launcher/gate/core/events.h"
#include "launcher/gate/net/endpoint.h"

enum disposition {
	DISPOSITION_REFUSED,
	/* Nothing listens there, so there is nothing to refuse. */
	DISPOSITION_NO_LISTENER,
	DISPOSITION_DIRECT,
	/* Through the relay, which checks the names in the stream. */
	DISPOSITION_RELAYED,
	DISPOSITION_PROXY,
	/* To the relay, which hands it to the gate's own DNS. */
	DISPOSITION_DNS,
};

struct connection {
	struct identity *who;
	int64_t time_us;
	uint64_t cookie;
	struct endpoint peer;
	/* The jail's end; port 0 until it is connected. */
	struct endpoint local;
	/* Empty if no name is known. */
	char name[HOST_NAME_SIZE];
	/* The name is the one that the client gave in the stream, and not only one of the address's. */
	bool is_name_read;
	bool is_own_address;
	/* What a connect would fail with at once. */
	int route_error;

	struct verdict verdict;
	bool audited;
	/* No flag would change the verdict. */
	bool is_beyond_flags;
	enum disposition disposition;
};

/* Fills in everything from `name` on. It may move `peer` to loopback, where the kernel would go anyway. */
void connection_judge(struct gate *gate, struct connection *connection);
/* Judges the name in an SNI or Host header, and gives it to the connection. False if it may not pass. */
bool connection_judge_name(struct gate *gate, struct connection *connection, const char *host);
/* The same for the target of a request to the proxy; the result describes that target. */
bool connection_judge_target(struct gate *gate, struct connection *connection, const char *host,
                             uint16_t port);
/* Refuses a stream in which no name could be read. True if --audit lets it pass. */
bool connection_refuse_stream(struct gate *gate, struct connection *connection, const char *reason);
/* The names that the client may have meant, latest first. Empty unless there are several. */
void connection_candidates(struct gate *gate, const struct connection *connection, struct strings *names);
struct peer connection_peer(const struct connection *connection);
/* `proxy` is the connection to the proxy if `connection` describes a target behind it, and else NULL. */
void connection_record(struct gate *gate, const struct connection *connection, const struct connection *proxy,
                       int error);
