/* The two ways to place probes, between which uprobe.c chooses by what the kernel has. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "bpf/tls_hooks.h"
#include "observer/shared/requests.h"

struct probe_job {
	/* By enum tls_program. */
	const int *programs;
	pid_t pid;
	int file;
	struct stat status;
	const struct probe_point *points;
	size_t count;
};

/* Closing these removes the probes. After a failure they hold the ones placed so far. */
struct probe_handles {
	int fds[PROBE_POINTS_MAX];
	size_t count;
};

/* BPF_TRACE_UPROBE_MULTI, which the headers of older systems lack. */
#define ATTACH_UPROBE_MULTI 48

bool uprobe_multi_works(void);
int uprobe_multi_attach(const struct probe_job *job, struct probe_handles *handles);

/* A file's probes as tracefs knows them. Any number of processes can use them. */
struct probe_definitions;

/* Also removes what an observer that crashed has left. */
int uprobe_tracefs_open(void);
/* Probes job->pid as well. On failure too, *definitions is the caller's to remove. */
int uprobe_tracefs_define(const struct probe_job *job, struct probe_definitions **definitions);
bool uprobe_tracefs_fits(const struct probe_definitions *definitions, const struct probe_job *job);
int uprobe_tracefs_attach(const struct probe_definitions *definitions, pid_t pid,
                          struct probe_handles *handles);
/* Slow: the kernel waits for a grace period at each probe. */
void uprobe_tracefs_remove(struct probe_definitions *definitions);
