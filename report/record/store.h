/* Where runs are kept, and which of them are still going. */
#pragma once

#include "common/store.h"
#include "report/record/run.h"

/* How often a record that is being followed is looked at. */
#define FOLLOW_INTERVAL_US 100000

/* As store_part_path() for this user, or NULL with an error. */
char *store_path(enum store_part part, const char *entry, struct error *error);
bool store_holds_record(const char *folder);
/* The folders in runs/ that hold a record, oldest first. */
int store_list_runs(struct strings *folders, struct error *error);
/* The folders of the runs that are going, wherever they record. */
int store_list_live(struct strings *folders, struct error *error);
/* From a path, an id, or the start or end of an id; NULL means the latest run. */
int store_find_run(const char *name, char **folder, struct error *error);

/* Whether a supervisor holds the control FIFO of that run. */
bool store_has_supervisor(const char *id);
/* Needs only the `start` event to have been read. */
bool run_has_supervisor(const struct run *run);
/* Reads all that is new, and sets is_live. Returns 1 if anything was new. */
int run_catch_up(struct run *run, struct error *error);
/* Finds, opens, reads, links and checks the seal. Call run_free() whether or not it succeeds. */
int run_load(struct run *run, const char *name, struct error *error);
