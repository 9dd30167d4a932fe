/* TLS sessions, their streams, and the calls that are under way on them. */
#pragma once

#include "bpf/connection_map.h"
#include "bpf/tls_hooks.h"

#define SESSIONS_MAX 16384
#define GO_CALLS_MAX 8192
#define CALL_DEPTH_MAX 4

/* Something at an address in a process. */
struct place {
	__u64 process_start_ns;
	__u64 address;
	__u32 pid;
	/* For a cipher context, the fixed part of its nonces, which tells it from the last one there. */
	__u32 salt;
};

struct socket_reference {
	__u64 cookie;
	/* May dangle. It is only read through a helper, and believed only if the cookie there matches. */
	__u64 sock;
};

struct session {
	__u64 stream;
	struct socket_reference socket;
	/* By enum chunk_direction. */
	__u64 offsets[2];
	/* After a write that would block, GnuTLS lets the caller repeat it without the bytes. */
	__u64 last_written;
	__u32 flags;
	__u32 unused;
};

/* A table for each run, by its serial number, so that no run can evict another's entries. */
#define TABLES_BY_PLACE(entry, count)                                                                        \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);                                                     \
		__uint(max_entries, RUN_MAPS_MAX);                                                           \
		__type(key, __u64);                                                                          \
		__array(                                                                                     \
		        values, struct {                                                                     \
			        __uint(type, BPF_MAP_TYPE_LRU_HASH);                                         \
			        __uint(max_entries, count);                                                  \
			        __uint(key_size, sizeof(struct place));                                      \
			        __uint(value_size, sizeof(entry));                                           \
		        });                                                                                  \
	}

/* If one is evicted, its next write starts and binds a new stream. */
TABLES_BY_PLACE(struct session, SESSIONS_MAX) tls_sessions SEC(".maps");

struct call {
	struct place session;
	__u64 bytes;
	__u64 size;
	/* Where the function stores how much it moved. */
	__u64 moved;
	/* The stack pointer at entry. */
	__u64 frame;
	__u32 argument;
	/* Its bytes are captured at another call, or are not TLS plaintext. */
	__u16 silent;
	/* Its bytes end with their record's type, as in TLS 1.3. */
	__u16 typed;
};

enum awaited_send {
	AWAITS_NOTHING,
	AWAITS_HELLO,
	AWAITS_DATA,
};

struct thread {
	/* Calls nest when a library runs a callback, or one entry point uses another. */
	struct call calls[CALL_DEPTH_MAX];
	__u32 depth;
	/* What `unbound` has just produced, and this thread will probably send next. */
	__u32 awaits;
	__u64 awaited_size;
	struct place unbound;
	struct socket_reference last_received;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} tls_threads SEC(".maps");

/* A goroutine changes threads, and its stack moves as it grows. */
struct go_call {
	struct place session;
	/* Counted down from the stack's top if `on_stack`. */
	__u64 bytes;
	/* Always counted so. */
	__u64 frame;
	__u32 captured;
	__u32 on_stack;
};

/* By goroutine. */
TABLES_BY_PLACE(struct go_call, GO_CALLS_MAX) tls_go_calls SEC(".maps");

static __always_inline void *find_at(void *tables, struct run_state *run, const struct place *place)
{
	void *table = bpf_map_lookup_elem(tables, &run->serial);

	return table ? bpf_map_lookup_elem(table, place) : NULL;
}

static __always_inline void put_at(void *tables, struct run_state *run, const struct place *place,
                                   const void *entry, __u64 flags)
{
	void *table = bpf_map_lookup_elem(tables, &run->serial);

	if (table)
		bpf_map_update_elem(table, place, entry, flags);
}

static __always_inline void delete_at(void *tables, struct run_state *run, const struct place *place)
{
	void *table = bpf_map_lookup_elem(tables, &run->serial);

	if (table)
		bpf_map_delete_elem(table, place);
}

static __always_inline struct place place_of(__u64 address, __u32 salt)
{
	const struct task_struct *leader = bpf_get_current_task_btf()->group_leader;

	return (struct place){ leader->start_boottime, address, leader->tgid, salt };
}

static __always_inline struct thread *this_thread(void)
{
	return bpf_task_storage_get(&tls_threads, bpf_get_current_task_btf(), NULL,
	                            BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* NULL if there is none. */
static __always_inline struct call *innermost_call(struct thread *thread)
{
	__u64 index = thread->depth - 1;

	barrier_var(index);
	return index < CALL_DEPTH_MAX ? &thread->calls[index] : NULL;
}

static __always_inline bool socket_is_open(const struct socket_reference *socket)
{
	const struct sock *sock = (const void *)socket->sock;

	return (__u64)BPF_CORE_READ(sock, __sk_common.skc_cookie.counter) == socket->cookie &&
	       BPF_CORE_READ(sock, sk_socket);
}

static __always_inline void describe(struct chunk_event *chunk, enum event_kind kind,
                                     const struct session *session, enum chunk_direction direction)
{
	fill_header(&chunk->header, kind);
	chunk->stream = session->stream;
	chunk->conn = session->socket.cookie;
	chunk->offset =
	        direction == CHUNK_SENT ? session->offsets[CHUNK_SENT] : session->offsets[CHUNK_RECEIVED];
	chunk->length = 0;
	chunk->direction = direction;
	chunk->flags = session->flags;
}

static __noinline void announce(struct run_state *run, const struct session *session,
                                enum chunk_direction direction, __u16 flags)
{
	struct chunk_event event;

	describe(&event, EVENT_TLS_SESSION, session, direction);
	event.flags |= flags;
	emit_event(run, &event, sizeof(event), false);
}

static __always_inline void end_stream(struct run_state *run, const struct session *session)
{
	if (!session->offsets[CHUNK_SENT] && !session->offsets[CHUNK_RECEIVED])
		return;
	announce(run, session, CHUNK_SENT, TLS_ENDING);
	announce(run, session, CHUNK_RECEIVED, TLS_ENDED);
}

static __always_inline void begin_stream(struct session *session, __u32 stack)
{
	*session = (struct session){ .stream = bpf_ktime_get_ns() ^ (__u64)bpf_get_prandom_u32() << 32,
		                     .flags = stack };
}

static __always_inline void count_plaintext(const struct socket_reference *socket, __u64 sent, __u64 received)
{
	struct connection *connection = bpf_map_lookup_elem(&connections, &socket->sock);

	if (!connection || connection->event.conn != socket->cookie)
		return;
	__sync_fetch_and_add(&connection->event.plaintext[CHUNK_SENT], sent);
	__sync_fetch_and_add(&connection->event.plaintext[CHUNK_RECEIVED], received);
}

static __noinline void bind_session(struct run_state *run, struct session *session,
                                    const struct socket_reference *socket, __u32 flags)
{
	session->socket = *socket;
	session->flags |= flags;
	announce(run, session, CHUNK_SENT, 0);
	count_plaintext(socket, session->offsets[CHUNK_SENT], session->offsets[CHUNK_RECEIVED]);
}

/* The session at a place, which may be new. Not every stack shows when it frees one, so an address whose
 * socket has been closed is taken to hold another, unless the caller says that it `may_linger`. */
static __noinline struct session *session_at(struct run_state *run, const struct place *place, __u32 stack,
                                             bool may_linger, bool *is_new)
{
	struct session *session = find_at(&tls_sessions, run, place);

	*is_new = !session || (session->socket.cookie && !may_linger && !socket_is_open(&session->socket));
	if (!*is_new)
		return session;
	if (session) {
		end_stream(run, session);
		begin_stream(session, stack);
		return session;
	}
	struct session fresh;
	begin_stream(&fresh, stack);
	put_at(&tls_sessions, run, place, &fresh, BPF_NOEXIST);
	return find_at(&tls_sessions, run, place);
}

static __noinline void capture(struct run_state *run, struct session *session, enum chunk_direction direction,
                               __u64 bytes, __u32 length)
{
	struct chunk_event chunk;

	describe(&chunk, EVENT_TLS_BYTES, session, direction);
	emit_user_bytes(run, &chunk, (const void *)bytes, length);
	if (direction == CHUNK_SENT)
		session->offsets[CHUNK_SENT] += length;
	else
		session->offsets[CHUNK_RECEIVED] += length;
	count_plaintext(&session->socket, direction == CHUNK_SENT ? length : 0,
	                direction == CHUNK_SENT ? 0 : length);
}
