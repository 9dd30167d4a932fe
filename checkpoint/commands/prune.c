/* `agentjail prune` runs this, with the age that it uses for runs. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "checkpoint/commands/commands.h"
#include "checkpoint/commands/confine.h"
#include "checkpoint/store/collect.h"
#include "common/cleanup.h"
#include "common/path.h"
#include "common/record.h"
#include "common/store.h"
#include "common/text.h"
#include "common/units.h"

#define POINT_COUNT_MAX 100

struct pruning {
	bool is_dry_run, is_quiet;
	uint64_t age_limit, size_limit;
	uint64_t kept, kept_bytes, removed;
};

/* Newest first. Returns how many of the oldest must go. The latest stays whatever its size. */
static ssize_t count_surplus(const struct pruning *pruning, struct store *store, const struct points *points)
{
	AUTO(collector_free) struct collector collector = { 0 };

	collector_begin(&collector, store);
	for (size_t i = points->count; i-- > 0;) {
		int64_t age = time_now_us() - points->items[i].time_us;
		size_t newer = points->count - 1 - i;
		int r = collector_mark(&collector, &points->items[i]);

		if (r < 0)
			return r;
		if ((age > 0 && (uint64_t)age > pruning->age_limit) || newer >= POINT_COUNT_MAX ||
		    (newer > 0 && collector.bytes > pruning->size_limit))
			return (ssize_t)i + 1;
	}
	return 0;
}

/* The cache must name no object that is about to go. */
static void drop_stale_cache(struct store *store, const struct points *points, size_t surplus)
{
	struct hash cache;

	for (size_t i = surplus; i < points->count && store_read_cache(store, &cache); i++)
		if (hash_equals(&cache, &points->items[i].before) ||
		    (points->items[i].has_after && hash_equals(&cache, &points->items[i].after)))
			return;
	store_drop_cache(store);
}

static int prune_points(struct pruning *pruning, struct store *store)
{
	AUTO(collector_free) struct collector collector = { 0 };
	AUTO(points_free) struct points points = { 0 };
	int r = points_read(store, &points);
	ssize_t surplus = r < 0 && r != -EBADMSG ? r : count_surplus(pruning, store, &points);

	if (surplus < 0)
		return (int)surplus;
	r = 0;
	collector_begin(&collector, store);
	if (!pruning->is_dry_run)
		drop_stale_cache(store, &points, (size_t)surplus);
	for (size_t i = 0; r >= 0 && i < points.count; i++) {
		bool stays = i >= (size_t)surplus || store_is_claimed(store, points.items[i].id);

		pruning->kept += stays;
		pruning->removed += !stays;
		if (stays)
			r = collector_mark(&collector, &points.items[i]);
		else if (!pruning->is_dry_run)
			r = point_remove(store, points.items[i].id);
	}
	pruning->kept_bytes += collector.bytes;
	return r < 0 || pruning->is_dry_run ? r : collector_sweep(&collector);
}

static int prune_store(struct pruning *pruning, const char *path, struct error *error)
{
	AUTO(store_close) struct store store = STORE_CLOSED;
	int r = store_open(&store, path, false, error);

	if (r < 0 || (r = store_lock(&store, error)) < 0)
		return r;
	r = prune_points(pruning, &store);
	return r < 0 ? FAIL(error, -r, "cannot prune %s: %s", path, strerror(-r)) : 0;
}

static int parse_arguments(struct pruning *pruning, char *const *argv, struct error *error)
{
	if (!argv[1] || (!text_equals(argv[1], "unlimited") && !parse_duration(argv[1], &pruning->age_limit)))
		return FAIL(error, EINVAL, "usage: agentjail-checkpoint prune AGE [--dry-run] [--quiet]");
	for (char *const *next = argv + 2; *next; next++) {
		if (text_equals(*next, "--dry-run"))
			pruning->is_dry_run = true;
		else if (text_equals(*next, "--quiet"))
			pruning->is_quiet = true;
		else
			return FAIL(error, EINVAL, "prune has no option %s", *next);
	}
	return limit_from_environment("AGENTJAIL_CHECKPOINT_KEEP_SIZE", "10G", &pruning->size_limit, error);
}

int command_prune(char *const *argv, const struct places *places, struct error *error)
{
	AUTO_FREE char *folder = store_part_path(places, STORE_CHECKPOINTS, NULL);
	AUTO(strings_free) struct strings stores = { 0 };
	struct pruning pruning = { .age_limit = UINT64_MAX };
	int r = parse_arguments(&pruning, argv, error);

	store_list(places, &stores);
	if (r < 0 || stores.count == 0 || (r = confine(folder, NULL, false, error)) < 0)
		return r;
	for (size_t i = 0; i < stores.count; i++)
		r = prune_store(&pruning, stores.items[i], error) ?: r;
	if (!pruning.is_quiet)
		printf("%s %" PRIu64 " checkpoint%s, leaving %" PRIu64 " (%.1f MiB)\n",
		       pruning.is_dry_run ? "Would remove" : "Removed", pruning.removed,
		       pruning.removed == 1 ? "" : "s", pruning.kept, (double)pruning.kept_bytes / (1 << 20));
	return r;
}
