#include "launcher/gate/core/call.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "common/cleanup.h"

/* Mappings begin and end on multiples of this, whatever the page size. */
#define PAGE_MIN 4096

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
