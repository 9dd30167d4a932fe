#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/checkpoint_protocol.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/places.h"
#include "common/record.h"
#include "common/text.h"
#include "common/units.h"
#include "report/catalog/catalog.h"
#include "report/commands/commands.h"
#include "report/commands/prune_homes.h"
#include "report/record/store.h"
#include "report/text/line.h"

#define DEFAULT_AGE "30d"
#define DEFAULT_SIZE "2G"
#define DIGITS_2 "[0-9][0-9]"
#define RUN_ID_PATTERN DIGITS_2 DIGITS_2 DIGITS_2 DIGITS_2 "-" DIGITS_2 DIGITS_2 DIGITS_2 "-??????"
/* A run that has a folder and no `start` yet is being set up, for this long at most. */
#define SETUP_US ((int64_t)60 * 1000000)

static const char help[] =
        "Usage: agentjail prune [OPTIONS]\n"
        "Removes old runs and checkpoints, and the jail's home of a workspace that is gone or long unused.\n"
        "Live runs, and folders named with --record, are never removed.\n\n"
        "      --older-than DURATION  by their last event; default $AGENTJAIL_KEEP_FOR, or " DEFAULT_AGE "\n"
        "      --max-size SIZE        of all runs, oldest going first; default $AGENTJAIL_KEEP_SIZE, "
        "or " DEFAULT_SIZE "\n"
        "  -n, --dry-run              only say what would go\n"
        "  -q, --quiet\n\n"
        "Either limit may be \"unlimited\".\n";

static const struct option options[] = {
	{ "older-than", required_argument, NULL, 'O' },
	{ "max-size", required_argument, NULL, 'S' },
	{ "dry-run", no_argument, NULL, 'n' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct pruning {
	const char *age_text;
	const char *size_text;
	bool is_dry_run;
	bool is_quiet;
	uint64_t age_limit;
	uint64_t size_limit;
	uint64_t kept;
	uint64_t kept_bytes;
	/* Once one run has gone for size, all older ones go: a small old one must not outlive it. */
	bool is_full;
	uint64_t removed;
	uint64_t removed_bytes;
};

static int take_option(void *context, int option, const char *value, struct error *error)
{
	struct pruning *pruning = context;

	(void)error;
	if (option == 'O')
		pruning->age_text = value;
	if (option == 'S')
		pruning->size_text = value;
	pruning->is_dry_run |= option == 'n';
	pruning->is_quiet |= option == 'q';
	return 0;
}

static const char *setting(const char *variable, const char *fallback)
{
	const char *value = getenv(variable);

	return value && *value ? value : fallback;
}

static int parse_limits(struct pruning *pruning, struct error *error)
{
	pruning->age_limit = pruning->size_limit = UINT64_MAX;
	if (!text_equals(pruning->age_text, "unlimited") &&
	    !parse_duration(pruning->age_text, &pruning->age_limit))
		return FAIL(error, EINVAL, "\"%s\" is not a duration such as 30d or 12h", pruning->age_text);
	if (!text_equals(pruning->size_text, "unlimited") &&
	    !parse_size(pruning->size_text, &pruning->size_limit))
		return FAIL(error, EINVAL, "\"%s\" is not a size such as 2G or 500M", pruning->size_text);
	return 0;
}

enum standing {
	/* Someone chose this folder, or it cannot be told that nobody did. */
	STANDING_NOT_OURS,
	STANDING_LIVE,
	STANDING_ENDED,
};

static enum standing inspect(const char *folder, int64_t *age)
{
	const char *id = path_name(folder);
	AUTO(run_free) struct run run = { 0 };
	struct error ignored;
	struct stat status;

	if (fnmatch(RUN_ID_PATTERN, id, 0) != 0 || lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) ||
	    run_open(&run, folder, &ignored) < 0 || fstat(run.reader.fd, &status) < 0 ||
	    run_read(&run, 1, &ignored) < 0)
		return STANDING_NOT_OURS;
	/* agentjail names a folder after its run. A name given with --record cannot match the random id. */
	if (run.start && !text_equals(run.id, id))
		return STANDING_NOT_OURS;
	*age = time_now_us() - ((int64_t)status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000);
	if (store_has_supervisor(id) || run_has_supervisor(&run) || (!run.start && *age < SETUP_US))
		return STANDING_LIVE;
	return STANDING_ENDED;
}

static int prune_run(struct pruning *pruning, const char *folder, struct error *error)
{
	int64_t age = 0;
	enum standing standing = inspect(folder, &age);

	if (standing == STANDING_NOT_OURS)
		return 0;
	uint64_t bytes = disk_use(folder);
	bool is_old = age > 0 && (uint64_t)age > pruning->age_limit;
	/* The latest run stays whatever its size: it is the one that someone is about to look at. */
	pruning->is_full |= !is_old && pruning->kept > 0 && pruning->kept_bytes + bytes > pruning->size_limit;
	if (standing == STANDING_LIVE || (!is_old && !pruning->is_full)) {
		pruning->kept++;
		pruning->kept_bytes += bytes;
		return 0;
	}
	int r = pruning->is_dry_run ? 0 : remove_tree_at(AT_FDCWD, folder);
	if (r < 0)
		return FAIL(error, -r, "cannot remove %s: %s", folder, strerror(-r));
	if (pruning->is_dry_run && !pruning->is_quiet) {
		AUTO(buffer_free) struct buffer id = NEW_LINE;

		text_append_visible(&id, path_name(folder), strlen(path_name(folder)));
		printf("%s  %s\n", id.data, size_figure(bytes).text);
	}
	pruning->removed++;
	pruning->removed_bytes += bytes;
	return 0;
}

/* The program that keeps them is optional. It takes this one's place, so it comes last. */
static int prune_checkpoints(const struct pruning *pruning, struct error *error)
{
	AUTO_FREE char *program = places_find_program(CHECKPOINT_PROGRAM, "checkpoint");
	const char *argv[6] = { CHECKPOINT_PROGRAM, "prune", pruning->age_text };
	size_t count = 3;

	if (!program || fflush(stdout) != 0)
		return 0;
	if (pruning->is_dry_run)
		argv[count++] = "--dry-run";
	if (pruning->is_quiet)
		argv[count++] = "--quiet";
	execv(program, (char *const *)argv);
	return FAIL_ERRNO(error, "cannot run %s", program);
}

int command_prune(int argc, char **argv, struct error *error)
{
	static const struct syntax syntax = { help, ":hnq", options, take_option };
	struct pruning pruning = { .age_text = setting("AGENTJAIL_KEEP_FOR", DEFAULT_AGE),
		                   .size_text = setting("AGENTJAIL_KEEP_SIZE", DEFAULT_SIZE) };
	AUTO(strings_free) struct strings folders = { 0 };
	int r = parse_options(argc, argv, &syntax, &pruning, error);

	if (r >= 0 && optind < argc)
		r = FAIL(error, EINVAL, "prune takes no run: to remove one, remove its folder");
	if (r < 0 || (r = parse_limits(&pruning, error)) < 0 || (r = store_list_runs(&folders, error)) < 0)
		return r;
	/* One run that cannot be removed must not keep the others on the disk. */
	for (size_t i = folders.count; i-- > 0;)
		r = prune_run(&pruning, folders.items[i], error) ?: r;
	if (pruning.removed && !pruning.is_dry_run)
		catalog_forget_removed();
	if (!pruning.is_quiet)
		printf("%s %s run%s (%s), leaving %s (%s)\n", pruning.is_dry_run ? "Would remove" : "Removed",
		       count_figure(pruning.removed).text, plural(pruning.removed),
		       size_figure(pruning.removed_bytes).text, count_figure(pruning.kept).text,
		       size_figure(pruning.kept_bytes).text);
	r = prune_homes(pruning.age_limit, pruning.is_dry_run, pruning.is_quiet, error) ?: r;
	return r < 0 ? r : prune_checkpoints(&pruning, error);
}
