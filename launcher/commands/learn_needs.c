#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/commands/learn_needs.h"

#define PATH_COUNT_MAX 1000000
#define PEER_COUNT_MAX 10000
/* File times come from a clock that lags by up to a tick. */
#define FILE_CLOCK_LAG_US 10000

static void add_path(struct needs *needs, struct strings *list, const char *path)
{
	if (list->count == PATH_COUNT_MAX)
		needs->is_cut = true;
	else if (list->count == 0 || !text_equals(list->items[list->count - 1], path))
		strings_add(list, path);
}

static void add_peer(struct needs *needs, struct strings *list, const char *peer)
{
	if (list->count == PEER_COUNT_MAX)
		needs->is_cut = true;
	else if (!strings_contain(list, peer))
		strings_add(list, peer);
}

static void see_file(struct needs *needs, const char *operation, const char *path)
{
	bool is_rename = text_equals(operation, "rename");

	if (text_equals(operation, "read"))
		add_path(needs, &needs->read, path);
	else if (text_equals(operation, "exec"))
		add_path(needs, &needs->executed, path);
	else if (text_equals(operation, "create") || (is_rename && access(path, F_OK) < 0))
		add_path(needs, &needs->made, path);
	else if (!is_rename && !text_equals(operation, "remove"))
		add_path(needs, &needs->written, path);
	if (is_rename || text_equals(operation, "remove"))
		add_path(needs, &needs->removed, path);
}

/* A socket that is younger than the run is taken for one of the command's own. */
static bool was_there_before(const struct needs *needs, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 &&
	       (int64_t)status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000 <
	               needs->started_us - FILE_CLOCK_LAG_US;
}

static void see_connect(struct needs *needs, const struct decision *decision)
{
	const char *target = decision->target;

	if (text_equals(decision->action, "udp"))
		needs->used_udp = true;
	else if (decision->audited)
		add_peer(needs, &needs->hosts, target);
	else if (target[0] == '@'
	                 ? decision->hint && !decision->verdict.allowed && !decision->error
	                 : target[0] == '/' && decision->verdict.allowed && was_there_before(needs, target))
		add_peer(needs, &needs->sockets, target);
}

void needs_note_decision(void *context, const struct decision *decision)
{
	struct needs *needs = context;

	if (!decision->target || (!decision->verdict.allowed && !verdict_is_grantable(&decision->verdict)))
		return;
	/* The kernel opens a script's interpreter itself, so no trap sees that. */
	if (decision->who->exe)
		add_path(needs, &needs->executed, decision->who->exe);
	if (text_equals(decision->type, "dns"))
		add_peer(needs, &needs->names, decision->target);
	else if (text_equals(decision->type, "file"))
		see_file(needs, decision->action, decision->target);
	else if (text_equals(decision->type, "connect"))
		see_connect(needs, decision);
}

void needs_free(struct needs *needs)
{
	struct strings *lists[] = { &needs->read,     &needs->written, &needs->made,  &needs->removed,
		                    &needs->executed, &needs->hosts,   &needs->names, &needs->sockets };

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		strings_free(lists[i]);
}
