#include "common/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/path.h"
#include "common/text.h"

static const char *const part_names[] = {
	[STORE_RUNS] = "runs",       [STORE_LIVE] = "live",      [STORE_REPOSITORIES] = "repositories",
	[STORE_WRITTEN] = "written", [STORE_SAVED] = "saved",    [STORE_TRUSTED] = "trusted",
	[STORE_HOMES] = "homes",     [STORE_INDEX] = "index.db", [STORE_CHECKPOINTS] = "checkpoints",
	[STORE_PRUNED] = "pruned",
};

char *store_part_path(const struct places *places, enum store_part part, const char *entry)
{
	return must_format("%s/%s%s%s", places->state, part_names[part], entry ? "/" : "",
	                   entry ? entry : "");
}

struct workspace_key store_workspace_key(const char *workspace)
{
	struct workspace_key key;

	snprintf(key.text, sizeof(key.text), "%016" PRIx64, text_hash(workspace, strlen(workspace)));
	return key;
}

char *store_mark_path(const struct places *places, enum store_part part, const char *folder)
{
	return store_part_path(places, part, store_workspace_key(folder).text);
}

void store_mark(const struct places *places, enum store_part part, const char *folder)
{
	AUTO_FREE char *mark = store_mark_path(places, part, folder), *marks = path_parent(mark);

	if (mknod(mark, S_IFREG | 0600, 0) < 0 && errno == ENOENT && make_directories(marks, 0700) == 0)
		(void)mknod(mark, S_IFREG | 0600, 0);
}

char *store_view_folder(const struct places *places, const char *workspace)
{
	return must_format("%s/agentjail/live/%s", places->cache_home, store_workspace_key(workspace).text);
}

int store_remove_home(const char *store, const char *cache)
{
	AUTO_FREE char *copies = must_format("%s" CACHE_COPIES_ENDING, cache);

	return remove_tree_at(AT_FDCWD, cache) ?: remove_tree_at(AT_FDCWD, copies) ?: remove_tree_at(AT_FDCWD, store);
}
