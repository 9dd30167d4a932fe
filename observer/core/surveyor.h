/* Root's side of the surveyor, which observer/survey/survey.h describes. */
#pragma once

#include "observer/core/target.h"

struct survey_terms {
	const struct attach_options *options;
	const struct cgroup *cgroup;
	const char *run;
	uid_t uid;
	gid_t gid;
};

struct surveyor {
	pid_t pid;
	int socket;
	/* Memory files. */
	int settings, rows;
	/* Under --audit, some rules are not watched. */
	bool is_incomplete;
};

#define NO_SURVEYOR ((struct surveyor){ .socket = -1, .settings = -1, .rows = -1 })

/* Before root gives up any capability. */
int surveyor_start(struct surveyor *surveyor, const struct survey_terms *terms, struct error *error);
/* Tells it why file rules cannot be applied, if they cannot, and waits until it has done. */
int surveyor_finish(struct surveyor *surveyor, const struct error *lsm_missing, int events,
                    struct error *error);
void surveyor_close(struct surveyor *surveyor);
