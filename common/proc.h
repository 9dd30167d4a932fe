/* What /proc says about a process. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define COMM_SIZE 16

struct process_status {
	char comm[COMM_SIZE];
	pid_t parent;
	/* With the pid, this tells a process from a later one of the same number. */
	int64_t start_ticks;
};

int process_read_status(pid_t pid, struct process_status *status);
/* How many seccomp filters it is under, or -1. */
int process_filter_count(pid_t pid);
