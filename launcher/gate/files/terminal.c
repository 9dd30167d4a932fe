/* TIOCGPTPEER, by which openpty() gets the terminal side of a new pty. Without private mounts Landlock
 * keeps /dev/pts closed, for the sake of the user's other terminals, so the gate opens this one. */
#include <fcntl.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "common/proc.h"
#include "launcher/gate/files/handlers.h"

/* The pty whose master the caller holds, or -errno. Only a master has this field. */
static int64_t pty_number(const struct call *call)
{
	struct stat held, master;
	int fd = call_int(call, 0);

	if (stat(proc_path_of(call->thread, "fd", fd).text, &held) < 0 || stat("/dev/ptmx", &master) < 0)
		return -EBADF;
	if (held.st_dev != master.st_dev || held.st_ino != master.st_ino)
		return -ENOTTY;
	return proc_read_number(proc_path_of(call->thread, "fdinfo", fd).text, "tty-index", 10);
}

int64_t answer_open_terminal(struct call *call)
{
	int flags = call_int(call, 2);
	int64_t number = pty_number(call);
	char path[32];

	if (number < 0)
		return CALL_CONTINUE;
	snprintf(path, sizeof(path), "/dev/pts/%d", (int)number);
	AUTO_CLOSE int fd = open(path, (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	/* The number might have passed to another of the user's terminals before the open. Now that this
	 * side is open it cannot pass again, so a second look settles it. */
	if (pty_number(call) != number)
		return -EIO;

	int r = call_answer_with_fd(call, fd, flags & O_CLOEXEC);
	return r < 0 ? r : CALL_TAKEN;
}
