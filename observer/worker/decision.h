/* The fields that explain a refusal, whoever made it: Landlock, a mount, or an attached cgroup's programs.
 * The kernel has decided. The policy is asked only for the rule, and for the flag that would allow it. */
#pragma once

#include "bpf/attached_events.h"
#include "policy/verdict.h"

/* `otherwise` is for when the rules allow it, and the kernel had a reason of its own. Frees the hint. */
void decision_put(struct json_writer *event, struct verdict verdict, const char *otherwise, char *hint);

struct refused_path {
	enum file_attempt attempt;
	/* `from` is NULL but for a rename or a link. */
	const char *path, *from;
};

struct path_judge {
	const struct policy *policy;
	const char *home;
	/* The hints are for root, whose shell would take "~" for its own home. */
	bool hints_for_root;
};

/* The verdict on the end that is refused, or on the target if neither is. */
struct verdict decision_judge_path(const struct path_judge *judge, const struct refused_path *refused);
void decision_put_path(struct json_writer *event, const struct path_judge *judge,
                       const struct refused_path *refused, const char *otherwise);
void decision_put_socket(struct json_writer *event, const struct policy *policy, const char *path,
                         const char *otherwise);
