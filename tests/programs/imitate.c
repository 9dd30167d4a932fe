/* imitate HOST COMMAND...: runs COMMAND under a filter that refuses what a stricter host refuses. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void refuse(scmp_filter_ctx filter, int error, const char *const *names)
{
	for (; *names; names++)
		seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), seccomp_syscall_resolve_name(*names), 0);
}

static void refuse_namespace(scmp_filter_ctx filter, unsigned long flag)
{
	struct scmp_arg_cmp has_flag = SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag);

	seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, has_flag);
	seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 1, has_flag);
}

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	const char *host = argc > 2 ? argv[1] : "";

	/* These hosts let 32-bit programs run. */
	seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
	if (strcmp(host, "docker") == 0) {
		refuse(filter, ENOSYS, (const char *[]){ "clone3", NULL });
		refuse(filter, EPERM,
		       (const char *[]){ "unshare", "setns", "mount", "umount2", "open_tree", "move_mount",
		                         "fsopen", "mount_setattr", "pidfd_getfd", "kcmp", "bpf",
		                         "perf_event_open", "keyctl", "add_key", "io_uring_setup",
		                         "userfaultfd", NULL });
		refuse_namespace(filter, CLONE_NEWUSER);
		refuse_namespace(filter, CLONE_NEWNS);
	} else if (strcmp(host, "ubuntu") == 0) {
		/* AppArmor there lets a user namespace be made, and then denies every capability in it. */
		refuse(filter, EACCES,
		       (const char *[]){ "mount", "open_tree", "move_mount", "fsopen", "mount_setattr",
		                         NULL });
	} else if (strcmp(host, "no-userns") == 0) {
		refuse_namespace(filter, CLONE_NEWUSER);
		refuse_namespace(filter, CLONE_NEWNS);
	} else if (strcmp(host, "no-landlock") == 0) {
		refuse(filter, ENOSYS, (const char *[]){ "landlock_create_ruleset", NULL });
	} else if (strcmp(host, "listener-taken") == 0) {
		/* As WSL does for mirrored networking. Nothing makes this call. */
		seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(vhangup), 0);
	} else {
		fputs("usage: imitate docker|ubuntu|no-userns|no-landlock|listener-taken COMMAND...\n",
		      stderr);
		return 2;
	}
	if (seccomp_load(filter) == 0) {
		/* A listener is only taken while it is open. */
		if (strcmp(host, "listener-taken") == 0 && dup(seccomp_notify_fd(filter)) < 0)
			return 2;
		execvp(argv[2], argv + 2);
	}
	perror("imitate");
	return 2;
}
