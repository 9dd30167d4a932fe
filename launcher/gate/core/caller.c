#include "launcher/gate/core/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/text.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

#define CACHED_THREADS 31
/* The gate is not told when a thread ends, so it forgets one that has been quiet this long. */
#define CACHED_US 1000000
#define ANCESTORS_MAX 64
#define FIELDS_MAX ((size_t)64 << 10)

/* Reading a process from /proc costs as much as all the rest of a connect, so it is done once. The open
 * link to its program dies with its thread, which tells a reused id from the old one. */
struct known_thread {
	pid_t id;
	int exe_link;
	int comm;
	int pidfd;
	/* The kernel is too old for a pidfd of a thread, so it is the main thread's. */
	bool pidfd_is_shared;
	struct identity *identity;
	int64_t used_us;
};

struct callers {
	struct known_thread threads[CACHED_THREADS];
};

static void put_ancestry(struct json_writer *json, pid_t pid)
{
	struct process_status process;
	pid_t supervisor = getpid();

	json_open_array(json, "ancestry");
	for (int i = 0;
	     i < ANCESTORS_MAX && pid > 1 && pid != supervisor && process_read_status(pid, &process) == 0;
	     i++) {
		json_open_object(json, NULL);
		json_put_int(json, "pid", pid);
		json_put_string(json, "comm", process.comm);
		json_close_object(json);
		pid = process.parent;
	}
	json_close_array(json);
}

static struct identity *identify(const struct gate *gate, pid_t pid, const char *exe)
{
	struct identity *identity = must_calloc(1, sizeof(*identity));
	struct json_writer *json = &identity->fields;
	struct process_status process = { .comm = "?" };

	(void)process_read_status(pid, &process);
	*identity = (struct identity){ .references = 1, .pid = pid, .start = (uint64_t)process.start_ticks };
	memcpy(identity->comm, process.comm, COMM_SIZE);
	identity->exe = exe ? must_strdup(exe) : NULL;

	*json = JSON_WRITER_UP_TO(FIELDS_MAX);
	json->redactor = gate->config.record->redactor;
	json_put_int(json, "pid", pid);
	json_put_string(json, "comm", process.comm);
	json_put_int(json, "pid_start", process.start_ticks);
	json_put_string(json, "exe", exe);
	put_ancestry(json, process.parent);
	return identity;
}

struct identity *identity_keep(struct identity *identity)
{
	identity->references++;
	return identity;
}

void identity_drop(struct identity **identity)
{
	struct identity *dropped = take_pointer(identity);

	if (!dropped || --dropped->references > 0)
		return;
	json_writer_free(&dropped->fields);
	free(dropped->exe);
	free(dropped);
}

static void forget(struct known_thread *known)
{
	if (!known->identity)
		return;
	close_fd(&known->exe_link);
	close_fd(&known->comm);
	close_fd(&known->pidfd);
	identity_drop(&known->identity);
}

static bool read_exe(const struct known_thread *known, char exe[PATH_MAX])
{
	ssize_t length = readlinkat(known->exe_link, "", exe, PATH_MAX - 1);

	exe[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

/* False once the process has a new name or a new program, or the thread has ended. */
static bool is_current(const struct known_thread *known)
{
	char comm[COMM_SIZE + 1], exe[PATH_MAX];

	if (!known->identity->exe || !read_exe(known, exe) || !text_equals(exe, known->identity->exe))
		return false;
	ssize_t length = pread(known->comm, comm, sizeof(comm), 0);
	if (length <= 0)
		return false;
	comm[length - 1] = '\0';
	return text_equals(comm, known->identity->comm);
}

static void open_pidfd(struct known_thread *known, pid_t pid)
{
	known->pidfd = (int)syscall(SYS_pidfd_open, known->id, known->id == pid ? 0 : PIDFD_THREAD);
	known->pidfd_is_shared = known->pidfd < 0 && errno == EINVAL;
	if (known->pidfd_is_shared)
		known->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
}

static pid_t process_of(pid_t thread)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", thread);
	int64_t pid = proc_read_number(path, "Tgid", 10);
	return pid > 0 ? (pid_t)pid : thread;
}

static void learn(const struct call *call, struct known_thread *known)
{
	char path[32], exe[PATH_MAX];
	pid_t pid = process_of(call->thread);

	forget(known);
	*known = (struct known_thread){ .id = call->thread, .pidfd = -1 };
	snprintf(path, sizeof(path), "/proc/%d/exe", call->thread);
	known->exe_link = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	known->comm = open(path, O_RDONLY | O_CLOEXEC);
	if (!gate_holds(call->gate, WHEN_NO_GETFD))
		open_pidfd(known, pid);
	known->identity = identify(call->gate, pid, read_exe(known, exe) ? exe : NULL);

	/* If the caller died meanwhile, what was opened may belong to a stranger. */
	if (!call_is_waiting(call)) {
		close_fd(&known->exe_link);
		close_fd(&known->pidfd);
	}
}

static struct known_thread *slot_for(const struct call *call)
{
	struct gate *gate = call->gate;

	if (!gate->callers)
		gate->callers = must_calloc(1, sizeof(*gate->callers));
	return &gate->callers->threads[call->thread % CACHED_THREADS];
}

struct identity *call_identity(struct call *call)
{
	if (call->identity)
		return call->identity;

	struct known_thread *known = slot_for(call);
	if (!known->identity || known->id != call->thread || !is_current(known))
		learn(call, known);
	known->used_us = time_monotonic_us();
	gate_start_ticking(call->gate);
	call->identity = identity_keep(known->identity);
	return call->identity;
}

int call_copy_fd(struct call *call, int fd)
{
	const struct known_thread *known = slot_for(call);
	struct stat status;

	call_identity(call);
	if (known->id != call->thread || known->pidfd < 0)
		return -EPERM;
	AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, known->pidfd, fd, 0);
	if (copy < 0)
		return errno == ESRCH ? -EPERM : negative_errno();
	/* A thread may have a descriptor table of its own. */
	if (known->pidfd_is_shared && fstat(copy, &status) == 0 && S_ISSOCK(status.st_mode) &&
	    status.st_ino != socket_inode_of(call->thread, fd))
		return -EPERM;
	return take_fd(&copy);
}

bool callers_tick(struct gate *gate)
{
	int64_t now = time_monotonic_us();
	bool has_any = false;

	for (size_t i = 0; gate->callers && i < CACHED_THREADS; i++) {
		struct known_thread *known = &gate->callers->threads[i];

		if (now - known->used_us > CACHED_US)
			forget(known);
		has_any |= known->identity != NULL;
	}
	return has_any;
}

void callers_close(struct gate *gate)
{
	for (size_t i = 0; gate->callers && i < CACHED_THREADS; i++)
		forget(&gate->callers->threads[i]);
	free(take_pointer(&gate->callers));
}
