/* Test data and samples. What they hold is public, so it raises no alert. */
#pragma once

#include "common/table.h"
#include "reader/terms.h"

#define FIXTURE_COUNT_MAX 10000
#define FIXTURE_BYTES_MAX ((size_t)64 << 20)

struct fixtures {
	struct strings paths;
	struct table by_path;
	bool is_cut;
};

void fixtures_add(struct fixtures *fixtures, const char *path);
/* Adds the files of that working tree which git tracks, which are as large as when they were staged, and
 * whose paths speak of tests, examples or documentation. */
void fixtures_add_tracked(struct fixtures *fixtures, const char *root);
bool fixtures_contain(const struct fixtures *fixtures, const char *path);
/* Makes the tokens and keys in them fixtures of the redactor, and its values that they hold public. */
void fixtures_apply(struct fixtures *fixtures, struct redactor *redactor);
void fixtures_free(struct fixtures *fixtures);
