/* Which socket a session uses. No library's structs are read for that: they change with each release.
 *
 * - A thread sends a TLS record from within a session's call: that is its socket, exactly.
 * - A session that works on memory, as in node and asyncio, leaves the sending to its caller. If the
 *   thread's next send is the ClientHello of a session that has just begun, or a record of the size
 *   that it has just written, the binding is inferred.
 * - In rustls, what reads is apart from what writes. It takes the socket that the thread last read.
 *
 * A session is bound once. Later sends prove nothing: under backpressure they come in any order. */
#pragma once

#include "bpf/tls_registers.h"
#include "bpf/tls_sessions.h"

enum {
	RECORD_CHANGE_CIPHER = 20,
	RECORD_HANDSHAKE = 22,
	RECORD_DATA = 23,
	RECORD_MAJOR_VERSION = 3,
	HANDSHAKE_CLIENT_HELLO = 1,
	HANDSHAKE_SERVER_HELLO = 2,
	RECORD_PLAINTEXT_MAX = 16384,
	/* From a tag alone, to CBC's vector, digest and padding. */
	RECORD_OVERHEAD_MIN = 8,
	RECORD_OVERHEAD_MAX = 80,
};

struct record_start {
	__u8 type;
	__u8 version[2];
	__u8 length[2];
	__u8 handshake_type;
};

/* The start of what the current system call sends. False if that is no TLS record. */
static __always_inline bool peek_at_send(const struct pt_regs *registers, struct record_start *record)
{
	const __u64 message_vectors = 16;
	__u64 number = REGISTER(SYSCALL_NUMBER), bytes = REGISTER(SYSCALL_SECOND_ARGUMENT);

	if (number == SYSCALL_SENDMSG)
		bytes = user_word(user_word(bytes + message_vectors));
	else if (number == SYSCALL_WRITEV)
		bytes = user_word(bytes);
	else if (number != SYSCALL_WRITE && number != SYSCALL_SENDTO)
		return false;
	return !bpf_probe_read_user(record, sizeof(*record), (const void *)bytes) &&
	       record->type >= RECORD_CHANGE_CIPHER && record->type <= RECORD_DATA &&
	       record->version[0] == RECORD_MAJOR_VERSION;
}

/* A server's sessions are bound too, so that the worker can tell that they are not wanted. */
static __always_inline bool is_hello(const struct record_start *record)
{
	return record->type == RECORD_HANDSHAKE && (record->handshake_type == HANDSHAKE_CLIENT_HELLO ||
	                                            record->handshake_type == HANDSHAKE_SERVER_HELLO);
}

static __always_inline bool is_awaited(const struct thread *thread, const struct record_start *record)
{
	if (thread->awaits == AWAITS_HELLO)
		return is_hello(record);
	/* The end of the handshake may leave together with the first data. */
	if (record->type != RECORD_DATA)
		return !is_hello(record);
	__u64 overhead = (record->length[0] << 8 | record->length[1]) - thread->awaited_size;
	return overhead >= RECORD_OVERHEAD_MIN && overhead <= RECORD_OVERHEAD_MAX;
}

static __always_inline void await_hello(struct thread *thread, const struct place *session)
{
	thread->awaits = AWAITS_HELLO;
	thread->unbound = *session;
}

/* After each write that succeeded. */
static __always_inline void await_data(struct thread *thread, const struct place *place,
                                       const struct session *session, __u64 size)
{
	bool is_first_of_several = thread->awaits != AWAITS_NOTHING &&
	                           thread->unbound.address == place->address &&
	                           thread->unbound.salt == place->salt;

	if (session->socket.cookie) {
		thread->awaits = AWAITS_NOTHING;
	} else if (!is_first_of_several) {
		thread->awaits = AWAITS_DATA;
		thread->awaited_size = size < RECORD_PLAINTEXT_MAX ? size : RECORD_PLAINTEXT_MAX;
		thread->unbound = *place;
	}
}

static __always_inline struct session *session_in_call(struct run_state *run, const struct pt_regs *registers,
                                                       struct thread *thread)
{
	const struct call *call = innermost_call(thread);

	if (call && call->frame > REGISTER(STACK_POINTER))
		return find_at(&tls_sessions, run, &call->session);
	struct place goroutine = place_of(REGISTER(GOROUTINE), 0);
	const struct go_call *go_call = find_at(&tls_go_calls, run, &goroutine);
	return go_call ? find_at(&tls_sessions, run, &go_call->session) : NULL;
}

static __always_inline void note_send(struct run_state *run, const struct socket_reference *socket)
{
	const struct pt_regs *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct thread *thread = this_thread();
	struct record_start record;

	if (!thread)
		return;
	struct session *calling = session_in_call(run, registers, thread);
	if (calling ? calling->socket.cookie == socket->cookie : thread->awaits == AWAITS_NOTHING)
		return;
	bool is_tls = peek_at_send(registers, &record);
	__u32 flags = is_tls && is_hello(&record) ? TLS_SEEN_WHOLE : 0;

	/* A session that does its own sending has one socket, so this is another in its place. */
	if (is_tls && calling && calling->flags & TLS_BOUND_EXACTLY && thread->awaits == AWAITS_NOTHING) {
		end_stream(run, calling);
		begin_stream(calling, calling->flags & TLS_STACK_MASK);
	}
	if (is_tls && calling && !calling->socket.cookie) {
		bind_session(run, calling, socket, flags | TLS_BOUND_EXACTLY);
		thread->awaits = AWAITS_NOTHING;
	} else if (is_tls && thread->awaits != AWAITS_NOTHING && is_awaited(thread, &record)) {
		struct session *waiting = find_at(&tls_sessions, run, &thread->unbound);

		if (waiting && !waiting->socket.cookie)
			bind_session(run, waiting, socket, flags);
		thread->awaits = AWAITS_NOTHING;
	} else if (thread->awaits == AWAITS_HELLO) {
		thread->awaits = AWAITS_NOTHING;
	}
}

static __always_inline void bind_to_last_received(struct run_state *run, const struct thread *thread,
                                                  struct session *session)
{
	if (!session->socket.cookie && thread->last_received.cookie && socket_is_open(&thread->last_received))
		bind_session(run, session, &thread->last_received, 0);
}
