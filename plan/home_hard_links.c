/* pnpm and uv install a package by hard links to their stores. A write to such a file in the workspace
 * changes the store, and every other project that has the package. No rule on paths can prevent that. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "plan/plan.h"

/* Nearly all files of an install are linked, or none. */
#define EXAMINED_COUNT_MAX 24
#define MANIFEST_SIZE_MAX ((size_t)4 << 20)

static const struct {
	const char *folder, *tool, *remedy;
	/* Names the store. */
	const char *manifest;
} installs[] = {
	{ "node_modules/.pnpm", "pnpm", "--package-import-method=clone-or-copy",
	  "node_modules/.modules.yaml" },
	{ ".venv/lib", "uv", "UV_LINK_MODE=copy", NULL },
};

/* `budget` bounds the recursion. */
static bool has_linked_file(int parent, const char *name, unsigned *budget)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct stat status;

	if (!folder)
		close_fd(&fd);
	for (struct dirent *entry; folder && *budget > 0 && (entry = readdir(folder));) {
		/* What Python compiles there is never linked. */
		if (entry->d_name[0] == '.' || entry->d_type == DT_LNK ||
		    !strcmp(entry->d_name, "__pycache__"))
			continue;
		--*budget;
		if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (S_ISDIR(status.st_mode) ? has_linked_file(fd, entry->d_name, budget)
		                             : status.st_nlink > 1))
			return true;
	}
	return false;
}

/* Without mounts, the jail's pnpm links to the jail's own store. */
static bool was_installed_in_jail(const struct plan *plan, const char *manifest)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(MANIFEST_SIZE_MAX);
	AUTO_FREE char *path = path_join(plan->workspace, manifest);
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
		(void)read_file_at(AT_FDCWD, path, &text);
	return strstr(buffer_text(&text), plan->home.cache);
}

void home_note_hard_links(struct plan *plan)
{
	for (size_t i = 0; i < COUNT_OF(installs); i++) {
		AUTO_FREE char *path = path_join(plan->workspace, installs[i].folder);
		unsigned budget = EXAMINED_COUNT_MAX;

		if (has_linked_file(AT_FDCWD, path, &budget) && plan_is_writable_outside(plan, path) &&
		    !policy_find_covering(&plan->policy, KEY_PROTECT, path) &&
		    !(installs[i].manifest && was_installed_in_jail(plan, installs[i].manifest)))
			notes_add(&plan->notes, NOTE_WARNING,
			          "%s holds hard links to %s's store, so an edit there reaches your other "
			          "projects; "
			          "remove %.*s and install again with %s",
			          installs[i].folder, installs[i].tool, (int)strcspn(installs[i].folder, "/"),
			          installs[i].folder, installs[i].remedy);
	}
}
