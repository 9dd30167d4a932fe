/* One trapped call: reading its arguments and answering it. */
#pragma once

#include <linux/seccomp.h>
#include <sys/stat.h>

#include "launcher/gate/core/state.h"

/* A handler returns the call's result, -errno, or one of these. */
enum {
	/* The kernel makes the call, reading the arguments again. They may have changed by then. */
	CALL_CONTINUE = -5000,
	/* It has been answered, or will be. */
	CALL_TAKEN = -5001,
};

struct call {
	struct gate *gate;
	uint64_t id;
	pid_t thread;
	struct seccomp_data data;
	/* See call_identity(). */
	struct identity *identity;
};

/* The kernel ignores the upper half of an `int` argument, so the gate must too. */
static inline int call_int(const struct call *call, unsigned index)
{
	return (int)call->data.args[index];
}

/* While this holds, the thread's id has not passed to another thread. */
bool call_is_waiting(const struct call *call);
void call_answer(const struct call *call, int64_t result);

/* -EFAULT for a bad address; -EPERM if the caller is closed to the gate. */
int call_read(const struct call *call, uint64_t address, void *bytes, size_t length);
/* -ENAMETOOLONG unless the string and its NUL fit. */
int call_read_string(const struct call *call, uint64_t address, char *text, size_t size);
int call_write(const struct call *call, uint64_t address, const void *bytes, size_t length);

/* Answers with a copy of `fd`, and returns its number in the caller. On failure nothing is answered. */
int call_answer_with_fd(const struct call *call, int fd, bool close_on_exec);
/* Like dup() in the caller. The call is still to be answered. */
int call_add_fd(const struct call *call, int fd, bool close_on_exec);
/* Like dup3() in the caller. The call is still to be answered. */
int call_replace_fd(const struct call *call, int fd, int number, bool close_on_exec);

/* "/proc/THREAD/FOLDER/NUMBER". */
struct proc_path {
	char text[48];
};
struct proc_path proc_path_of(pid_t thread, const char *folder, int number);
/* The inode of the socket that a thread has at `fd`; 0 if there is none. */
uint64_t socket_inode_of(pid_t thread, int fd);
