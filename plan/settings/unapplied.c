/* Files that name a registry, and of which the jail gets no copy. Their tools would pass over them in
 * silence, and ask the public registry for a private name. */
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/hint.h"

struct unapplied_file {
	const char *tool, *name;
};

/* In the home. There is no table of these tools' secret keys. */
static const struct unapplied_file of_other_tools[] = {
	{ "Bun", ".bunfig.toml" },
	{ "RubyGems", ".gemrc" },
	{ "Bundler", ".bundle/config" },
	{ "PDM", ".config/pdm/config.toml" },
};

/* In any folder above the project. A jail whose workspace was that folder could have written them. */
static const struct unapplied_file of_projects[] = {
	{ "Cargo", ".cargo/config.toml" },
	{ "uv", "uv.toml" },
};

static bool names_url(const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);

	(void)read_file_at(AT_FDCWD, path, &text);
	return strstr(buffer_text(&text), "://");
}

static void examine(struct plan *plan, const char *folder, const struct unapplied_file *file, bool must_stop)
{
	AUTO(source_free) struct source source = { 0 };
	AUTO_FREE char *path = path_join(folder, file->name);
	struct job job = { .plan = plan };

	if (!source_find(&source, &job, path) || source.reader ||
	    is_hidden_by_user(plan, source.resolved.path) || (!must_stop && !names_url(source.resolved.path)))
		return;
	AUTO_FREE char *hint = hint_for_path(ACCESS_READ, path, plan->places.home);

	notes_add(&plan->notes, NOTE_INFO, "%s: %s stays closed, so %s%s%s", file->tool, source.name,
	          must_stop ? "it may fail" : "it may turn to the public registry",
	          hint ? "; to allow it, pass " : "", hint ?: "");
	if (must_stop && plan->home.folder && source.resolved.links.count == 0)
		home_substitute(plan, path, WITHHELD_FILE, strlen(WITHHELD_FILE),
		                "stops a tool that needs it");
}

void name_unapplied_files(struct plan *plan)
{
	const char *home = plan->places.home;
	AUTO_FREE char *folder = must_strdup(plan->workspace);

	for (size_t i = 0; i < COUNT_OF(of_other_tools); i++)
		examine(plan, home, &of_other_tools[i], false);
	for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
		*slash = '\0';
		for (size_t i = 0; path_is_beneath(folder, home) && i < COUNT_OF(of_projects); i++)
			examine(plan, folder, &of_projects[i], true);
	}
}
