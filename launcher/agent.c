#include "launcher/agent.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"

static const char *const agents[] = { "claude", "codex", "gemini", "opencode" };

const char *agent_choose(const struct options *options)
{
	if (options->agent)
		return text_equals(options->agent, "none") ? NULL : options->agent;
	for (size_t i = 0; options->command && i < COUNT_OF(agents); i++)
		if (text_equals(path_name(options->command[0]), agents[i]))
			return agents[i];
	return NULL;
}
