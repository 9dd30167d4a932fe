#include "checkpoint/git/library.h"

#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"

void library_start(void)
{
	static bool is_started;

	if (is_started)
		return;
	is_started = true;
	git_libgit2_init();
	for (int level = GIT_CONFIG_LEVEL_PROGRAMDATA; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
		git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");
	/* Its check of SHA-1 collisions costs more than the parsing. */
	git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 0);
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
