/* What the locator tells the TLS programs about each probe, and what they say of a session. */
#pragma once

/* A hook is a calling convention. Stacks that share one share its code in tls.bpf.c. */
enum tls_hook {
	/* int f(session, bytes, size) returns how many bytes it moved. */
	HOOK_WRITE,
	HOOK_READ,
	/* int f(session, bytes, size, size_t *moved) returns 1 on success. A write may have flags
	 * before `moved`. */
	HOOK_WRITE_EX,
	HOOK_READ_EX,
	/* f(session) sends the ClientHello, or leaves it for the caller to send next. */
	HOOK_HANDSHAKE,
	/* f(session) passes bytes that were already captured through a write hook again. */
	HOOK_FLUSH,
	HOOK_FREE,
	/* As HOOK_WRITE and HOOK_READ, for any NSPR descriptor. The last has flags after `size`. */
	HOOK_NSPR_WRITE,
	HOOK_NSPR_READ,
	HOOK_NSPR_RECEIVE,
	/* EVP_AEAD_CTX_seal(), _seal_scatter() and _open(): one TLS record a call. */
	HOOK_SEAL,
	HOOK_SEAL_SCATTER,
	HOOK_OPEN,
	/* Rust's io::Write::write, write_vectored and io::Read::read. */
	HOOK_RUST_WRITE,
	HOOK_RUST_WRITE_VECTORED,
	HOOK_RUST_READ,
	/* Go's Write and Read methods, and each `ret` in them: a return probe would crash Go. */
	HOOK_GO_WRITE,
	HOOK_GO_READ,
	HOOK_GO_WRITE_END,
	HOOK_GO_READ_END,
	HOOK_COUNT,
};

/* The values of probe_point.program. */
enum tls_program {
	TLS_PROGRAM_ENTER,
	TLS_PROGRAM_LEAVE,
	TLS_PROGRAMS,
};

#define HOOK_NEEDS_RETURN(hook)                                                                              \
	((hook) != HOOK_FREE && (hook) != HOOK_SEAL && (hook) != HOOK_SEAL_SCATTER && (hook) < HOOK_GO_WRITE)

#define HOOK_READS(hook)                                                                                     \
	((hook) == HOOK_READ || (hook) == HOOK_READ_EX || (hook) == HOOK_NSPR_READ ||                        \
	 (hook) == HOOK_NSPR_RECEIVE || (hook) == HOOK_OPEN || (hook) == HOOK_RUST_READ)

/* A probe's argument: its hook, the number of its stack, and whether that stack has a HOOK_FREE. */
#define PROBE_ARGUMENT(hook, stack, frees) ((hook) | (stack) << 8 | (frees) << 16)
#define PROBE_HOOK(argument) (0xff & (argument))
#define PROBE_STACK(argument) (0xff & (argument) >> 8)
#define PROBE_STACK_FREES(argument) (1 & (argument) >> 16)

/* chunk_event.flags of EVENT_TLS_BYTES and EVENT_TLS_SESSION. The low byte is the stack's number. */
enum tls_flags {
	TLS_STACK_MASK = 0xff,
	/* The socket was used from within the session's own call. */
	TLS_BOUND_EXACTLY = 1 << 8,
	/* The session was seen from its ClientHello on, so nothing of it was missed. */
	TLS_SEEN_WHOLE = 1 << 9,
	/* In EVENT_TLS_SESSION: it is over. One event for each direction has its length in `offset`. */
	TLS_ENDING = 1 << 10,
	TLS_ENDED = 1 << 11,
};
