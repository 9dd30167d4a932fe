/* The hooks in Go's crypto/tls. */
#pragma once

#include "bpf/tls_registers.h"
#include "bpf/tls_sessions.h"

struct page_walk {
	__u64 first_page;
	__u64 reached;
};

static long try_page(__u64 index, struct page_walk *walk)
{
	__u64 page = walk->first_page + (__u64)(__u32)index * PAGE_BYTES;
	__u8 byte;

	if (bpf_probe_read_user(&byte, 1, (const void *)page))
		return 1;
	walk->reached = page + PAGE_BYTES;
	return 0;
}

/* A probe cannot fault a page in. Those that nothing has touched yet are there once Write has run. */
static __always_inline __u32 readable_length(__u64 bytes, __u32 size)
{
	struct page_walk walk = { .first_page = bytes - bytes % PAGE_BYTES, .reached = bytes };

	bpf_loop((bytes % PAGE_BYTES + size + PAGE_BYTES - 1) / PAGE_BYTES, try_page, &walk, 0);
	return walk.reached - bytes < size ? walk.reached - bytes : size;
}

/* A goroutine's struct starts with the bounds of its stack. */
static __always_inline __u64 stack_top(const struct place *goroutine)
{
	return user_word(goroutine->address + 8);
}

/* A write is captured as it starts: it is whole or ends the connection, and by the time it returns
 * another goroutine may have read the answer. */
static __always_inline void enter_go(struct run_state *run, const struct pt_regs *registers, __u32 probe)
{
	struct place goroutine = place_of(REGISTER(GOROUTINE), 0);
	__u64 top = stack_top(&goroutine), bytes = go_argument(registers, 1);
	struct go_call call = {
		.session = place_of(go_argument(registers, 0), 0),
		.frame = top - REGISTER(STACK_POINTER),
		.on_stack = bytes >= REGISTER(STACK_POINTER) && bytes < top,
	};
	const struct go_call *earlier = find_at(&tls_go_calls, run, &goroutine);
	bool is_new;

	/* A function starts over after its stack has grown. */
	if (earlier && earlier->frame == call.frame && earlier->session.address == call.session.address)
		return;
	struct session *session = session_at(run, &call.session, PROBE_STACK(probe), false, &is_new);
	call.bytes = call.on_stack ? top - bytes : bytes;
	if (session && PROBE_HOOK(probe) == HOOK_GO_WRITE) {
		call.captured = readable_length(bytes, go_argument(registers, 2));
		capture(run, session, CHUNK_SENT, bytes, call.captured);
	}
	put_at(&tls_go_calls, run, &goroutine, &call, BPF_ANY);
}

static __always_inline void leave_go(struct run_state *run, const struct pt_regs *registers, __u32 probe)
{
	struct place goroutine = place_of(REGISTER(GOROUTINE), 0);
	const struct go_call *call = find_at(&tls_go_calls, run, &goroutine);
	struct session *session = call ? find_at(&tls_sessions, run, &call->session) : NULL;
	__u32 moved = go_argument(registers, 0);

	if (session && moved > call->captured) {
		__u64 bytes = call->on_stack ? stack_top(&goroutine) - call->bytes : call->bytes;

		capture(run, session, PROBE_HOOK(probe) == HOOK_GO_WRITE_END ? CHUNK_SENT : CHUNK_RECEIVED,
		        bytes + call->captured, moved - call->captured);
	} else if (!session && moved) {
		count_loss(run, EVENT_TLS_BYTES);
	}
	delete_at(&tls_go_calls, run, &goroutine);
}
