#include <fcntl.h>

#include "checkpoint/workspace/scan.h"
#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "common/units.h"

int limit_from_environment(const char *variable, const char *fallback, uint64_t *limit, struct error *error)
{
	const char *value = getenv(variable);

	*limit = INT64_MAX;
	value = value && *value ? value : fallback;
	if (text_equals(value, "unlimited") || parse_size(value, limit))
		return 0;
	return FAIL(error, EINVAL, "%s: \"%s\" is not a size such as 2G or 500M", variable, value);
}

/* The levels last as long as the process. */
static struct ignore_level *open_levels(const char *path, const char *top)
{
	struct ignore_level *level = must_calloc(1, sizeof(*level));
	AUTO_FREE char *parent = path_parent(path);

	level->name = must_strdup(path_name(path));
	level->fd = open_resolved(path, O_PATH | O_DIRECTORY);
	level->is_top = !path_is_beneath(path, top);
	level->parent = level->is_top ? NULL : open_levels(parent, top);
	return level;
}

int scope_open(struct scope *scope, const struct point *point, struct error *error)
{
	AUTO_FREE char *parent = path_parent(point->roots[ROOT_WORKSPACE]);
	int r = limit_from_environment("AGENTJAIL_CHECKPOINT_FILE_SIZE", "100M", &scope->file_limit, error);

	if (r < 0 ||
	    (r = limit_from_environment("AGENTJAIL_CHECKPOINT_SIZE", "8G", &scope->total_limit, error)) < 0)
		return r;
	for (enum root root = 0; root < ROOT_COUNT; root++) {
		const char *path = point->roots[root];

		r = scope->roots[root] = path ? open_resolved(path, O_PATH | O_DIRECTORY) : -ENOENT;
		if (r == -ELOOP)
			return FAIL(error, ELOOP, "%s now leads through a symlink, which is not followed",
			            path);
		if (r < 0 && r != -ENOENT)
			return FAIL(error, -r, "cannot open %s: %s", path, strerror(-r));
	}
	scope->above = point->repository ? open_levels(parent, point->repository) : NULL;
	return 0;
}
