/* chmod, chown and extended attributes, which Landlock does not cover. */
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/files/deep_paths.h"
#include "launcher/gate/files/handlers.h"
#include "policy/hint.h"

static const char *const operations[] = {
	[CHANGE_MODE] = "chmod",
	[CHANGE_OWNER] = "chown",
	[SET_ATTRIBUTE] = "xattr",
	[REMOVE_ATTRIBUTE] = "xattr",
};

/* Pipes, sockets, memfds, O_TMPFILE files and removed files: no other program can look them up. */
static bool is_nameless(int fd, const char *path)
{
	struct stat status;

	if (path[0] != '/')
		return text_after(path, "pipe:[") || text_after(path, "socket:[");
	return text_ends_with(path, " (deleted)") && fstat(fd, &status) == 0 && status.st_nlink == 0;
}

static void record_refusal(struct call *call, const char *operation, const char *path, bool is_named,
                           struct verdict verdict)
{
	const struct gate_config *config = &call->gate->config;
	bool flag_helps = is_named && !policy_judge_path(config->policy, ACCESS_WRITE, path).allowed;
	AUTO_FREE char *hint = flag_helps ? hint_for_path(ACCESS_WRITE, path, config->home) : NULL;
	struct json_writer fields = events_fields(call->gate);
	struct decision decision = {
		.type = "file",
		.who = call_identity(call),
		.verdict = verdict,
		.action = operation,
		.target = path,
		.hint = hint,
		.is_credential = is_named && path_is_credential(path, config->home),
	};

	json_put_string(&fields, "op", operation);
	json_put_string(&fields, "path", path);
	events_write(call->gate, &decision, &fields);
}

static bool is_allowed(struct call *call, int fd, const struct path_argument *argument, const char *operation)
{
	struct verdict verdict = { .reason = "the jail has no path to this file" };
	char path[PATH_MAX];
	int r = caller_path_of(call, fd, path);

	if (r == -ENAMETOOLONG)
		r = deep_path_ancestor(call, fd, argument, path);
	bool is_named = r == 0 && path[0] == '/';
	if (is_named)
		verdict = policy_judge_mode_change(call->gate->config.policy, path);
	if (verdict.allowed || (!is_named && is_nameless(fd, path)))
		return true;
	record_refusal(call, operation, path, is_named, verdict);
	return false;
}

/* A mount may have refused the path before the gate could. The attempt still belongs in the record. */
static int refuse_unreachable(struct call *call, const struct path_argument *argument, const char *operation)
{
	AUTO_FREE char *path = caller_path_behind_closed_folder(call, argument);

	if (!path)
		return -EACCES;
	struct verdict verdict = policy_judge_mode_change(call->gate->config.policy, path);
	if (verdict.allowed)
		return -EACCES;
	record_refusal(call, operation, path, true, verdict);
	return -EPERM;
}

static int change_mode(int fd, mode_t mode)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISLNK(status.st_mode))
		return -EOPNOTSUPP;
	return chmod(path_of_fd(fd).text, mode) < 0 ? negative_errno() : 0;
}

/* The name is at argument `first`; to set it, the value, its size and the flags follow. */
static int change_attribute(struct call *call, int fd, enum mode_change change, unsigned first)
{
	const __u64 *arguments = call->data.args + first;
	char name[XATTR_NAME_MAX + 1];
	int r = call_read_string(call, arguments[0], name, sizeof(name));

	if (r < 0)
		return r == -ENAMETOOLONG ? -ERANGE : r;
	if (change == REMOVE_ATTRIBUTE)
		return removexattr(path_of_fd(fd).text, name) < 0 ? negative_errno() : 0;
	if (arguments[2] > XATTR_SIZE_MAX)
		return -E2BIG;

	AUTO_FREE char *value = must_calloc(arguments[2] + 1, 1);
	r = call_read(call, arguments[1], value, arguments[2]);
	if (r == 0 && setxattr(path_of_fd(fd).text, name, value, arguments[2], (int)arguments[3]) < 0)
		return negative_errno();
	return r;
}

int64_t answer_mode_change(struct call *call, enum mode_change change, const struct path_arguments *where,
                           unsigned value)
{
	int flags = where->flags ? call_int(call, where->flags - 1U) : 0;
	struct path_argument path;
	int r = flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) ? -EINVAL
	                                                       : call_read_path(call, where, flags, &path);

	if (r < 0)
		return events_refuse_unread(call, "file", r);

	AUTO_CLOSE int fd = caller_path_open(call, path.folder, path.text, path.follow);
	if (fd == -EACCES && where->path)
		return refuse_unreachable(call, &path, operations[change]);
	if (fd < 0)
		return where->path ? fd : events_refuse_unread(call, "file", fd);
	if (!is_allowed(call, fd, &path, operations[change]))
		return -EPERM;

	unsigned first = value - 1;
	if (change == CHANGE_MODE)
		return change_mode(fd, (mode_t)call_int(call, first));
	if (change != CHANGE_OWNER)
		return change_attribute(call, fd, change, first);
	r = fchownat(fd, "", (uid_t)call_int(call, first),
	             group_meant(call, fd, (gid_t)call_int(call, first + 1)), AT_EMPTY_PATH);
	/* On the jail's own tmpfs, other users' ids do not exist. Programs expect to be refused those. */
	return r == 0 ? 0 : errno == EOVERFLOW ? -EPERM : negative_errno();
}
