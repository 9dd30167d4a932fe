/* The open sockets of all runs. connections.h keeps this map, and the TLS probes add to its counts. */
#pragma once

#include "bpf/run.h"

struct connection {
	struct connection_event event;
	/* Of its run. */
	__u64 cgroup;
	__u64 serial;
	/* Tells this socket from a later one at the same address. */
	__u64 inode;
	/* Where in what was sent the ClientHello starts. */
	__u64 hello_offset;
};

/* By the address of the struct sock, which never leaves the kernel. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 8 * CONNECTIONS_PER_RUN_MAX);
	__type(key, __u64);
	__type(value, struct connection);
} connections SEC(".maps");
