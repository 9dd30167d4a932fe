/* The surveyor: a short-lived process that reads what the workload has written, so that root need not.
 *
 * It runs as the worker's user, and can read any file but write none. It learns the workload's secrets and
 * resolver, merges the profiles, follows their paths inside the workload's root, and writes the `start`
 * event. Root gets back rows for the kernel's tables, and settings that it passes on unread. */
#pragma once

#include "common/places.h"
#include "common/proc.h"
#include "common/redact.h"
#include "observer/shared/attach_options.h"
#include "observer/shared/survey_order.h"
#include "observer/survey/container.h"
#include "observer/survey/tables.h"

struct survey {
	const struct attach_options *options;
	const char *cgroup, *run;
	struct places places;
	struct container container;
	pid_t observer;
	struct process_status observer_status;

	/* Of the first process. `root` is where its root lies in its mount namespace. */
	struct strings argv, environment;
	const char *cwd, *root;
	/* Which of /tmp and its like are not this machine's. */
	struct strings own_folders;

	char *home, *workspace;
	struct policy policy;
	struct redactor redactor;
	struct network_facts facts;
	const char *lsm_missing;
	struct strings notes;
	/* The rules that are not applied, as verdict_describe() gives them. */
	struct strings unwatched;
	bool is_incomplete;
};

/* Takes the arguments of `attach`. */
int survey_main(int argc, char **argv);

/* Before it enters the workload's root. */
int survey_merge_profiles(struct survey *survey, struct error *error);
/* After it has. Fails for a rule that cannot be enforced. */
int survey_settle_rules(struct survey *survey, struct error *error);
bool survey_applies_file_rules(const struct survey *survey);
int survey_record_start(const struct survey *survey, int events, struct error *error);
