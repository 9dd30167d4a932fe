/* What the relay's three files share: relay.c takes connections in, stream.c judges and moves their bytes,
 * and dial.c reaches the server. */
#pragma once

#include <sys/epoll.h>

#include "launcher/gate/net/connection.h"
#include "launcher/gate/relay/flow.h"
#include "launcher/gate/relay/inspector.h"

#define SOCKET_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)
/* How much one socket does before others get a turn. */
#define STEPS_MAX 16
#define DIALS_MAX 4
#define HANDED_OVER_MAX 1024

struct relay {
	/* By the inode of the jail's socket, and until that has been accepted, by its address. */
	struct entry by_inode;
	struct entry by_origin;
	struct gate *gate;
	struct connection connection;
	struct socket_address asked_for;
	struct watch client;
	struct watch server;
	struct flow up;
	struct flow down;
	struct inspector inspector;
	bool client_has_ended;
	bool server_has_ended;
	bool is_established;
	/* The client's next bytes are for the broker, which gets both sockets once the server is there. */
	bool awaits_broker;

	/* The latest claim that was accepted. Its event waits for the outcome of the dial. */
	struct connection claimed;
	bool has_claim;
	bool is_recorded;
	struct address dialled[DIALS_MAX];
	size_t dial_count;
	/* For the client to arrive, or for the dial in progress; 0 if neither is awaited. */
	int64_t deadline_us;
};

/* A socket of the jail's that the broker serves. */
struct handed_over {
	uint64_t inode;
	struct socket_address asked_for;
};

struct relay_listener {
	struct watch watch;
	struct endpoint at;
};

struct relays {
	/* IPv4 and IPv6. */
	struct relay_listener listeners[2];
	struct table by_inode;
	struct table by_origin;
	/* A ring of the latest, since the gate does not learn when one is closed. NULL until the first. */
	struct handed_over *handed_over;
	size_t hand_over_count;
	struct pipe_pool pipes;
	uint8_t window[PARSE_INPUT_MAX];
};

/* relay.c */
void relay_remember_peer(const struct relay *relay);

/* stream.c */
void relay_on_client(struct watch *watch, uint32_t epoll_events);
void relay_on_server(struct watch *watch, uint32_t epoll_events);
void relay_on_deadline(struct relay *relay);
void relay_close_side(struct relay *relay, struct watch *side, bool reset);
void relay_destroy(struct relay *relay, int error);

/* dial.c. Each returns 0 once a dial is under way, or the last error. */
int relay_dial(struct relay *relay);
/* After a dial has failed with `error`. */
int relay_dial_others(struct relay *relay, int error);
/* After a dial has taken too long. It goes on if the name has no other address. */
int relay_dial_next(struct relay *relay);
void relay_set_options(int fd);
