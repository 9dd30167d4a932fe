/* The surveyor: a short-lived process that reads what the workload has written, so that root need not.
 *
 * It runs as the worker's user, and can read any file but write none. It learns the workload's secrets and
 * resolver, merges the profiles, follows their paths inside the workload's root, and writes the `start`
 * event. Root gets back rows for the kernel's tables, and settings that it passes on unread. */
#pragma once

#include "common/places.h"
#include "common/redact.h"
#include "observer/attach/container.h"
#include "observer/attach/tables.h"
#include "observer/attach/target.h"

struct survey_terms {
	const struct attach_options *options;
	const struct cgroup *cgroup;
	uid_t uid;
	gid_t gid;
};

/* Root's view of it. */
struct surveyor {
	pid_t pid;
	int socket;
	/* Memory files. */
	int settings, rows;
	/* Under --audit, some rules are not watched. */
	bool is_incomplete;
};

#define NO_SURVEYOR ((struct surveyor){ .socket = -1, .settings = -1, .rows = -1 })

/* Before anything is loaded, so that it inherits nothing. */
int surveyor_start(struct surveyor *surveyor, const struct survey_terms *terms, struct error *error);
/* Tells it why file rules cannot be applied, if they cannot, and waits until it has done. */
int surveyor_finish(struct surveyor *surveyor, const struct error *lsm_missing, int events,
                    struct error *error);
void surveyor_close(struct surveyor *surveyor);

/* The rest is the surveyor's own. */
struct survey {
	const struct attach_options *options;
	const struct cgroup *cgroup;
	struct places places;
	struct container container;
	pid_t observer;
	uint64_t observer_start;

	/* Of the first process. `root` is where its root lies in its mount namespace. */
	struct strings argv, environment;
	char *cwd, *root;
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

/* Before it enters the workload's root. */
int survey_merge_profiles(struct survey *survey, struct error *error);
/* After it has. Fails for a rule that cannot be enforced. */
int survey_settle_rules(struct survey *survey, struct error *error);
bool survey_applies_file_rules(const struct survey *survey);
int survey_record_start(const struct survey *survey, int events, struct error *error);
