/* The lock folders of a `mkdir` rule. Landlock cannot grant these: its rights to make and to remove a
 * folder add up to the right to rename one, with all that is in it. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/gate/files/handlers.h"
#include "policy/hint.h"

/* A lock in the private home would hold off nobody outside. So the real home's is the one that counts, and
 * the jail's mirrors it, with its age: by that, programs tell a lock whose holder has died. */
static int64_t change_twins(enum path_use use, int own_folder, const char *place, const char *name)
{
	AUTO_CLOSE int real_folder = open_resolved(place, O_PATH | O_DIRECTORY);
	struct stat status;

	if (real_folder < 0)
		return CALL_CONTINUE;
	int r = use == USE_MKDIR ? mkdirat(real_folder, name, 0700)
	                         : unlinkat(real_folder, name, AT_REMOVEDIR);
	r = r < 0 ? negative_errno() : 0;
	if (use != USE_MKDIR)
		return unlinkat(own_folder, name, AT_REMOVEDIR) == 0 ? 0 : r;
	if (fstatat(real_folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		(void)mkdirat(own_folder, name, 0700);
		(void)utimensat(own_folder, name, (struct timespec[]){ status.st_atim, status.st_mtim },
		                AT_SYMLINK_NOFOLLOW);
	}
	return r;
}

static bool is_named_by_mkdir_rule(const struct policy *policy, const char *folder)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_MKDIR)
		if (text_equals(rule->value, folder))
			return true;
	return false;
}

int64_t answer_lock(struct call *call, enum path_use use, const struct path_arguments *where)
{
	const struct gate_config *config = &call->gate->config;
	struct path_argument path;
	char place[PATH_MAX];

	if ((use == USE_REMOVE && call_int(call, where->flags - 1U) != AT_REMOVEDIR) ||
	    call_read_path(call, where, 0, &path) < 0)
		return CALL_CONTINUE;
	for (size_t length = strlen(path.text); length > 1 && path.text[length - 1] == '/';)
		path.text[--length] = '\0';
	const char *name = path_name(path.text);
	bool is_lock = text_ends_with(name, LOCK_ENDING);
	if (!is_lock && (use != USE_MKDIR || !gate_holds(call->gate, WHEN_NO_MOUNTS)))
		return CALL_CONTINUE;

	AUTO_FREE char *before = must_strndup(path.text, (size_t)(name - path.text));
	AUTO_CLOSE int folder = caller_path_open(call, path.folder, before, true);
	if (folder < 0 || caller_path_of(call, folder, place) < 0 || place[0] != '/')
		return CALL_CONTINUE;
	AUTO_FREE char *whole = path_join(place, name);
	struct verdict verdict = policy_judge_path(config->policy, ACCESS_MKDIR, whole);
	/* Without a private home, this is how a new tool fails, and the user needs the hint. */
	if (!verdict.allowed && !is_lock && is_place_for_state(place, config->home) &&
	    !gate_holds(call->gate, WHEN_TRACING))
		trace_path(call, use, where);
	if (!verdict.allowed || !is_lock)
		return CALL_CONTINUE;
	if (verdict.rule->key == KEY_PRIVATE && text_equals(place, config->home) &&
	    is_named_by_mkdir_rule(config->policy, place))
		return change_twins(use, folder, place, name);
	if (verdict.rule->key != KEY_MKDIR)
		return CALL_CONTINUE;

	int r = use == USE_MKDIR ? mkdirat(folder, name, 0700) : unlinkat(folder, name, AT_REMOVEDIR);
	return r < 0 ? negative_errno() : 0;
}
