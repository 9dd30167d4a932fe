#include "policy/settings.h"

#include <fnmatch.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

/* Flattening repeats each key on every line beneath it. */
#define FLATTENED_MAX (64 << 20)

/* Each list is of fnmatch(3) patterns for flattened lines, and ends with NULL. */

/* Mostly statistics and caches, with new keys in each release, so here the steering keys are listed.
 * The last pattern is for a key spelled with escapes. */
static const char *const claude_state_steering[] = {
	"*\"mcpServers\".*",
	"*\"mcpContextUris\"[[]*",
	"*\"enabledMcpjsonServers\"[[]*",
	"*\"enableAllProjectMcpServers\" = *",
	"*\"allowedTools\"[[]*",
	"\"env\".*",
	"\"apiKeyHelper\" = *",
	"*\\\\u00[2-7]* = *",
	NULL,
};

/* Those of all agents but Codex. No name here is dangerous in another's file. */
static const char *const json_routine[] = {
	"\"$schema\" = *",
	"\"model\" = *",
	"\"small_model\" = *",
	"\"defaultModel\" = *",
	"\"defaultProvider\" = *",
	"\"defaultThinkingLevel\" = *",
	"\"theme\" = *",
	"\"tui\" = *",
	"\"language\" = *",
	"\"verbose\" = *",
	"\"editorMode\" = *",
	"\"effortLevel\" = *",
	"\"fastMode\" = *",
	"\"alwaysThinkingEnabled\" = *",
	"\"modelSettings\".*",
	"\"feedbackSurveyState\".*",
	"\"skip*PermissionPrompt\" = true",
	"\"model\".\"name\" = *",
	"\"ui\".*",
	"\"general\".\"vimMode\" = *",
	"\"ide\".\"hasSeenNudge\" = *",
	"\"security\".\"auth\".\"selectedType\" = *",
	NULL,
};

static const char *const codex_routine[] = {
	"model = *",
	"model_reasoning_effort = *",
	"personality = *",
	"service_tier = *",
	"notice.*",
	"tui.theme = *",
	"tui.model_availability_nux.*",
	"tui.screen_reader_detection_done = *",
	"projects.*.trust_level = *",
	NULL,
};

static const struct settings_file {
	const char *ending;
	const char *const *patterns;
	bool patterns_are_routine;
} files[] = {
	{ "/.claude.json", claude_state_steering, false },
	{ "/settings.json", json_routine, true },
	{ "/settings.local.json", json_routine, true },
	{ "/opencode.json", json_routine, true },
	{ "/opencode.jsonc", json_routine, true },
	{ "/config.toml", codex_routine, true },
	{ "/remote-settings.json", json_routine, true },
	{ "/tui.json", json_routine, true },
	{ "/tui.jsonc", json_routine, true },
};

static bool is_routine(const struct settings_file *file, const char *line)
{
	for (const char *const *pattern = file->patterns; *pattern; pattern++)
		if (fnmatch(*pattern, line, 0) == 0)
			return file->patterns_are_routine;
	return !file->patterns_are_routine;
}

static bool flatten(const struct settings_file *file, const char *text, size_t length, struct buffer *lines)
{
	if (length == 0 || memchr(text, '\0', length))
		return false;
	if (!text_ends_with(file->ending, ".toml"))
		return settings_flatten_json(text, length, lines);
	settings_flatten_toml(text, length, lines);
	return !lines->overflowed;
}

void settings_essence(const char *path, const char *text, size_t length, struct buffer *out)
{
	AUTO(buffer_free) struct buffer lines = BUFFER_UP_TO(FLATTENED_MAX);
	const struct settings_file *file = NULL;

	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (text_ends_with(path, files[i].ending))
			file = &files[i];
	if (!file || !flatten(file, text, length, &lines)) {
		buffer_append(out, text, length);
		return;
	}
	for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && rest;)
		if (!is_routine(file, line))
			buffer_printf(out, "%s\n", line);
}
