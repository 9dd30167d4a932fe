/* What agentjail knows about particular agents, beyond their profiles. */
#pragma once

#include "plan/plan.h"

/* The add-on for this run: --agent's, or the one that goes with the command. A new string, or NULL. */
char *agent_choose(const struct options *options, const struct places *places);

/* Fills plan->command, and fits it and the rules to the agent. Call it before paths are resolved. */
int agent_adapt(struct plan *plan, struct error *error);

/* Notes the settings, variables and MCP servers that it will lack. Call it once the rules are final. */
void agent_note_what_is_missing(struct plan *plan);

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
/* Whether the rule is from the add-on, or from a file of the same name that stands in for it. */
bool agent_owns(const struct plan *plan, const struct rule *rule);
/* The last rule with this key in the agent's own profile, or NULL. */
const struct rule *agent_rule(const struct plan *plan, enum key key);
/* Adds the words of that rule, if there is one. */
void agent_words(const struct plan *plan, enum key key, struct strings *words);
void agent_split_words(const char *text, struct strings *words);

/* The folder that the variable names, or else the one in the home. A new string. */
char *agent_state_folder(const struct plan *plan, const char *variable, const char *in_home);
void codex_add_instructions(struct plan *plan, const char *text);

/* Steps of agent_adapt() and agent_note_what_is_missing(). */
void agent_note_stranger(struct plan *plan);
void agent_note_mcp_servers(struct plan *plan);
int agent_refuse_sandbox(const struct plan *plan, struct error *error);
int claude_adapt(struct plan *plan, struct error *error);
int codex_adapt(struct plan *plan, struct error *error);
int copilot_adapt(struct plan *plan, struct error *error);
int gemini_adapt(struct plan *plan, struct error *error);
int qwen_adapt(struct plan *plan, struct error *error);
int agent_add_providers(struct plan *plan, struct error *error);
