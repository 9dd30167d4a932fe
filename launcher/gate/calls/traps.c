#include "launcher/gate/calls/traps.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "common/cleanup.h"
#include "launcher/confine/syscall_numbers.h"
#include "launcher/gate/core/events.h"

static int64_t by_handler(struct call *call, const struct trap *trap)
{
	return trap->handler(call);
}

static int64_t as_mode_change(struct call *call, const struct trap *trap)
{
	return answer_mode_change(call, trap->kind, &trap->paths[0], trap->value);
}

static int64_t as_traced(struct call *call, const struct trap *trap)
{
	for (size_t i = 0; i < COUNT_OF(trap->paths) && trap->paths[i].path; i++)
		trace_path(call, trap->kind, &trap->paths[i]);
	return CALL_CONTINUE;
}

static int64_t as_lock(struct call *call, const struct trap *trap)
{
	int64_t r = answer_lock(call, trap->kind, &trap->paths[0]);

	return r == CALL_CONTINUE && gate_holds(call->gate, WHEN_TRACING) ? as_traced(call, trap) : r;
}

static int64_t as_copy(struct call *call, const struct trap *trap)
{
	int64_t r = answer_open_copy(call, &trap->paths[0]);

	return r == CALL_CONTINUE && gate_holds(call->gate, WHEN_TRACING) ? as_traced(call, trap) : r;
}

/* clang-format off */
/* These count arguments from 0, as seccomp does. */
#define IS(index, value)          { TEST_MASKED, index, value, UINT32_MAX }
#define TYPE_IS(type)             { TEST_MASKED, 1, type, 0xf }
#define LACKS(index, bits)        { TEST_MASKED, index, 0, bits }
#define GIVEN(index)              { TEST_NOT, index, 0, 0 }
#define ANY                       { TEST_NONE, 0, 0, 0 }

#define TRAP(call, when, answer, ...) { SYS_##call, when, __VA_ARGS__, by_handler, .handler = (answer) }
#define MODE(call, change, at, ...)   { SYS_##call, WHEN_GATED, ANY, as_mode_change, NULL, change, at, { { __VA_ARGS__ } } }
#define LOCK(call, use, test, ...)    { SYS_##call, WHEN_LOCKS, test, as_lock, NULL, use, 0, { { __VA_ARGS__ } } }
#define HINT(call, ...)               { SYS_##call, WHEN_NO_MOUNTS, ANY, as_lock, NULL, USE_MKDIR, 0, { { __VA_ARGS__ } } }
#define COPY(call, test, ...)         { SYS_##call, WHEN_COPIES, test, as_copy, NULL, USE_OPEN, 0, { { __VA_ARGS__ } } }
#define TRACE(call, use, ...)         { SYS_##call, WHEN_TRACING, ANY, as_traced, NULL, use, 0, { __VA_ARGS__ } }

/* These count from 1. */
#define PATH(n)      .path = (n)
#define LINK(n)      .path = (n), .no_follow = true
#define FD           .folder = 1
#define AT(n)        .folder = (n), .path = (n) + 1
#define AT_LINK(n)   AT(n), .no_follow = true
#define FLAGS(n)     .flags = (n)

static const struct trap traps[] = {
	TRAP(connect,     WHEN_GATED,     answer_connect,       ANY),
	TRAP(listen,      WHEN_GATED,     answer_listen,        ANY),
	TRAP(socket,      WHEN_GATED,     answer_socket,        TYPE_IS(SOCK_DGRAM)),
	TRAP(socket,      WHEN_NO_GETFD,   answer_socket,        ANY),
	TRAP(socketpair,  WHEN_PAIRS_SWAPPED, answer_datagram_pair, TYPE_IS(SOCK_DGRAM)),
	TRAP(socketpair,  WHEN_PAIRS_SWAPPED, answer_datagram_pair, TYPE_IS(SOCK_RAW)),
	TRAP(ioctl,       WHEN_NO_MOUNTS, answer_open_terminal, IS(1, TIOCGPTPEER)),

	/* These guard nothing. They make an emulated or relayed socket behave like a real one. */
	TRAP(bind,        WHEN_GATED,     answer_bind,          ANY),
	TRAP(getsockname, WHEN_GATED,     answer_getsockname,   ANY),
	TRAP(getpeername, WHEN_GATED,     answer_getpeername,   ANY),
	TRAP(setsockopt,  WHEN_GATED,     answer_setsockopt,    IS(1, IPPROTO_IP)),
	TRAP(setsockopt,  WHEN_GATED,     answer_setsockopt,    IS(1, IPPROTO_IPV6)),
	TRAP(setsockopt,  WHEN_GATED,     answer_setsockopt,    IS(2, SO_REUSEPORT)),
	TRAP(getsockopt,  WHEN_GATED,     answer_getsockopt,    IS(1, IPPROTO_IP)),
	TRAP(getsockopt,  WHEN_GATED,     answer_getsockopt,    IS(1, IPPROTO_IPV6)),
	TRAP(getsockopt,  WHEN_GATED,     answer_getsockopt,    IS(2, SO_REUSEPORT)),
	TRAP(getsockopt,  WHEN_GATED,     answer_getsockopt,    IS(2, SO_TYPE)),
	TRAP(getsockopt,  WHEN_GATED,     answer_getsockopt,    IS(2, SO_DOMAIN)),
	TRAP(getsockopt,  WHEN_GATED,     answer_getsockopt,    IS(2, SO_PROTOCOL)),
	TRAP(sendto,      WHEN_GATED,     answer_send,          GIVEN(4)),
	TRAP(recvfrom,    WHEN_GATED,     answer_receive,       GIVEN(4)),
	TRAP(sendmmsg,    WHEN_GATED,     answer_send,          ANY),
	TRAP(recvmmsg,    WHEN_GATED,     answer_receive,       ANY),
	/* A filter cannot see whether these have an address. Busy IPC, such as node's and Chromium's, passes
	 * flags that programs on UDP mostly do not, and so takes no trap a message. */
	TRAP(sendmsg,     WHEN_GATED,     answer_send,          LACKS(2, MSG_NOSIGNAL)),
	TRAP(recvmsg,     WHEN_GATED,     answer_receive,       LACKS(2, ~(uint32_t)(MSG_PEEK | MSG_TRUNC))),

	MODE(fchmod,       CHANGE_MODE,      2, FD),
	MODE(fchmodat,     CHANGE_MODE,      3, AT(1)),
	MODE(fchmodat2,    CHANGE_MODE,      3, AT(1), FLAGS(4)),
	MODE(fchown,       CHANGE_OWNER,     2, FD),
	MODE(fchownat,     CHANGE_OWNER,     3, AT(1), FLAGS(5)),
	MODE(setxattr,     SET_ATTRIBUTE,    2, PATH(1)),
	MODE(lsetxattr,    SET_ATTRIBUTE,    2, LINK(1)),
	MODE(fsetxattr,    SET_ATTRIBUTE,    2, FD),
	MODE(removexattr,  REMOVE_ATTRIBUTE, 2, PATH(1)),
	MODE(lremovexattr, REMOVE_ATTRIBUTE, 2, LINK(1)),
	MODE(fremovexattr, REMOVE_ATTRIBUTE, 2, FD),

	LOCK(mkdirat,  USE_MKDIR,  ANY,                 AT_LINK(1)),
	LOCK(unlinkat, USE_REMOVE, IS(2, AT_REMOVEDIR), AT_LINK(1), FLAGS(3)),
	HINT(mkdirat,  AT_LINK(1)),

	COPY(openat, LACKS(2, BEYOND_READING), AT(1), FLAGS(3)),

	TRACE(openat,    USE_OPEN,     { AT(1), FLAGS(3) }),
	TRACE(openat2,   USE_OPEN_HOW, { AT(1), FLAGS(3) }),
	TRACE(truncate,  USE_TRUNCATE, { PATH(1) }),
	TRACE(execve,    USE_EXEC,     { PATH(1) }),
	TRACE(execveat,  USE_EXEC,     { AT(1), FLAGS(5) }),
	TRACE(mkdirat,   USE_MKDIR,    { AT_LINK(1) }),
	TRACE(mknodat,   USE_CREATE,   { AT_LINK(1) }),
	TRACE(symlinkat, USE_CREATE,   { AT_LINK(2) }),
	TRACE(linkat,    USE_CREATE,   { AT_LINK(3) }),
	TRACE(unlinkat,  USE_REMOVE,   { AT_LINK(1), FLAGS(3) }),
	TRACE(renameat2, USE_RENAME,   { AT_LINK(1) }, { AT_LINK(3) }),
#ifdef SYS_renameat
	TRACE(renameat,  USE_RENAME,   { AT_LINK(1) }, { AT_LINK(3) }),
#endif

#ifdef SYS_open /* Newer architectures have only the calls above. */
	MODE(chmod,  CHANGE_MODE,  2, PATH(1)),
	MODE(chown,  CHANGE_OWNER, 2, PATH(1)),
	MODE(lchown, CHANGE_OWNER, 2, LINK(1)),

	LOCK(mkdir, USE_MKDIR, ANY, LINK(1)),
	LOCK(rmdir, USE_RMDIR, ANY, LINK(1)),
	HINT(mkdir, LINK(1)),

	COPY(open, LACKS(1, BEYOND_READING), PATH(1), FLAGS(2)),

	TRACE(open,    USE_OPEN,   { PATH(1), FLAGS(2) }),
	TRACE(creat,   USE_CREAT,  { PATH(1) }),
	TRACE(mkdir,   USE_MKDIR,  { LINK(1) }),
	TRACE(mknod,   USE_CREATE, { LINK(1) }),
	TRACE(symlink, USE_CREATE, { LINK(2) }),
	TRACE(link,    USE_CREATE, { LINK(2) }),
	TRACE(unlink,  USE_REMOVE, { LINK(1) }),
	TRACE(rmdir,   USE_RMDIR,  { LINK(1) }),
	TRACE(rename,  USE_RENAME, { LINK(1) }, { LINK(2) }),
#endif
};
/* clang-format on */

_Static_assert(COUNT_OF(traps) <= TRAPPED_CALL_COUNT_MAX, "the filter must have room for every trap");

void traps_list(const struct filter_options *options, struct trapped_calls *listed)
{
	listed->count = 0;
	for (size_t i = 0; i < COUNT_OF(traps); i++)
		if (options->holds[traps[i].when])
			listed->items[listed->count++] =
			        (struct trapped_call){ traps[i].number, traps[i].test };
}

static int64_t refuse(struct call *call, const struct refusal *refusal)
{
	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = "syscall",
		.who = call_identity(call),
		.verdict.reason = refusal->reason,
		/* "Not supported" is a cue to do without, which programs take. The record has it all the
		   same. */
		.action = refusal->error == EPERM || refusal->error == EACCES || refusal->error == EBUSY ||
		                          refusal == &foreign_refusal
		                  ? "call"
		                  : NULL,
		.target = refusal->name,
	};

	json_put_string(&fields, "name", refusal->name);
	events_write(call->gate, &decision, &fields);
	return -refusal->error;
}

int64_t trap_answer(struct call *call)
{
	const struct refusal *refusal = syscall_refusal(&call->data, &call->gate->config.filter);

	if (refusal)
		return refuse(call, refusal);
	for (size_t i = 0; i < COUNT_OF(traps); i++)
		if (traps[i].number == call->data.nr && gate_holds(call->gate, traps[i].when))
			return traps[i].answer(call, &traps[i]);
	return -ENOSYS;
}
