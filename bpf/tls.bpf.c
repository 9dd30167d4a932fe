/* TLS plaintext, from probes in the libraries that the locator has found.
 *
 * Every probe runs one of two programs, and its cookie says what kind of function it is in. Bytes are
 * taken when a call returns, as many as it reports, so a write that is retried counts once. */
#include "bpf/tls_binding.h"
#include "bpf/tls_go.h"

#define TCP_PROTOCOL 6
#define NSPR_LAYERED_DESCRIPTOR 4
#define NSPR_PEEK 2
#define VECTORS_MAX 1024

/* A record's additional data: its header in TLS 1.3; a sequence number and its header in TLS 1.2. */
enum {
	TLS13_ADDITIONAL_SIZE = 5,
	TLS12_ADDITIONAL_SIZE = 13,
	TLS12_TYPE_AT = 8
};

struct cipher_call {
	__u64 context, nonce, additional, additional_size;
};

/* Fills in the call's session. False for handshakes in TLS 1.2, and for uses of the cipher outside TLS. */
static __always_inline bool describe_record(struct call *call, const struct cipher_call *cipher)
{
	__u8 header[2];

	call->typed = cipher->additional_size == TLS13_ADDITIONAL_SIZE;
	if (!call->typed && cipher->additional_size != TLS12_ADDITIONAL_SIZE)
		return false;
	call->session = place_of(cipher->context, (__u32)user_word(cipher->nonce));
	return !bpf_probe_read_user(header, sizeof(header),
	                            (void *)cipher->additional + (call->typed ? 0 : TLS12_TYPE_AT)) &&
	       header[0] == RECORD_DATA && header[1] == RECORD_MAJOR_VERSION;
}

static long drop_padding(__u64 index, struct call *record)
{
	if (!record->size || user_byte(record->bytes + record->size - 1))
		return 1;
	record->size--;
	return 0;
}

/* Leaves the application's data in `size`: none if the record is of another type. */
static __always_inline void strip_record_type(struct call *record)
{
	if (!record->typed)
		return;
	bpf_loop(RECORD_PLAINTEXT_MAX, drop_padding, record, 0);
	bool is_data = record->size && user_byte(record->bytes + record->size - 1) == RECORD_DATA;
	record->size = is_data ? record->size - 1 : 0;
}

/* Sealing overwrites the plaintext, so it is taken at entry. */
static __always_inline void enter_seal(struct run_state *run, struct thread *thread,
                                       const struct pt_regs *registers, struct call *call)
{
	struct cipher_call cipher;
	bool is_new;

	if (PROBE_HOOK(call->argument) == HOOK_SEAL) {
		cipher = (struct cipher_call){ argument(registers, 0), argument(registers, 4),
			                       argument(registers, 8), argument(registers, 9) };
		call->bytes = argument(registers, 6);
		call->size = argument(registers, 7);
	} else {
		cipher = (struct cipher_call){ argument(registers, 0), argument(registers, 5),
			                       argument(registers, 11), argument(registers, 12) };
		call->bytes = argument(registers, 7);
		call->size = argument(registers, 8);
	}
	if (!describe_record(call, &cipher))
		return;
	strip_record_type(call);
	struct session *session =
	        call->size ? session_at(run, &call->session, PROBE_STACK(call->argument), false, &is_new)
	                   : NULL;
	if (!session)
		return;
	capture(run, session, CHUNK_SENT, call->bytes, call->size);
	await_data(thread, &call->session, session, call->size);
}

/* A descriptor starts with its methods, and they with its type. Files and bare sockets are not layered. */
static __always_inline bool is_nspr_layer(__u64 descriptor)
{
	return (__u32)user_word(user_word(descriptor)) == NSPR_LAYERED_DESCRIPTOR;
}

static __always_inline void describe_call(struct call *call, const struct pt_regs *registers)
{
	__u32 hook = PROBE_HOOK(call->argument);
	__u64 first = argument(registers, 0);

	call->session = place_of(first, 0);
	call->bytes = argument(registers, 1);
	call->size = argument(registers, 2);
	call->moved = argument(registers, 3);
	if (hook == HOOK_WRITE_EX && call->moved < PAGE_BYTES) {
		/* No pointer is that small: these are the flags that OpenSSL 3.3 put in. */
		call->moved = argument(registers, 4);
	} else if (hook == HOOK_HANDSHAKE || hook == HOOK_FLUSH) {
		call->bytes = 0;
		call->silent = true;
	} else if (hook >= HOOK_NSPR_WRITE && hook <= HOOK_NSPR_RECEIVE) {
		call->silent =
		        !is_nspr_layer(first) || (hook == HOOK_NSPR_RECEIVE && call->moved & NSPR_PEEK);
	} else if (hook == HOOK_OPEN) {
		const struct cipher_call cipher = { first, argument(registers, 4), argument(registers, 8),
			                            argument(registers, 9) };

		call->moved = call->size;
		call->silent = !describe_record(call, &cipher);
	} else if (hook >= HOOK_RUST_WRITE) {
		/* A Reader or Writer lives for one call, and starts with a pointer into its connection. */
		call->session = place_of(user_word(first), hook == HOOK_RUST_READ);
	}
}

/* Drops the calls at or below `frame`. They have ended, or passed on to this one by a jump. */
static __always_inline struct call *unwind_to(struct thread *thread, __u64 frame)
{
	for (int i = 0; i < CALL_DEPTH_MAX; i++) {
		struct call *call = innermost_call(thread);

		if (!call || call->frame > frame)
			return call;
		thread->depth--;
	}
	return NULL;
}

static __always_inline void push_call(struct thread *thread, struct call *call)
{
	const struct call *outer = unwind_to(thread, call->frame);

	if (outer && outer->session.address == call->session.address &&
	    (PROBE_HOOK(outer->argument) == HOOK_FLUSH || (outer->bytes && outer->bytes == call->bytes)))
		call->silent = true;
	if (thread->depth < CALL_DEPTH_MAX)
		thread->depth++;
	struct call *slot = innermost_call(thread);
	if (slot)
		*slot = *call;
}

/* The session must exist from the start of a call, for a send within it to find. */
static __always_inline void prepare_session(struct run_state *run, struct thread *thread, struct call *call)
{
	__u32 hook = PROBE_HOOK(call->argument);
	bool frees = PROBE_STACK_FREES(call->argument), is_new;

	if (hook == HOOK_OPEN || (call->silent && hook != HOOK_HANDSHAKE))
		return;
	/* A session that works on memory can still be read after its socket is closed. */
	bool may_linger = frees && (hook == HOOK_READ || hook == HOOK_READ_EX);
	struct session *session =
	        session_at(run, &call->session, PROBE_STACK(call->argument), may_linger, &is_new);
	if (!session)
		return;
	/* Only where handshakes are probed does a session's first call come before its ClientHello. */
	bool is_first = is_new && (frees || hook == HOOK_RUST_WRITE || hook == HOOK_RUST_WRITE_VECTORED);
	if (is_first || (hook == HOOK_HANDSHAKE && !session->socket.cookie))
		await_hello(thread, &call->session);
	if (hook != HOOK_WRITE)
		return;
	if (call->bytes)
		session->last_written = call->bytes;
	call->bytes = session->last_written;
}

static __always_inline void free_session(struct run_state *run, __u64 address)
{
	struct place place = place_of(address, 0);
	const struct session *session = find_at(&tls_sessions, run, &place);

	if (!session)
		return;
	end_stream(run, session);
	delete_at(&tls_sessions, run, &place);
}

static __always_inline void enter_call(struct run_state *run, const struct pt_regs *registers, __u32 probe)
{
	struct call call = { .argument = probe, .frame = REGISTER(STACK_POINTER) };
	struct thread *thread = this_thread();

	if (!thread) {
		count_loss(run, EVENT_TLS_BYTES);
	} else if (PROBE_HOOK(probe) == HOOK_SEAL || PROBE_HOOK(probe) == HOOK_SEAL_SCATTER) {
		enter_seal(run, thread, registers, &call);
	} else {
		describe_call(&call, registers);
		prepare_session(run, thread, &call);
		push_call(thread, &call);
	}
}

SEC("uprobe")
int tls_enter(struct pt_regs *registers)
{
	struct run_state *run = current_run();
	__u32 probe = bpf_get_attach_cookie(registers), hook = PROBE_HOOK(probe);

	if (!run)
		return 0;
	if (hook == HOOK_FREE)
		free_session(run, argument(registers, 0));
	else if (hook == HOOK_GO_WRITE || hook == HOOK_GO_READ)
		enter_go(run, registers, probe);
	else if (hook == HOOK_GO_WRITE_END || hook == HOOK_GO_READ_END)
		leave_go(run, registers, probe);
	else
		enter_call(run, registers, probe);
	return 0;
}

static __always_inline __u64 bytes_moved(const struct call *call, const struct pt_regs *registers)
{
	__u32 hook = PROBE_HOOK(call->argument);
	__u64 result = REGISTER(RESULT);

	if (hook == HOOK_WRITE_EX || hook == HOOK_READ_EX || hook == HOOK_OPEN)
		return (int)result > 0 ? user_word(call->moved) : 0;
	if (hook >= HOOK_RUST_WRITE)
		return result & 1 ? 0 : REGISTER(SECOND_RESULT);
	return (int)result > 0 ? (__u32)result : 0;
}

struct vector_walk {
	struct run_state *run;
	struct session *session;
	__u64 vectors;
	__u64 left;
};

static long capture_vector(__u64 index, struct vector_walk *walk)
{
	__u64 vector = walk->vectors + 16 * (__u32)index, size = user_word(vector + 8);

	if (size > walk->left)
		size = walk->left;
	capture(walk->run, walk->session, CHUNK_SENT, user_word(vector), size);
	walk->left -= size;
	return !walk->left;
}

static __always_inline void capture_write(struct run_state *run, struct session *session,
                                          const struct call *call)
{
	struct vector_walk walk = { run, session, call->bytes, call->size };

	if (PROBE_HOOK(call->argument) != HOOK_RUST_WRITE_VECTORED) {
		capture(run, session, CHUNK_SENT, call->bytes, call->size);
		return;
	}
	bpf_loop(VECTORS_MAX, capture_vector, &walk, 0);
	session->offsets[CHUNK_SENT] += walk.left;
}

static __always_inline void finish_call(struct run_state *run, struct thread *thread, const struct call *call)
{
	__u32 hook = PROBE_HOOK(call->argument);
	bool is_new;
	struct session *session = hook == HOOK_OPEN ? session_at(run, &call->session,
	                                                         PROBE_STACK(call->argument), false, &is_new)
	                                            : find_at(&tls_sessions, run, &call->session);

	if (!session) {
		count_loss(run, EVENT_TLS_BYTES);
	} else if (HOOK_READS(hook)) {
		if (hook == HOOK_OPEN || hook == HOOK_RUST_READ)
			bind_to_last_received(run, thread, session);
		capture(run, session, CHUNK_RECEIVED, call->bytes, call->size);
	} else {
		capture_write(run, session, call);
		await_data(thread, &call->session, session, call->size);
	}
}

/* Older kernels run this once for every process that has the probe. Only the first run finds the call. */
SEC("uretprobe")
int tls_leave(struct pt_regs *registers)
{
	struct run_state *run = current_run();
	struct thread *thread = run ? this_thread() : NULL;
	__u64 frame = REGISTER(STACK_POINTER) - RETURN_ADDRESS_SIZE;
	const struct call *ending = thread ? unwind_to(thread, frame - 1) : NULL;

	if (!ending || ending->frame != frame)
		return 0;
	struct call call = *ending;
	thread->depth--;
	if (call.silent)
		return 0;
	call.size = bytes_moved(&call, registers);
	strip_record_type(&call);
	if (call.size)
		finish_call(run, thread, &call);
	return 0;
}

static __always_inline int on_send(struct sock *sock)
{
	struct run_state *run = sock->sk_protocol == TCP_PROTOCOL ? current_run() : NULL;

	if (run)
		note_send(run, &(struct socket_reference){ bpf_get_socket_cookie(sock), (__u64)sock });
	return 0;
}

/* The loader keeps one of these two: the tracepoint is there from Linux 6.3. */
SEC("tp_btf/sock_send_length")
int BPF_PROG(tls_sent, struct sock *sock)
{
	return on_send(sock);
}

SEC("fentry/tcp_sendmsg")
int BPF_PROG(tls_sending, struct sock *sock)
{
	return on_send(sock);
}

/* TCP does this in the reader's context, whenever it has handed over some bytes. */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(tls_received, struct sock *sock)
{
	struct thread *thread = current_run() ? this_thread() : NULL;

	if (thread)
		thread->last_received = (struct socket_reference){ bpf_get_socket_cookie(sock), (__u64)sock };
	return 0;
}
