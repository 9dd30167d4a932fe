/* What the BPF programs and the observer's processes share: the state of a run, and its events. */
#pragma once

#include <linux/types.h>

#define RUNS_MAX 1024
/* The core keeps one set of a run's maps ready. */
#define RUN_MAPS_MAX (RUNS_MAX + 1)
/* A run's cgroup lies at most this deep in the tree. Those below it may go deeper. */
#define CGROUP_LEVEL_MAX 31
#define COMM_SIZE 16

enum event_kind {
	EVENT_EXEC,
	EVENT_ARGUMENTS,
	EVENT_EXIT,
	EVENT_FILE,
	EVENT_DENIAL,
	EVENT_CONNECT,
	EVENT_CLOSE,
	EVENT_SOCKET_BYTES,
	EVENT_TLS_BYTES,
	EVENT_TLS_SESSION,
	/* These are for attached cgroups. A process from before has an exec_event, and a TLS library that is
	 * mapped has a bare header. attached_events.h has the others. */
	EVENT_PRESENT,
	EVENT_MAPPED,
	EVENT_ANCESTRY,
	EVENT_CGROUP,
	EVENT_REFUSAL,
	EVENT_FAILED_CALL,
	EVENT_KINDS,
};

enum run_flags {
	/* Root's own runs: every task in the cgroup counts, whoever it belongs to. */
	RUN_ANY_TASK = 1 << 0,
	/* A gate records refused and failed connects, and announces new processes. */
	RUN_HAS_GATE = 1 << 1,
	/* The cgroup was there before the run: see agentjail-observer attach. */
	RUN_ATTACHED = 1 << 2,
	/* Only who connects to what: no programs, files or plaintext. */
	RUN_METADATA_ONLY = 1 << 3,
};

/* The value of the `runs` map, whose key is the id of the run's cgroup. */
struct run_state {
	__u64 cgroup;
	/* Never used twice, unlike a cgroup. */
	__u64 serial;
	__u32 uid;
	__u32 gid;
	__u32 flags;
	__u32 ring_size;
	__s64 open_connections;
	/* Events that did not reach the ring, by kind. */
	__u64 lost[EVENT_KINDS];
};

/* The one value of the `switches` map: what the core changes while the programs run. */
struct switches {
	/* Bit N is set if some run's cgroup lies at level N. */
	__u32 levels;
	/* Some run has RUN_ANY_TASK. Otherwise only a task with no_new_privs can belong to one. */
	__u32 takes_any_task;
};

struct process_identity {
	/* CLOCK_BOOTTIME at the process's birth. */
	__u64 start_ns;
	__u32 pid;
	__u32 unused;
	char comm[COMM_SIZE];
};

struct event_header {
	__u32 kind;
	__u32 tid;
	/* CLOCK_MONOTONIC. */
	__u64 time_ns;
	struct process_identity process;
	/* The id of the process's cgroup: the run's, or one below it. */
	__u64 cgroup;
};

#define CHUNK_DATA_MAX 65536

enum chunk_direction {
	CHUNK_SENT,
	CHUNK_RECEIVED,
};

/* A piece of a stream, followed by `length` bytes and then by padding. A jump in `offset` is a loss. */
struct chunk_event {
	struct event_header header;
	/* Which stream of this kind of event: a TLS session, say. */
	__u64 stream;
	/* The socket's cookie, or 0 if it is not known. */
	__u64 conn;
	__u64 offset;
	__u32 length;
	__u16 direction;
	/* Each kind of event has its own. */
	__u16 flags;
};

/* Paths, names and addresses follow the fixed part of an event, each ending with a NUL. A path comes
 * leaf first, "c/b/a//" for /a/b/c, and lacks the last slash if it was too long or too deep. */
#define PATH_SIZE 4096
#define PATH_DEPTH_MAX 128
#define NAME_SIZE 256

#define ARGUMENTS_SIZE_MAX (256 << 10)
#define ANCESTORS_MAX 8

/* Comes after the EVENT_ARGUMENTS chunks of the same process. Texts: the program as it was named,
 * then the paths of the working folder and of the executable. */
struct exec_event {
	struct event_header header;
	__u32 arguments_size;
	__u32 ancestor_count;
	/* Parent first. */
	struct process_identity ancestors[ANCESTORS_MAX];
};

struct exit_event {
	struct event_header header;
	/* As wait(2) gives it. */
	__u64 wait_status;
};

enum file_operation {
	FILE_WRITE,
	FILE_CREATE,
	FILE_REMOVE,
	FILE_RENAME,
};

/* Texts: a path, and a name that is resolved from it. A rename has two such pairs, the old one first. */
struct file_event {
	struct event_header header;
	__u64 operation;
};

enum path_use {
	USE_TO_OPEN = 1,
	USE_TO_TRUNCATE,
	USE_TO_EXEC,
	USE_TO_CREATE,
	USE_TO_MKDIR,
	USE_TO_REMOVE,
	USE_TO_RMDIR,
	USE_TO_RENAME,
	PATH_USES,
};

/* A call that failed as it would at a mount that hides or protects. The texts are those of a file_event. */
struct failed_call_event {
	struct event_header header;
	__u16 use;
	__u16 error;
	/* Those of open(2). */
	__u32 flags;
};

enum denial_kind {
	/* Texts: a path, and the name of an entry in it if the rights concern one. */
	DENIAL_FILE,
	/* Two such pairs, the old one first. */
	DENIAL_RENAME,
	DENIAL_NETWORK,
	DENIAL_SIGNAL,
	DENIAL_PTRACE,
	DENIAL_MOUNT,
	DENIAL_ABSTRACT_SOCKET,
};

/* Large enough for any struct sockaddr. */
struct socket_address {
	__u32 length;
	__u32 unused;
	__u8 bytes[112];
};

struct denial_event {
	struct event_header header;
	__u32 kind;
	__u32 signal;
	/* LANDLOCK_ACCESS_FS_* or LANDLOCK_ACCESS_NET_*. */
	__u64 rights;
	__u64 target_pid;
	struct socket_address address;
};

enum socket_protocol {
	PROTOCOL_TCP,
	PROTOCOL_UDP,
	PROTOCOL_UNIX,
};

/* What a TCP connection's first bytes looked like: the `flags` of its EVENT_SOCKET_BYTES chunks. */
enum socket_content {
	CONTENT_UNKNOWN,
	CONTENT_HTTP,
	CONTENT_TLS,
	/* By its port, and UDP too. What is received is captured, in an attached cgroup. */
	CONTENT_DNS,
};

/* How much of a TLS connection's start is captured, for its ClientHello. */
#define HELLO_CAPTURE_MAX 32768
#define CONNECTIONS_PER_RUN_MAX 8192

/* EVENT_CONNECT and EVENT_CLOSE. The second repeats the first, so either is of use alone. */
struct connection_event {
	struct event_header header;
	__u64 conn;
	__u64 started_ns;
	/* By enum chunk_direction: what passed through system calls, and what the kernel counted. */
	__u64 offsets[2];
	__u64 bytes[2];
	/* What passed through TLS probes. It shows a loss that no later chunk does. */
	__u64 plaintext[2];
	__u8 protocol;
	__u8 content;
	__u16 local_port;
	__u16 error;
	/* It was open before the run, so `started_ns` is only when it was found. */
	__u16 was_open;
	/* IPv4 is mapped into IPv6. */
	__u8 local_address[16];
	struct socket_address peer;
	/* The start of the address that connect() was given. It is not the peer if a jail's gate has
	 * connected the socket to its relay. */
	__u8 requested[32];
};
