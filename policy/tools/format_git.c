#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/git_config.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/secrets.h"

/* In [includeIf "gitdir:./work/"], the "." would come to mean the copy's folder. */
static char *anchor_condition(const struct cleaner *cleaner, const struct git_setting *setting)
{
	const char *condition = setting->subsection;
	const char *rest = text_after(condition, "gitdir:./") ?: text_after(condition, "gitdir/i:./");

	if (!rest || !cleaner->folder || !git_setting_is(setting, "includeIf.*.path"))
		return must_strdup(condition);
	return must_format("%.*s:%s/%s", (int)strcspn(condition, ":"), condition, cleaner->folder, rest);
}

static void clean_setting(struct cleaner *cleaner, struct git_setting setting)
{
	/* As in [url "https://TOKEN@github.com/"], which should still rewrite. */
	AUTO_FREE char *subsection = setting.subsection ? urls_without_logins(setting.subsection) : NULL;
	AUTO_FREE char *name = must_format("%s.%s", setting.section, setting.key);
	AUTO_FREE char *key =
	        subsection ? must_format("%s.%s.%s", setting.section, subsection, setting.key) : NULL;
	const char *kept =
	        cleaner_judge_named(cleaner, key ? key : name, name, setting.value ? setting.value : "");

	if (!kept)
		return;
	if (subsection && !text_equals(subsection, setting.subsection))
		cleaner->differs = cleaner->settings.items[cleaner->settings.count - 1].has_secret = true;
	setting.subsection = subsection;
	AUTO_FREE char *anchored = subsection ? anchor_condition(cleaner, &setting) : NULL;
	setting.subsection = anchored;
	setting.value = setting.value ? kept : NULL;
	git_setting_write(&setting, &cleaner->copy);
}

bool clean_git(struct cleaner *cleaner, char *text)
{
	AUTO(git_config_free) struct git_config config;

	if (git_config_parse(&config, text, strlen(text)) < 0) {
		cleaner->line = config.bad_line;
		return false;
	}
	for (size_t i = 0; i < config.count && !cleaner->is_over_limit; i++) {
		cleaner->line = config.settings[i].line;
		/* git has no use for a key outside a section, and a bare token would look like one. */
		if (*config.settings[i].section)
			clean_setting(cleaner, config.settings[i]);
		else if (!cleaner->skipped_line)
			cleaner->skipped_line = cleaner->line;
	}
	return true;
}
