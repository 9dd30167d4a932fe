/* What /proc says about a process. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

#define COMM_SIZE 16
/* The Groups line of a status file can hold 65,536 numbers. */
#define PROC_TEXT_MAX ((size_t)1 << 20)

struct process_status {
	char comm[COMM_SIZE];
	/* A letter, as in proc(5): R for running, T for stopped, Z for a zombie. */
	char state;
	pid_t parent;
	/* With the pid, this tells a process from a later one of the same number. */
	int64_t start_ticks;
	/* Its own, and that of the children it has reaped. */
	int64_t cpu_ticks;
	int64_t resident_pages;
};

/* Appends /proc/PID/NAME. */
int proc_read(pid_t pid, const char *name, struct buffer *text);
int process_read_status(pid_t pid, struct process_status *status);
/* How many seccomp filters it is under, or -1. */
int process_filter_count(pid_t pid);

/* These three are for files of "Name: value" lines, such as `status`. They pass over the first line. */

/* What follows the colon, or NULL. */
const char *proc_value(const struct buffer *text, const char *name);
bool proc_numbers(const struct buffer *text, const char *name, int base, uint64_t *numbers, size_t count);
/* The number, or -errno. */
int64_t proc_read_number(const char *path, const char *name, int base);

/* The cgroup v2 path in a file like /proc/self/cgroup, which the caller frees; or NULL. */
char *proc_read_cgroup(int folder, const char *path);

struct pids {
	pid_t *items;
	size_t count;
};

void pids_add(struct pids *pids, pid_t pid);
/* Adds those in a file like `children` or `cgroup.procs`. */
int pids_read(struct pids *pids, int folder, const char *path);
void pids_free(struct pids *pids);
