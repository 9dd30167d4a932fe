/* The file from which a jail learns its own policy and refusals. The supervisor only appends to it, and the
 * jail can only read it, so asking changes nothing.
 *
 * It is a series of entries. Each is a letter for its kind, then its fields, all ended by NULs. */
#pragma once

#include "plan/plan.h"

/* Makes the file and the notice's files, and returns a descriptor for the calls below. */
int view_create(const struct plan *plan, struct error *error);
/* Both do nothing if `view` is negative. */
void view_add_rule(int view, const struct rule *rule);
void view_add_refusal(int view, const char *description);
void view_remove(const char *file);

/* What a process in the jail reads there. */
struct view_content {
	/* Has the policy, the places and the layers. */
	struct plan plan;
	struct options options;
	struct buffer file;
	struct view_refusal {
		int64_t time_us;
		const char *description;
	} * refusals;
	size_t refusal_count;
};

/* Returns 1, or 0 outside a jail. */
int view_read(struct view_content *content, struct error *error);
void view_content_free(struct view_content *content);
