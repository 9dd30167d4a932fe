#include "observer/core/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/proc.h"

static int read_status(struct process *process)
{
	AUTO(buffer_free) struct buffer status = BUFFER_UP_TO(PROC_TEXT_MAX);
	uint64_t parent, uids[3], gids[3], capabilities, no_new_privs;
	int r = read_file_at(process->folder, "status", &status);

	if (r < 0)
		return r;
	if (!proc_numbers(&status, "PPid", 10, &parent, 1) || !proc_numbers(&status, "Uid", 10, uids, 3) ||
	    !proc_numbers(&status, "Gid", 10, gids, 3) ||
	    !proc_numbers(&status, "CapPrm", 16, &capabilities, 1) ||
	    !proc_numbers(&status, "NoNewPrivs", 10, &no_new_privs, 1))
		return -EBADMSG;
	process->parent = (pid_t)parent;
	for (size_t i = 0; i < 3; i++) {
		process->uids[i] = (uid_t)uids[i];
		process->gids[i] = (gid_t)gids[i];
	}
	process->has_capabilities = capabilities != 0;
	process->no_new_privs = no_new_privs != 0;
	return 0;
}

static int read_cgroup(struct process *process)
{
	AUTO_FREE char *path = proc_read_cgroup(process->folder, "cgroup");

	if (!path)
		return -ENODATA;
	/* The kernel cuts a path that is too long, which leaves the name of some other cgroup. */
	if (strlen(path) >= sizeof(process->cgroup) - 1)
		return -ENAMETOOLONG;
	memcpy(process->cgroup, path, strlen(path) + 1);
	return 0;
}

bool pidfd_has_ended(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) != 0;
}

int process_open(struct process *process, pid_t pid)
{
	char path[32];

	*process = NO_PROCESS;
	process->pid = pid;
	process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process->pidfd < 0)
		return negative_errno();
	snprintf(path, sizeof(path), "/proc/%d", pid);
	process->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int r = process->folder < 0 ? negative_errno() : read_status(process);
	if (r == 0)
		r = read_cgroup(process);
	/* If it is still there, its number has meant it all along. */
	return pidfd_has_ended(process->pidfd) ? -ESRCH : r;
}

int process_open_pidfd(struct process *process, int pidfd)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	int64_t pid = proc_read_number(path, "Pid", 10);
	/* The kernel gives -1 for a process that has ended. */
	if (pid < -1)
		return -EBADF;
	int r = pid > 0 && pid <= INT_MAX ? process_open(process, (pid_t)pid) : -ESRCH;
	return r == 0 && pidfd_has_ended(pidfd) ? -ESRCH : r;
}

void process_close(struct process *process)
{
	close_fd(&process->pidfd);
	close_fd(&process->folder);
}

static bool shares_namespace(const struct process *process, const char *ours, const char *theirs)
{
	struct stat our, their;

	return stat(ours, &our) == 0 && fstatat(process->folder, theirs, &their, 0) == 0 &&
	       our.st_dev == their.st_dev && our.st_ino == their.st_ino;
}

bool process_shares_our_pids(const struct process *process)
{
	return shares_namespace(process, "/proc/self/ns/pid", "ns/pid");
}

/* Anyone can have capabilities in a user namespace of their own, so those are no privilege. */
static bool is_privileged(const struct process *process)
{
	return process->has_capabilities && (faccessat(process->folder, "ns/user", F_OK, AT_EACCESS) < 0 ||
	                                     shares_namespace(process, "/proc/self/ns/user", "ns/user"));
}

int process_check_owner(const struct process *process, uid_t uid, gid_t gid, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(process->uids); i++)
		if (process->uids[i] != uid || process->gids[i] != gid)
			return FAIL(error, EPERM,
			            "the process does not have the caller's user and group ids");
	if (!process->no_new_privs)
		return FAIL(error, EPERM, "the process is not confined: it lacks no_new_privs");
	if (is_privileged(process))
		return FAIL(error, EPERM, "the process is not confined: it has capabilities");
	return 0;
}

/* A user can read whatever a process of theirs has mapped, unless it is not dumpable, as after it ran an
 * execute-only file. The kernel shows that by making root the owner of the files in /proc/PID. */
static bool may_read(const struct process *process, const struct stat *file, uid_t reader)
{
	struct stat memory;

	return reader == 0 || file->st_mode & S_IROTH || file->st_uid == reader ||
	       (fstatat(process->folder, "mem", &memory, 0) == 0 && memory.st_uid == reader);
}

int process_open_mapped(const struct process *process, struct mapping_range mapping, uid_t reader)
{
	char name[64];
	struct stat details, again;

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping.start, mapping.end);
	/* By O_PATH first, since opening a device is not harmless. */
	AUTO_CLOSE int file = openat(process->folder, name, O_PATH | O_CLOEXEC);
	if (file < 0 || fstat(file, &details) < 0)
		return negative_errno();
	if (!S_ISREG(details.st_mode))
		return -EINVAL;
	if (!may_read(process, &details, reader))
		return -EACCES;
	/* It may have been dumpable just now only because it had gone on to run something else. */
	if (fstatat(process->folder, name, &again, 0) < 0 || again.st_dev != details.st_dev ||
	    again.st_ino != details.st_ino)
		return -ESTALE;
	int readable = open(path_of_fd(file).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return readable < 0 ? negative_errno() : readable;
}
