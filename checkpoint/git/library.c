#include "checkpoint/git/library.h"

#include <git2/sys/odb_backend.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"

#define SECONDS_MAX 10
#define MEMORY_MAX ((rlim_t)2 << 30)

void library_start(void)
{
	static bool is_started;

	if (is_started)
		return;
	is_started = true;
	git_libgit2_init();
	for (int level = GIT_CONFIG_LEVEL_PROGRAMDATA; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
		git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");
}

/* It reads an index only from a path. */
git_index *library_parse_index(const struct buffer *bytes)
{
	AUTO_CLOSE int fd = memfd_create("index", MFD_CLOEXEC);
	git_index *index = NULL;

	library_start();
	if (fd < 0 || write_all(fd, bytes->data, bytes->length) < 0 ||
	    git_index_open(&index, path_of_fd(fd).text) < 0)
		return NULL;
	return index;
}

git_repository *library_open_objects(const char *folder, git_odb **objects)
{
	git_repository *repository = NULL;
	git_odb_backend *loose, *packed;

	if (git_odb_new(objects) < 0)
		return NULL;
	if (git_odb_backend_loose(&loose, folder, -1, 0, 0, 0) == 0)
		git_odb_add_backend(*objects, loose, 1);
	if (git_odb_backend_pack(&packed, folder) == 0)
		git_odb_add_backend(*objects, packed, 2);
	git_repository_wrap_odb(&repository, *objects);
	return repository;
}

void library_limit_process(void)
{
	alarm(SECONDS_MAX);
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MEMORY_MAX, MEMORY_MAX });
}
