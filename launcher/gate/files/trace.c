/* --trace: asks the policy what Landlock is about to say of a path. The call then goes on unchanged, so a
 * caller that races the gate can mislead the record, but gains no access. */
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/files/handlers.h"
#include "policy/hint.h"

/* Beyond this many, an allowed path may be recorded more than once. */
#define REMEMBERED_MAX 200000

static bool is_first_mention(struct gate *gate, const char *operation, const char *path)
{
	uint64_t key = hash_text(hash_text(0, operation), path);

	if (table_find(&gate->traced, key))
		return false;
	if (gate->traced.count == REMEMBERED_MAX)
		table_free(&gate->traced);
	table_add_new(&gate->traced, key, sizeof(struct entry));
	return true;
}

static void predict(struct call *call, const char *operation, enum access access, const char *path)
{
	const struct gate_config *config = &call->gate->config;
	struct verdict verdict = policy_judge_path(config->policy, access, path);

	if (verdict.allowed && (!config->trace_allowed || !is_first_mention(call->gate, operation, path)))
		return;

	bool is_entry = access != ACCESS_READ && access != ACCESS_EXEC && !text_equals(operation, "write");
	bool is_credential = path_is_credential(path, config->home);
	AUTO_FREE char *hint =
	        is_credential ? NULL
	        : is_entry    ? hint_for_entry(access, path, config->home)
	                      : hint_for_path(access_to_hint_at(config->policy, access), path, config->home);
	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = "file",
		.source = "predicted",
		.who = call_identity(call),
		.verdict = verdict,
		.action = operation,
		.target = path,
		.hint = hint,
		.is_credential = is_credential,
	};
	json_put_string(&fields, "op", operation);
	json_put_string(&fields, "path", path);
	events_write(call->gate, &decision, &fields);
}

static void predict_for_file(struct call *call, const char *operation, enum access access, int fd)
{
	char path[PATH_MAX];

	if (caller_path_of(call, fd, path) == 0 && path[0] == '/')
		predict(call, operation, access, path);
}

static void predict_for_new(struct call *call, const char *operation, enum access access,
                            struct path_argument *path)
{
	for (size_t length = strlen(path->text); length > 1 && path->text[length - 1] == '/';)
		path->text[--length] = '\0';

	const char *name = path_name(path->text);
	AUTO_FREE char *before = must_strndup(path->text, (size_t)(name - path->text));
	AUTO_CLOSE int folder = caller_path_open(call, path->folder, before, true);
	char place[PATH_MAX];

	if (folder >= 0 && caller_path_of(call, folder, place) == 0 && place[0] == '/') {
		AUTO_FREE char *whole = path_join(place, name);
		predict(call, operation, access, whole);
	}
}

/* `if_absent` is NULL unless the call would make the file. The jail cannot tell whether it is there. */
static void predict_behind_closed_folder(struct call *call, const char *if_present, const char *if_absent,
                                         enum access access, const struct path_argument *path)
{
	AUTO_FREE char *whole = caller_path_behind_closed_folder(call, path);
	struct stat status;

	if (!whole)
		return;
	/* Outside the jail, the call would have found nothing either. */
	bool is_in_vain = policy_find_covering(call->gate->config.policy, KEY_CLOSED, whole) &&
	                  path_is_absent(whole, if_absent != NULL);
	if (!is_in_vain)
		predict(call, if_absent && lstat(whole, &status) < 0 ? if_absent : if_present, access, whole);
}

static void trace_open(struct call *call, struct path_argument *path, int flags)
{
	if (flags & O_PATH)
		return;

	bool must_be_new = (flags & O_CREAT) && (flags & O_EXCL);
	AUTO_CLOSE int fd =
	        caller_path_open(call, path->folder, path->text, !(flags & O_NOFOLLOW) && !must_be_new);
	if (fd == -ENOENT && flags & O_CREAT)
		predict_for_new(call, "create", ACCESS_WRITE, path);
	bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
	const char *operation = writes ? "write" : "read";
	/* That is how a program walks a path, to learn what is a symlink. It reads nothing. */
	if (fd == -EACCES && flags & O_DIRECTORY && flags & O_NOFOLLOW)
		return;
	if (fd == -EACCES)
		predict_behind_closed_folder(call, operation, flags & O_CREAT ? "create" : NULL,
		                             writes || flags & O_CREAT ? ACCESS_WRITE : ACCESS_READ, path);
	else if (fd >= 0 && !must_be_new)
		predict_for_file(call, operation, writes ? ACCESS_WRITE : ACCESS_READ, fd);
}

/* What a call needs if its path exists, and if it does not. With NULL, it fails before Landlock is asked. */
static const struct {
	const char *if_present;
	const char *if_absent;
	enum access access;
} needs[] = {
	[USE_TRUNCATE] = { "write", NULL, ACCESS_WRITE },    [USE_EXEC] = { "exec", NULL, ACCESS_EXEC },
	[USE_MKDIR] = { NULL, "create", ACCESS_MKDIR },      [USE_CREATE] = { NULL, "create", ACCESS_WRITE },
	[USE_REMOVE] = { "remove", NULL, ACCESS_WRITE },     [USE_RMDIR] = { "remove", NULL, ACCESS_MKDIR },
	[USE_RENAME] = { "rename", "rename", ACCESS_WRITE },
};

void trace_path(struct call *call, enum path_use use, const struct path_arguments *where)
{
	bool opens = use == USE_OPEN || use == USE_OPEN_HOW || use == USE_CREAT;
	uint64_t flags = where->flags ? call->data.args[where->flags - 1] : 0;
	struct path_argument path;

	/* The flags of openat2() are the first member of a struct. */
	if (use == USE_OPEN_HOW && call_read(call, flags, &flags, sizeof(flags)) < 0)
		return;
	if (call_read_path(call, where, opens ? 0 : (int)flags, &path) < 0)
		return;
	if (opens) {
		trace_open(call, &path, use == USE_CREAT ? O_CREAT | O_WRONLY : (int)flags);
		return;
	}
	if (use == USE_REMOVE && flags & AT_REMOVEDIR)
		use = USE_RMDIR;

	AUTO_CLOSE int fd = caller_path_open(call, path.folder, path.text, path.follow);
	if (fd >= 0 && needs[use].if_present)
		predict_for_file(call, needs[use].if_present, needs[use].access, fd);
	else if (fd == -ENOENT && needs[use].if_absent)
		predict_for_new(call, needs[use].if_absent, needs[use].access, &path);
	else if (fd == -EACCES && (needs[use].if_present || needs[use].if_absent))
		predict_behind_closed_folder(call, needs[use].if_present ?: needs[use].if_absent,
		                             needs[use].if_absent, needs[use].access, &path);
}
