/* What agentjail knows about particular agents, beyond their profiles. */
#pragma once

#include "plan/plan.h"

/* The add-on for this run: --agent's, or the one that goes with the command. NULL for none. */
const char *agent_choose(const struct options *options);

/* Fills plan->command, and fits it and the rules to the agent. Call it before paths are resolved. */
int agent_adapt(struct plan *plan, struct error *error);

/* Notes the agent's settings that are symlinks out of the jail's reach. Call it once the rules are final. */
void agent_note_unreadable_links(struct plan *plan);

/* The agent's own arguments in plan->command. NULL if the command is a wrapper, whose words mean nothing. */
char **agent_arguments(const struct plan *plan);
bool agent_has_flag(const struct plan *plan, const char *flag);
/* The last value of an option given as "-x V", "-xV", "--long V" or "--long=V"; else NULL. */
const char *agent_option(const struct plan *plan, const char *short_name, const char *long_name);

/* Steps of agent_adapt(). */
int claude_adapt(struct plan *plan, struct error *error);
int codex_adapt(struct plan *plan, struct error *error);
int gemini_adapt(struct plan *plan, struct error *error);
int opencode_adapt(struct plan *plan, struct error *error);
