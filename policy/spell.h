/* For rules that agentjail writes into a profile, or shows for approval. */
#pragma once

#include "policy/policy.h"

/* The value as a profile spells it: a new string, or NULL if it cannot be spelled. */
char *rule_spell(const struct rule *rule, const char *workspace, const char *home);
/* What a person should know before granting the rule, as in "is a credential"; or NULL. */
const char *rule_danger(const struct rule *rule, const char *home);
