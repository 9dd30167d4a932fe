/* What this host lets a gate do. */
#include <linux/filter.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "launcher/confine/confine.h"
#include "launcher/gate/gate.h"

bool gate_lacks_getfd(void)
{
	AUTO_CLOSE int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	AUTO_CLOSE int copy = self < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, self, self, 0);

	return copy < 0;
}

/* A jail's filter says EBUSY before the kernel can find that there is no program. */
int gate_check_nesting(struct error *error)
{
	long r = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, NULL);

	return r < 0 && errno == EBUSY ? seccomp_explain_listener(EBUSY, error) : 0;
}

int gate_check_reach(pid_t child, struct error *error)
{
	/* The child is a fork, so it has this at the same address. */
	static const char mark = 1;
	char copy = 0;

	if (process_vm_readv(child, &(struct iovec){ &copy, 1 }, 1, &(struct iovec){ (void *)&mark, 1 }, 1,
	                     0) == 1)
		return 0;
	return FAIL(error, ENOTSUP,
	            "cannot start the gate: it may not read the memory of its own jail (%s), as when "
	            "kernel.yama.ptrace_scope is above 1" NO_GATE_ADVICE,
	            strerror(errno));
}

/* Sends the errno of the attempt, then stays until the other end closes. */
static _Noreturn void try_listener(int channel)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	int cause = 0;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
	            &(struct sock_fprog){ 1, &allow }) < 0)
		cause = errno;
	_exit(message_send(channel, &cause, sizeof(cause), NULL, 0) < 0 || read(channel, &cause, 1) < 0);
}

int gate_probe(bool in_user_namespace, struct error *error)
{
	int ends[2], cause = 0;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int channel = ends[0], child_end = ends[1];
	pid_t child = fork();
	if (child < 0)
		return FAIL_ERRNO(error, "cannot fork");
	if (child == 0) {
		close(channel);
		if (in_user_namespace)
			(void)unshare(CLONE_NEWUSER);
		try_listener(child_end);
	}
	close_fd(&child_end);
	if (message_receive(channel, &cause, sizeof(cause), NULL, 0) < 0)
		cause = EPIPE;

	int r = cause ? seccomp_explain_listener(cause, error) : gate_check_reach(child, error);
	close_fd(&channel);
	waitpid(child, NULL, 0);
	return r;
}
