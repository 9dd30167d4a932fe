#include "launcher/gate/call.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/gate/caller.h"

/* The kernel's own "a signal came": it turns into EINTR or a restart, as the handler asks. */
#define RESTART_AFTER_SIGNAL (-512)
/* Mappings begin and end on multiples of this, whatever the page size. */
#define PAGE_MIN 4096
#define PROC_FILE_MAX ((size_t)1 << 20)
#define SIGNAL_BIT(signal) (1U << ((signal)-1))
/* A process's signal goes to its main thread, but for those of children, of profiling and of real time. */
#define SIGNALS_FOR_LEADER (INT32_MAX & ~(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM)))

static int control(const struct call *call, unsigned long request, const void *argument)
{
	int r = (int)TEMP_FAILURE_RETRY(ioctl(call->gate->notifications.fd, request, argument));

	return r < 0 ? negative_errno() : r;
}

bool call_is_waiting(const struct call *call)
{
	return control(call, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

void call_answer(const struct call *call, int64_t result)
{
	struct seccomp_notif_resp response = { .id = call->id };

	if (result == CALL_TAKEN)
		return;
	if (result == CALL_CONTINUE)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else if (result < 0)
		response.error = (int32_t)result;
	else
		response.val = result;
	/* It fails only if the caller has died. */
	(void)control(call, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int call_read(const struct call *call, uint64_t address, void *bytes, size_t length)
{
	struct iovec here = { bytes, length }, there = { (void *)address, length };
	ssize_t got = process_vm_readv(call->thread, &here, 1, &there, 1, 0);

	if (got < 0)
		return negative_errno();
	if ((size_t)got < length)
		return -EFAULT;
	return call_is_waiting(call) ? 0 : -ESRCH;
}

int call_read_string(const struct call *call, uint64_t address, char *text, size_t size)
{
	for (size_t used = 0; used < size;) {
		size_t to_page_end = PAGE_MIN - (address + used) % PAGE_MIN;
		size_t length = to_page_end < size - used ? to_page_end : size - used;
		int r = call_read(call, address + used, text + used, length);

		if (r < 0 || memchr(text + used, '\0', length))
			return r;
		used += length;
	}
	return -ENAMETOOLONG;
}

/* Through a descriptor, which stays with this process. A thread's id could pass to one outside the jail
 * between the check and the write. */
int call_write(const struct call *call, uint64_t address, const void *bytes, size_t length)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", call->thread);
	AUTO_CLOSE int memory = open(path, O_WRONLY | O_CLOEXEC);
	if (memory < 0)
		return negative_errno();
	if (!call_is_waiting(call))
		return -ESRCH;
	return pwrite(memory, bytes, length, (off_t)address) == (ssize_t)length ? 0 : -EFAULT;
}

static int add_fd(const struct call *call, int fd, uint32_t flags, int number, bool close_on_exec)
{
	struct seccomp_notif_addfd addition = {
		.id = call->id,
		.flags = flags,
		.srcfd = (uint32_t)fd,
		.newfd = (uint32_t)number,
		.newfd_flags = close_on_exec ? O_CLOEXEC : 0,
	};

	return control(call, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
}

int call_answer_with_fd(const struct call *call, int fd, bool close_on_exec)
{
	return add_fd(call, fd, SECCOMP_ADDFD_FLAG_SEND, 0, close_on_exec);
}

int call_add_fd(const struct call *call, int fd, bool close_on_exec)
{
	return add_fd(call, fd, 0, 0, close_on_exec);
}

int call_replace_fd(const struct call *call, int fd, int number, bool close_on_exec)
{
	return add_fd(call, fd, SECCOMP_ADDFD_FLAG_SETFD, number, close_on_exec);
}

struct proc_path proc_path_of(pid_t thread, const char *folder, int number)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s/%d", thread, folder, number);
	return path;
}

uint64_t socket_inode_of(pid_t thread, int fd)
{
	struct stat status;

	if (stat(proc_path_of(thread, "fd", fd).text, &status) < 0 || !S_ISSOCK(status.st_mode))
		return 0;
	return status.st_ino;
}

/* A process's name is the first line of its status, with newlines escaped, so it cannot forge a field. */
static const char *find_field(const char *text, const char *name)
{
	char label[32];
	int length = snprintf(label, sizeof(label), "\n%s:", name);
	const char *found = strstr(text, label);

	return found ? found + length : NULL;
}

int64_t proc_field(const char *path, const char *name, int base)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_FILE_MAX);
	int r = read_file_at(AT_FDCWD, path, &text);
	const char *value = find_field(buffer_text(&text), name);

	return r < 0 ? r : value ? strtoll(value, NULL, base) : -ENODATA;
}

static uint64_t signal_set(const char *status, const char *name)
{
	const char *value = find_field(status, name);

	return value ? strtoull(value, NULL, 16) : 0;
}

static void read_status(pid_t thread, struct buffer *text)
{
	AUTO_FREE char *path = must_format("/proc/%d/status", thread);

	(void)read_file_at(AT_FDCWD, path, text);
}

static bool field_starts_with(const char *status, const char *name, const char *start)
{
	const char *value = find_field(status, name);

	return value && text_after(value, start);
}

/* A process does not count as stopped until each of its threads has. */
static bool is_stopping(pid_t process)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_FILE_MAX);

	read_status(process, &text);
	return field_starts_with(buffer_text(&text), "State", "\tT");
}

/* Once the gate has a call, only a fatal signal wakes the caller. So that Ctrl-C, Ctrl-Z and alarms still
 * end a long wait, the gate looks for a signal that the kernel has certainly given to this thread. For any
 * other thread, RESTART_AFTER_SIGNAL would come out as errno 512. */
static bool has_signal(const struct call *call)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_FILE_MAX);
	bool leads = call->identity->pid == call->thread;

	read_status(call->thread, &text);
	const char *status = buffer_text(&text);
	uint64_t pending = signal_set(status, "SigPnd");
	if (leads)
		pending |= signal_set(status, "ShdPnd") &
		           (field_starts_with(status, "Threads", "\t1\n") ? UINT64_MAX : SIGNALS_FOR_LEADER);
	return (pending & ~signal_set(status, "SigBlk")) != 0 || (!leads && is_stopping(call->identity->pid));
}

static void finish(struct parked *parked, int64_t result)
{
	if (parked->watch.fd >= 0)
		loop_remove(parked->call.gate->config.loop, &parked->watch);
	LIST_REMOVE(parked, link);

	struct call call = parked->call;
	parked->release(parked);
	call_answer(&call, result);
	identity_drop(&call.identity);
}

void parked_retry(struct parked *parked)
{
	int64_t result = call_is_waiting(&parked->call) ? parked->retry(parked) : -ESRCH;

	if (result != CALL_TAKEN)
		finish(parked, result);
}

static void on_ready(struct watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	parked_retry(watch->context);
}

int64_t call_park(struct call *call, struct parked *parked)
{
	identity_keep(call_identity(call));
	parked->call = *call;
	parked->watch = (struct watch){ .fd = -1, .handler = on_ready, .context = parked };
	LIST_INSERT_HEAD(&call->gate->parked, parked, link);
	gate_start_ticking(call->gate);
	return CALL_TAKEN;
}

void parked_watch(struct parked *parked, int fd, uint32_t epoll_events)
{
	if (parked->watch.fd >= 0)
		return;
	parked->watch.fd = fd;
	/* Failing that, the ticks still retry. */
	if (loop_add(parked->call.gate->config.loop, &parked->watch, epoll_events | EPOLLET) < 0)
		parked->watch.fd = -1;
}

bool parked_tick(struct gate *gate)
{
	for (struct parked *next, *parked = LIST_FIRST(&gate->parked); parked; parked = next) {
		int64_t result = call_is_waiting(&parked->call) ? parked->retry(parked) : -ESRCH;

		next = LIST_NEXT(parked, link);
		if (result == CALL_TAKEN && has_signal(&parked->call))
			result = RESTART_AFTER_SIGNAL;
		if (result != CALL_TAKEN)
			finish(parked, result);
	}
	return !LIST_EMPTY(&gate->parked);
}

void parked_close(struct gate *gate)
{
	while (!LIST_EMPTY(&gate->parked))
		finish(LIST_FIRST(&gate->parked), -ENOSYS);
}
