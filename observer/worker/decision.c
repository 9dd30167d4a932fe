#include "observer/worker/decision.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "policy/hint.h"

static const struct attempt {
	const char *operation;
	enum access access;
	/* It makes, moves or removes a name, which is a right of the folder. */
	bool is_on_entry;
	bool changes_mode;
} attempts[FILE_ATTEMPTS] = {
	[TRIED_READ] = { "read", ACCESS_READ, false, false },
	[TRIED_WRITE] = { "write", ACCESS_WRITE, false, false },
	[TRIED_EXEC] = { "exec", ACCESS_EXEC, false, false },
	[TRIED_IOCTL] = { "ioctl", ACCESS_WRITE, false, false },
	[TRIED_UNKNOWN] = { "access", ACCESS_WRITE, false, false },
	[TRIED_CREATE] = { "create", ACCESS_WRITE, true, false },
	[TRIED_MKDIR] = { "create", ACCESS_MKDIR, true, false },
	[TRIED_REMOVE] = { "remove", ACCESS_WRITE, true, false },
	[TRIED_RMDIR] = { "remove", ACCESS_MKDIR, true, false },
	[TRIED_RENAME] = { "rename", ACCESS_WRITE, true, false },
	[TRIED_LINK] = { "link", ACCESS_WRITE, true, false },
	[TRIED_CHMOD] = { "chmod", ACCESS_WRITE, false, true },
	[TRIED_CHOWN] = { "chown", ACCESS_WRITE, false, true },
};

void decision_put(struct json_writer *event, struct verdict verdict, const char *otherwise, char *hint)
{
	verdict_put_json(verdict.allowed ? &(struct verdict){ .reason = otherwise } : &verdict, event);
	if (hint && !verdict.allowed && verdict_is_grantable(&verdict))
		json_put_string(event, "hint", hint);
	free(hint);
}

static struct verdict judge_one(const struct path_judge *judge, const struct attempt *attempt,
                                const char *path)
{
	if (path[0] != '/')
		return (struct verdict){ .reason = "the path is too long to say which rule" };
	return attempt->changes_mode ? policy_judge_mode_change(judge->policy, path)
	                             : policy_judge_path(judge->policy, attempt->access, path);
}

static const char *refused_end(const struct path_judge *judge, const struct refused_path *refused)
{
	return refused->from && !judge_one(judge, &attempts[refused->attempt], refused->from).allowed
	               ? refused->from
	               : refused->path;
}

struct verdict decision_judge_path(const struct path_judge *judge, const struct refused_path *refused)
{
	return judge_one(judge, &attempts[refused->attempt], refused_end(judge, refused));
}

static char *hint_for_attempt(const struct path_judge *judge, const struct attempt *attempt, const char *path)
{
	if (attempt->is_on_entry && !judge->hints_for_root)
		return hint_for_entry(attempt->access, path, judge->home);

	AUTO_FREE char *granted = attempt->is_on_entry ? path_parent(path) : must_strdup(path);
	enum access access = access_to_hint_at(judge->policy, attempt->access);
	AUTO_FREE char *hint = hint_for_path(access, granted, judge->home);

	return hint && judge->hints_for_root ? hint_for_path(access, granted, NULL) : take_pointer(&hint);
}

void decision_put_path(struct json_writer *event, const struct path_judge *judge,
                       const struct refused_path *refused, const char *otherwise)
{
	const char *path = refused_end(judge, refused);
	bool is_whole = path[0] == '/', is_credential = is_whole && path_is_credential(path, judge->home);

	json_put_string(event, "op", attempts[refused->attempt].operation);
	json_put_string(event, "path", refused->path);
	if (refused->from)
		json_put_string(event, "from", refused->from);
	if (is_credential)
		json_put_bool(event, "credential", true);
	decision_put(event, judge_one(judge, &attempts[refused->attempt], path), otherwise,
	             is_whole && !is_credential ? hint_for_attempt(judge, &attempts[refused->attempt], path)
	                                        : NULL);
}

void decision_put_socket(struct json_writer *event, const struct policy *policy, const char *path,
                         const char *otherwise)
{
	json_put_string(event, "proto", "unix");
	json_put_string(event, "path", path);
	decision_put(event, policy_judge_socket(policy, path), otherwise, hint_for_socket(path));
}
