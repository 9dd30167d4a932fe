/* What a run makes outside its record, and how that is removed even if both its supervisor and its janitor
 * are killed.
 *
 * The supervisor lists it in a file in the control folder, and holds a lock on that file. A list that nobody
 * has locked is a dead run's. It has the machine's name, the cgroup's folder and the paths below, each ended
 * by a NUL. */
#pragma once

#include "common/places.h"

/* Besides the cgroup. Each may be NULL, or name something that does not exist. */
struct remains {
	const char *temporary_folder;
	const char *broker_folder;
	const char *view_file;
};

void remains_remove(const struct remains *remains);
/* Lists them beside the run's FIFO. The lock lasts as long as the process. */
int remains_list(const struct remains *remains, const char *cgroup_folder, const char *fifo,
                 struct error *error);
/* Ends the processes of this machine's dead runs, and removes their remains and control files. */
void remains_sweep(const struct places *places);
