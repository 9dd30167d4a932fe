/* The rules that join a run without being named: the user's saved ones, the project's file once it is
 * trusted, and the machine's floor. */
#pragma once

#include "plan/plan.h"
#include "policy/merge.h"

#define PROJECT_FILE ".agentjail.ini"
#define FLOOR_FILE "/etc/agentjail/floor.ini"

int plan_merge_saved(struct plan *plan, const struct profile_source *source, struct error *error);
int plan_merge_project(struct plan *plan, const struct profile_source *source, struct error *error);
/* Comes last, and also applies the `label` and `observe` rules to plan->options. */
int plan_merge_floor(struct plan *plan, const struct profile_source *source, struct error *error);

/* Merges `text` as the project file of `folder`, unless it holds what no project file may. */
int project_merge_text(struct policy *policy, const char *folder, const struct buffer *text,
                       const struct profile_source *source, struct error *error);
/* The repository's top, if that is another folder than the workspace; else NULL. Its project file counts too.
 */
const char *project_outer_folder(const struct plan *plan);
