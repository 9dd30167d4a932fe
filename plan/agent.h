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
/* The word of plan->command that holds that value, or NULL. */
char **agent_option_word(const struct plan *plan, const char *short_name, const char *long_name);
/* `before` is a place in plan->command. */
void agent_insert_argument(struct plan *plan, char **before, const char *word);
/* False for a wrapper, and for the subcommands that start no session. */
bool agent_takes_arguments(const struct plan *plan);
/* The last rule with this key in the agent's own profile, or NULL. */
const struct rule *agent_rule(const struct plan *plan, enum key key);

/* The folder that the variable names, or else the one in the home. A new string. */
char *agent_state_folder(const struct plan *plan, const char *variable, const char *in_home);
void agent_warn_of_sandbox(struct plan *plan, const char *remedy);
void codex_add_instructions(struct plan *plan, const char *text);

/* Steps of agent_adapt(). */
int claude_adapt(struct plan *plan, struct error *error);
int codex_adapt(struct plan *plan, struct error *error);
int gemini_adapt(struct plan *plan, struct error *error);
int opencode_adapt(struct plan *plan, struct error *error);
