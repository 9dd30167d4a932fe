/* What the seccomp filter does with each system call. A call that no table here names gets ENOSYS. */
#pragma once

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "the tables of system calls are for x86-64 and little-endian arm64"
#endif

/* Above every call that the tables name. */
#define SYSCALL_NUMBER_LIMIT 512

/* Facts about a run that some refusals depend on. */
enum condition {
	ALWAYS,
	WHEN_GATED,
	WHEN_NO_PTRACE,
	WHEN_SHARED_IPC,
	/* Offline, and no gate to tell the jail's own loopback from the network. */
	WHEN_NO_INTERNET,
	/* Neither Landlock nor the gate can tell which unix socket is reached. */
	WHEN_UNIX_CONNECT_UNGUARDED,
	/* Landlock cannot, and the gate does not see where each datagram goes. */
	WHEN_UNIX_SEND_UNGUARDED,
	/* No socket in the jail has reason to listen, and Landlock misses a listen() without a bind(). */
	WHEN_NO_LISTENER,
	WHEN_TRUNCATE_UNGUARDED,
	WHEN_IOCTL_UNGUARDED,
	/* These only concern the gate's traps, and imply WHEN_GATED. */
	WHEN_NO_GETFD,
	WHEN_NO_MOUNTS,
	/* WHEN_UNIX_SEND_UNGUARDED holds too, so the gate gives another kind for a datagram pair. */
	WHEN_PAIRS_SWAPPED,
	WHEN_REAL_UDP,
	WHEN_LOCKS,
	WHEN_COPIES,
	WHEN_TRACING,
	CONDITION_COUNT,
};

struct filter_options {
	bool holds[CONDITION_COUNT];
	/* In a user namespace, the only ids that exist. */
	struct own_ids {
		bool are_alone;
		uint32_t user, group;
	} ids;
};

enum test_kind {
	TEST_NONE,
	TEST_MASKED,
	TEST_NOT,
	TEST_ABOVE
};

/* The kernel ignores the top half of an `int` argument. So TEST_MASKED looks at 32 bits at most, and
 * the other two at all 64, where stray bits can only add refusals. */
struct argument_test {
	enum test_kind kind;
	unsigned index;
	uint32_t value;
	uint32_t mask;
};

struct refusal {
	int number;
	const char *name;
	/* 0 pretends that the call worked. */
	int error;
	const char *reason;
	enum condition when;
	/* Both must hold. */
	struct argument_test tests[2];
};

/* A call that the filter hands to the gate when the test holds, unless a refusal comes first. */
struct trapped_call {
	int number;
	struct argument_test test;
};

#define TRAPPED_CALL_COUNT_MAX 128

struct trapped_calls {
	struct trapped_call items[TRAPPED_CALL_COUNT_MAX];
	size_t count;
};

extern const uint16_t allowed_syscalls[];
extern const size_t allowed_syscall_count;
/* The first row that matches decides. A call with rows that do not match is allowed. */
extern const struct refusal refused_syscalls[];
extern const size_t refused_syscall_count;

/* For agentjail's own processes outside the jail. A call with rows that do not match is allowed. */
extern const uint16_t supervisor_syscalls[];
extern const size_t supervisor_syscall_count;
extern const struct refusal supervisor_refusals[];
extern const size_t supervisor_refusal_count;

/* The refusal of every call of another architecture, such as a 32-bit program's. */
extern const struct refusal foreign_refusal;

bool argument_test_holds(const struct argument_test *test, const struct seccomp_data *call);
bool refusal_applies(const struct refusal *refusal, const struct filter_options *options);
/* Whether it holds for any arguments, and says that the call does not exist. */
bool refusal_is_absence(const struct refusal *refusal);
/* The row that refuses this call, or NULL. */
const struct refusal *syscall_refusal(const struct seccomp_data *call, const struct filter_options *options);
/* Marks the calls that exist in the jail. */
void syscalls_mark_present(const struct filter_options *options, bool present[SYSCALL_NUMBER_LIMIT]);
