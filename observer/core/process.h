/* What the kernel says of a process that a client or a worker has named. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "observer/shared/requests.h"

struct process {
	pid_t pid;
	int pidfd;
	/* /proc/PID. It stays with this process, even if another gets its number. */
	int folder;
	pid_t parent;
	/* Real, effective and saved. */
	uid_t uids[3];
	gid_t gids[3];
	bool no_new_privs;
	bool has_capabilities;
	/* As in /proc/PID/cgroup. */
	char cgroup[PATH_MAX];
};

#define NO_PROCESS ((struct process){ .pidfd = -1, .folder = -1 })

/* Both give -ESRCH for a process that has ended. */
int process_open(struct process *process, pid_t pid);
int process_open_pidfd(struct process *process, int pidfd);
void process_close(struct process *process);
bool pidfd_has_ended(int pidfd);

/* The test that bpf/run.h makes of every task: these ids, no privilege, and no way to gain any. */
int process_check_owner(const struct process *process, uid_t uid, gid_t gid, struct error *error);
bool process_shares_our_pids(const struct process *process);

/* Opens the regular file that is mapped there, for reading. Unless `reader` is root, it refuses a file
 * that this user may run but not read. */
int process_open_mapped(const struct process *process, struct mapping_range mapping, uid_t reader);
