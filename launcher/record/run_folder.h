/* The run folder, and the first and last events in it. */
#pragma once

#include "common/record.h"
#include "common/seal.h"
#include "plan/plan.h"

struct run_folder {
	char id[RUN_ID_SIZE];
	char *path;
	int fd;
	/* By --record, so the user may have made it. */
	bool is_named;
	struct record record;
	int64_t started_us;
	/* Empty until the run is sealed. */
	struct digest digest;
};

#define RUN_FOLDER_NONE                                                                                      \
	{                                                                                                    \
		.fd = -1, .record.fd = -1                                                                    \
	}

/* How a run ended, and what it used. */
struct outcome {
	/* As from waitpid(). */
	int wait_status;
	bool timed_out;
	/* "alert" or "gap" if `stop-on` ended it; else NULL. */
	const char *stopped_on;
	bool is_out_of_tokens;
	/* Summed over what was reaped. getrusage() would add what the caller ran before its exec. */
	int64_t cpu_user_us, cpu_system_us, largest_process;
	/* From the cgroup, before it is removed. The peak is negative where it is not counted. */
	int64_t memory_peak, memory_kills, refused_forks;
};

void run_folder_choose_id(struct run_folder *folder, const struct places *places);
int run_folder_open(struct run_folder *folder, const struct plan *plan, struct error *error);
/* For a run that never started. */
void run_folder_discard(struct run_folder *folder);
/* `cgroup` is its name, or NULL if the run has none. */
int run_folder_record_start(struct run_folder *folder, const struct plan *plan, pid_t command,
                            const char *cgroup, struct error *error);
/* Then seals the folder, so nothing may be written there afterwards. */
void run_folder_record_end(struct run_folder *folder, const struct outcome *outcome, int status);
