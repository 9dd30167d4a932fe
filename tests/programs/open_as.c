/* open_as PID PATH: has another process try to open a file, and prints "ok" or the error's name.
 * The process must be waiting in a system call, and goes on as before. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__
#define SYSCALL_INSTRUCTION_SIZE 2
/* Well below the part of the stack that is in use. */
#define STACK_GAP 1024

static void request(enum __ptrace_request what, pid_t pid, void *data)
{
	if (ptrace(what, pid, NULL, data) < 0)
		err(1, "ptrace request %d", what);
	if (what == PTRACE_INTERRUPT || what == PTRACE_SYSCALL)
		waitpid(pid, NULL, __WALL);
}

int main(int argc, char **argv)
{
	struct user_regs_struct before, call;

	if (argc != 3)
		errx(2, "usage: open_as PID PATH");
	pid_t pid = strtol(argv[1], NULL, 10);
	request(PTRACE_SEIZE, pid, NULL);
	request(PTRACE_INTERRUPT, pid, NULL);
	request(PTRACE_GETREGS, pid, &before);
	if ((long)before.orig_rax < 0)
		errx(1, "the process is not in a system call");

	call = before;
	call.rip -= SYSCALL_INSTRUCTION_SIZE;
	call.orig_rax = -1;
	call.rax = SYS_open;
	call.rdi = before.rsp - STACK_GAP;
	call.rsi = O_RDONLY;
	struct iovec here = { argv[2], strlen(argv[2]) + 1 }, there = { (void *)call.rdi, here.iov_len };
	if (process_vm_writev(pid, &here, 1, &there, 1, 0) < 0)
		err(1, "cannot write the path");
	request(PTRACE_SETREGS, pid, &call);
	request(PTRACE_SYSCALL, pid, NULL);
	request(PTRACE_SYSCALL, pid, NULL);
	request(PTRACE_GETREGS, pid, &call);
	puts((long)call.rax >= 0 ? "ok" : strerrorname_np(-call.rax));

	before.rip -= SYSCALL_INSTRUCTION_SIZE;
	before.rax = before.orig_rax;
	request(PTRACE_SETREGS, pid, &before);
	request(PTRACE_DETACH, pid, NULL);
	return 0;
}
#else
int main(void)
{
	errx(2, "only for x86-64");
}
#endif
