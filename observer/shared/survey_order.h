/* What passes between root and the surveyor: the order, then why file rules cannot be applied (a struct
 * error, with the record's descriptor), and back the result. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/record.h"

#define ENVIRONMENTS_MAX 4096

/* What only root can open. The numbers are descriptors that the surveyor has inherited, or negative. */
struct survey_order {
	/* Memory files for its output. */
	int settings, rows;
	int runtime_file;
	char cgroup[PATH_MAX], run[RUN_ID_SIZE];

	/* Of the first process. `root_path` is where its root lies in its mount namespace. */
	int root, arguments;
	char cwd[PATH_MAX], root_path[PATH_MAX];

	int environments[ENVIRONMENTS_MAX];
	uint32_t environment_count;
	bool has_more_processes;
};

struct survey_result {
	int32_t result;
	/* Under --audit, some rules are not watched. */
	bool is_incomplete;
	struct error error;
};
