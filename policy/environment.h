/* Which variables enter the jail, and which of them are secret. */
#pragma once

#include "policy/policy.h"

/* Adds to `inside` the NAME=VALUE strings of `outside` that a rule passes, then those that rules set.
 * A pattern such as FOO_* never passes a secret: that takes its exact name. */
void environment_build(const struct policy *policy, char *const *outside, struct strings *inside);
const char *environment_get(char *const *variables, const char *name);
void environment_set(struct strings *environment, const char *name, const char *value);
/* Teaches the redactor the secrets among these variables. */
void environment_collect_secrets(const struct policy *policy, char *const *variables,
                                 struct redactor *redactor);

/* NAME=VALUE with a mark for the value if the variable is secret, however short it is. A new string. */
char *assignment_shown(const struct policy *policy, const char *assignment);
char *rule_shown_value(const struct policy *policy, const struct rule *rule);
