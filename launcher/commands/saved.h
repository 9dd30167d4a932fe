/* Changing a workspace's saved rules. Both say what they did. */
#pragma once

#include "common/places.h"
#include "policy/policy.h"

int saved_add(const struct places *places, const char *workspace, const struct rule *rule,
              struct error *error);
int saved_remove(const struct places *places, const char *workspace, const struct rule *rule,
                 struct error *error);
