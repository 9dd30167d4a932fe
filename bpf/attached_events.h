/* The events that only an attached cgroup has. */
#pragma once

#include "bpf/events.h"

#define ANCESTRY_MAX 16

/* Comes just before a connect or a refusal of the same process. Parent first. */
struct ancestry_event {
	struct event_header header;
	__u64 count;
	struct process_identity ancestors[ANCESTRY_MAX];
};

/* The one value of the `census_scope` map: an observer that attaches has one run. */
struct census_scope {
	__u64 cgroup;
	__u64 level;
};

/* A new cgroup. Text: its path. */
struct cgroup_event {
	struct event_header header;
	__u64 id;
};

enum refusal_kind {
	REFUSED_CONNECT,
	/* A connection that was open before the rules held. The header names no process. */
	REFUSED_OPEN_CONNECTION,
	REFUSED_DATAGRAM,
	/* Text: the name, backwards. `detail` is the query's type. */
	REFUSED_LOOKUP,
	/* `address` is the client's, and `port` the listener's. The header names no process. */
	REFUSED_INBOUND,
	/* A socket that is neither TCP nor UDP. */
	REFUSED_SOCKET,
	/* Texts: a path, and for a rename or a link the one that it comes from. */
	REFUSED_FILE,
	/* Text: a path. */
	REFUSED_UNIX_SOCKET,
	/* Text: the name. */
	REFUSED_ABSTRACT_SOCKET,
	REFUSED_MOUNT,
	/* `detail` is the other process. */
	REFUSED_PTRACE,
	REFUSAL_KINDS,
};

/* The `detail` of REFUSED_FILE. */
enum file_attempt {
	TRIED_READ,
	TRIED_WRITE,
	TRIED_EXEC,
	TRIED_CREATE,
	TRIED_MKDIR,
	TRIED_REMOVE,
	TRIED_RMDIR,
	TRIED_RENAME,
	TRIED_LINK,
	TRIED_CHMOD,
	TRIED_CHOWN,
	/* Only Landlock refuses these. */
	TRIED_IOCTL,
	TRIED_UNKNOWN,
	FILE_ATTEMPTS,
};

struct refusal_event {
	struct event_header header;
	__u32 kind;
	__u32 detail;
	__u64 conn;
	/* IPv4 is mapped into IPv6. */
	__u32 address[4];
	__u16 port;
	/* If not, it went ahead. */
	__u16 is_enforced;
	__u32 unused;
};
