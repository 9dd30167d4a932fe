/* Files and sockets. One program serves both, since it runs at the end of every system call. */
#include "bpf/files.h"
#include "bpf/transfers.h"

/* The whole machine pays for this hook, and finding the run costs more than these tests. */
static __always_inline bool may_matter(__u64 number, long result)
{
	if (transfer_call_of(number))
		return result >= 0;
	if (path_call_of(number))
		return result >= 0 || is_error_of_a_mount(result);
	return number == __NR_connect || number == __NR_mmap;
}

/* Kept out of the hook's own frame, which adds to those of a capture: Linux 6.1 has little to spare of the
 * 512 bytes that they may take together. */
static __noinline void note_other_call(struct run_state *run, const struct call *call, long result)
{
	const struct path_call *path_call = path_call_of(call->number);

	if (call->number == __NR_connect) {
		note_connect(run, call, result);
	} else if (run->flags & RUN_METADATA_ONLY) {
		return;
	} else if (!path_call) {
		if (call->arguments[2] & PROT_EXEC && !(run->flags & RUN_HAS_GATE))
			note_mapping(run, file_of_fd(call->arguments[4]));
	} else if (result >= 0) {
		note_change(run, call, path_call, result);
	} else if (!(run->flags & RUN_ATTACHED)) {
		note_failure(run, call, path_call, result);
	}
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_return, struct pt_regs *registers, long result)
{
	struct run_state *run = may_matter(call_number(registers), result) ? current_run() : NULL;
	struct call call;

	if (!run || !call_read(&call, registers))
		return 0;
	const struct transfer_call *transfer_call = transfer_call_of(call.number);
	if (!transfer_call) {
		note_other_call(run, &call, result);
		return 0;
	}
	if (transfer_call->direction == CHUNK_SENT)
		note_destination(run, &call);
	if (result > 0)
		note_transfer(run, &call, transfer_call, result);
	return 0;
}

/* TCP's hooks run in any task's time, so they go by the socket: only a run's sockets are in the map. */
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sock, int old_state, int new_state)
{
	if (new_state == BPF_TCP_SYN_SENT) {
		/* The kernel makes a cookie only when it is first asked for one. */
		if (current_run())
			bpf_get_socket_cookie(sock);
		return 0;
	}
	__u64 key = (__u64)sock;
	struct connection *connection = bpf_map_lookup_elem(&connections, &key);
	if (!connection || new_state != BPF_TCP_CLOSE)
		return 0;
	if (old_state == BPF_TCP_SYN_SENT)
		connection->event.error = sock->sk_err;
	/* Now as well as at the end, since connect(AF_UNSPEC) is about to zero them. */
	read_tcp_counters(&connection->event, sock);
	return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(on_tcp_destroy, struct sock *sock)
{
	__u64 key = (__u64)sock;
	const struct connection *connection = bpf_map_lookup_elem(&connections, &key);

	if (connection)
		close_connection(DRAFT_DESTROY, key, connection);
	return 0;
}

/* The socket may have been freed. Reading it is safe all the same, and what is there no longer matches. */
static __always_inline bool is_still_open(const struct connection *connection, const struct sock *sock)
{
	if (connection->event.protocol == PROTOCOL_TCP)
		return cookie_of(sock) == connection->event.conn;
	return BPF_CORE_READ(sock, sk_socket, file, f_inode, i_ino) == connection->inode;
}

static long sweep_connection(void *map, __u64 *key, struct connection *connection, const __u64 *ending)
{
	const struct run_state *run = run_of_connection(connection);

	if (!run || run->serial == *ending || !is_still_open(connection, (void *)*key))
		close_connection(DRAFT_SWEEP, *key, connection);
	return 0;
}

/* Never attached: the core runs it, with the serial number of a run that is ending or with 0. */
SEC("raw_tp")
int sweep(struct bpf_raw_tracepoint_args *context)
{
	__u64 ending = context->args[0];

	bpf_for_each_map_elem(&connections, sweep_connection, &ending, 0);
	return 0;
}
