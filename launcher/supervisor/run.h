/* One run, from its plan to its last event. */
#pragma once

#include <signal.h>

#include "common/loop.h"
#include "common/record.h"
#include "launcher/summary/refusals.h"
#include "plan/plan.h"

struct witness;

struct run {
	char id[RUN_ID_SIZE];
	struct plan plan;
	struct cgroup cgroup;
	struct loop *loop;
	struct refusals refusals;
	/* May be NULL. */
	const struct witness *witness;
	/* NULL without --observe. */
	struct observation *observation;

	char *folder;
	int folder_fd;
	struct record record;
	/* It exists while the run lives. */
	char *control_fifo;
	bool made_temporary_folder;

	pid_t command;
	bool is_confined;
	pid_t janitor;
	int janitor_pipe;
	/* Keeps the jail's mounts until the janitor is at work, since taking them down is as slow as that. */
	int mount_namespace;
	/* The supervisor's end of a socket pair to the child, until that runs the command. */
	int channel;
	/* The filter's listener, until the gate takes it over. */
	int listener;
	struct gate *gate;
	/* The caller's mask, for the command to get back. */
	sigset_t caller_signals;

	int64_t started_us;
	/* As from waitpid(). */
	int wait_status;
	bool timed_out;
	/* Summed over what was reaped. getrusage() would add what the caller ran before its exec. */
	int64_t cpu_user_us, cpu_system_us, largest_process;
	/* From the cgroup, before it is removed. The peak is negative where it is not counted. */
	int64_t memory_peak, memory_kills, refused_forks;
	/* Set to end the run: SIGTERM now, and SIGKILL if that is not enough. */
	bool must_end;
};

/* Runs the command in its jail, once a process. Returns its exit status, or -errno if it cannot start. */
int run_command(const struct options *options, const struct witness *witness, struct error *error);

/* run_folder.c */
void run_choose_id(struct run *run);
/* The control FIFO and the private TMPDIR, which end with the run. */
void run_name_transient_files(struct run *run);
/* Makes the folders that must exist before the jail does, to be hidden from it. */
int run_folder_prepare(struct run *run, struct error *error);
int run_folder_open(struct run *run, struct error *error);
/* For a run that never started. */
void run_folder_discard(struct run *run);
int run_record_start(struct run *run, struct error *error);
void run_record_end(struct run *run, int status);

/* child.c: the child confines itself while the supervisor gets ready, and runs the command at
 * child_release(). */
int child_start(struct run *run, struct error *error);
/* Returns MOUNTS_UNAVAILABLE, with the child gone, if this host refuses them. */
int child_await_mounts(struct run *run, struct error *error);
/* May be called again. */
int child_await_confined(struct run *run, struct error *error);
void child_release(struct run *run);
void child_abandon(struct run *run);

/* supervisor.c: returns when the command has ended. */
void supervisor_block_signals(struct run *run);
int supervisor_watch(struct run *run);

/* descendants.c: returns when nothing of the jail is left. */
/* As waitpid() for any child, without waiting. It adds to the run's usage. */
pid_t descendants_reap(struct run *run, int *status, int flags);
void descendants_end(struct run *run);

/* janitor.c */
int janitor_start(struct run *run, struct error *error);
/* Has it remove the cgroup and the temporary folder, while the supervisor ends the record. */
void janitor_remove_jail(const struct run *run);
/* Returns when the run's cgroup and temporary folders are gone. */
void janitor_finish(struct run *run);

/* retention.c */
/* The path of agentjail-report as a new string, or NULL. */
char *find_report_program(void);
void retention_apply(const struct plan *plan);
