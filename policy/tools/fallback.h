/* Some tools try their registries in turn. A private one that gets no login may answer "not found", and the
 * tool then takes whatever a stranger has published under that name. Pure. */
#pragma once

#include "policy/tools/cleaner.h"

/* The hosts of the tool's public registry, ended by NULL. */
const char *const *fallback_public_hosts(enum tool_id tool);
/* The host of a private registry from which the tool would go on to the public one, as a new string; or
 * NULL. `locked` are the hosts whose logins the tool lacks in the jail. */
char *fallback_find(enum tool_id tool, const struct setting_list *settings, const struct strings *locked);
