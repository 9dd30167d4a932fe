/* How a launcher talks to the observer. Both sockets are SOCK_SEQPACKET.
 *
 *   to the core     REGISTER + a pidfd of the confined child, which has not yet exec'd
 *   from the core   a reply + a socket to the run's worker
 *   to the worker   START + the run folder, its events file and the settings
 *   from the worker a reply
 *   to the worker   CONNECT, for each TCP connect that the gate holds; each gets PROBED, in order
 *   to the core     FINISH, once the jail is empty
 *   from the worker DONE, once all is in the record
 *   to the core     SEALED, with the digest of the finished run folder, for the system log
 *
 * So root never holds the run folder or the agent's secrets. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/memory.h"

#define OBSERVER_SOCKET "/run/agentjail/observer.sock"
#define OBSERVER_SOCKET_VARIABLE "AGENTJAIL_OBSERVER"
#define OBSERVER_PROTOCOL 1

enum observer_request_kind {
	OBSERVER_REGISTER = 1,
	OBSERVER_FINISH,
	OBSERVER_SEALED,
};

enum observer_flags {
	/* The process has no cgroup of its own: make one below its present one, and move it there. */
	OBSERVER_MAKE_CGROUP = 1 << 0,
	OBSERVER_HAS_GATE = 1 << 1,
};

struct observer_request {
	uint32_t protocol;
	uint32_t kind;
	uint32_t flags;
};

/* Both texts end with a NUL. */
struct observer_seal {
	struct observer_request request;
	char run[32];
	char digest[68];
};

struct observer_reply {
	/* 0 or -errno. */
	int32_t result;
	/* After a failure, why. After a success: from the core, the run's cgroup, as in /proc/PID/cgroup;
	 * from the worker, its pid. */
	char text[4096];
};

/* The settings are a file of entries: one of these letters, then strings that each end with a NUL. */
enum observer_setting {
	/* The user's home. */
	SETTING_HOME = 'h',
	/* NAME=VALUE, of the agent's environment. */
	SETTING_VARIABLE = 'v',
	/* A name, and a value to redact. */
	SETTING_SECRET = 's',
	/* A rule of the policy: section, key, value and origin. */
	SETTING_RULE = 'r',
	/* Of an attached cgroup: a name and a value. observer/shared/attach_facts.h has the names. */
	SETTING_FACT = 'f',
};

#define OBSERVER_SETTINGS_MAX ((size_t)16 << 20)

enum worker_message_kind {
	WORKER_START = 1,
	WORKER_CONNECT,
	WORKER_PROBED,
	WORKER_DONE,
	/* Workers of release 0.1.0 send this. It is ignored. */
	WORKER_REFUSAL,
};

/* The descriptors that come with WORKER_START. Any process can name a folder, even from inside a jail,
 * so the events file must come open for writing: it shows that the sender may write there. */
enum {
	START_FOLDER,
	START_EVENTS,
	START_SETTINGS,
	START_FDS,
};

struct worker_message {
	uint32_t kind;
	/* In START, the supervisor, where every ancestry ends. In CONNECT, the process that dials. */
	int32_t pid;
	uint64_t conn;
	/* The real peer, which the kernel does not know if the gate relays. IPv4 is mapped into IPv6. */
	uint8_t address[16];
	uint16_t port;
	uint8_t relayed;
	uint8_t stays_in_jail;
	/* Each ends with a NUL. In CONNECT, the names that led to the peer, the latest first. In DONE, why
	 * the record is not whole, if it is not. */
	char texts[1020];
};

/* As many as fit. The message's texts start out zeroed. */
static inline void worker_message_set_names(struct worker_message *message, const struct strings *names)
{
	char *next = message->texts, *end = message->texts + sizeof(message->texts);

	for (size_t i = 0; i < names->count && strlen(names->items[i]) < (size_t)(end - next); i++)
		next = stpcpy(next, names->items[i]) + 1;
}
