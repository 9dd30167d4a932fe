/* The lock folders of a `mkdir` rule. Landlock cannot grant these: its rights to make and to remove a
 * folder add up to the right to rename one, with all that is in it. */
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/gate/files/handlers.h"

int64_t answer_lock(struct call *call, enum path_use use, const struct path_arguments *where)
{
	struct path_argument path;
	char place[PATH_MAX];

	if ((use == USE_REMOVE && call_int(call, where->flags - 1U) != AT_REMOVEDIR) ||
	    call_read_path(call, where, 0, &path) < 0)
		return CALL_CONTINUE;
	for (size_t length = strlen(path.text); length > 1 && path.text[length - 1] == '/';)
		path.text[--length] = '\0';
	const char *name = path_name(path.text);
	if (!text_ends_with(name, LOCK_ENDING))
		return CALL_CONTINUE;

	AUTO_FREE char *before = must_strndup(path.text, (size_t)(name - path.text));
	AUTO_CLOSE int folder = caller_path_open(call, path.folder, before, true);
	if (folder < 0 || caller_path_of(call, folder, place) < 0 || place[0] != '/')
		return CALL_CONTINUE;
	AUTO_FREE char *whole = path_join(place, name);
	struct verdict verdict = policy_judge_path(call->gate->config.policy, ACCESS_MKDIR, whole);
	if (!verdict.allowed || verdict.rule->key != KEY_MKDIR)
		return CALL_CONTINUE;

	int r = use == USE_MKDIR ? mkdirat(folder, name, 0700) : unlinkat(folder, name, AT_REMOVEDIR);
	return r < 0 ? negative_errno() : 0;
}
