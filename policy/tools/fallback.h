/* Some tools try their registries in turn. A private one that gets no login may answer "not found", and the
 * tool then takes whatever a stranger has published under that name. Pure. */
#pragma once

#include "policy/tools/cleaner.h"

/* Of the hosts for which the tool's settings hold a login. */
struct known_logins {
	struct strings withheld, brokered;
};

struct fallback {
	/* The host that the tool would pass over, or NULL if it is a withheld registry's. */
	char *from;
	/* The public registry's hosts, or those of what stands in for it. Empty if there is no fallback. */
	struct strings to;
};

struct fallback fallback_find(enum tool_id tool, const struct setting_list *settings,
                              const struct known_logins *logins);
void fallback_free(struct fallback *fallback);
