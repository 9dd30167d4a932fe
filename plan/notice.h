/* What a jail can learn of itself: a file with its live policy, and for an agent a standing notice. */
#pragma once

#include "plan/plan.h"

/* Names the file from which `why`, `show` and `hook` answer inside a jail. */
#define VIEW_VARIABLE "AGENTJAIL_VIEW"
/* Added to that file's name, for the folder that holds the notice. */
#define NOTICE_ENDING ".notice"

/* Lets the jail read that file, run agentjail, and pass through the shims. Call it once paths are resolved.
 */
void plan_grant_view(struct plan *plan, const char *run_id);
/* Adds to the command, the environment and plan->notice_files. Call it once the rules are final. */
int plan_add_notice(struct plan *plan, struct error *error);

/* notice_text.c. `agentjail` is the shell word that starts agentjail in the jail. A new string. */
char *notice_text(const struct plan *plan, const char *agentjail);
