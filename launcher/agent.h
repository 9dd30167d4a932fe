/* What agentjail knows about particular agents, beyond their profiles. */
#pragma once

#include "launcher/options.h"

/* The add-on for this run: --agent's, or the one that goes with the command. NULL for none. */
const char *agent_choose(const struct options *options);
