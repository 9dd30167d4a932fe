/* The optional layer: a mount namespace for what Landlock cannot express.
 *
 * The jail sees the host's own tree, with no pivot. On top of it go, in this order: copies of the files
 * whose owner ssh checks; empty private folders, with the granted trees that lay in them carried over;
 * read-only copies of protected paths; and unreadable stand-ins for hidden ones. Nothing is ever created in
 * a folder of the user's. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/confine/confine.h"
#include "launcher/confine/mount_api.h"
#include "plan/pattern.h"

#define CONFIG_SIZE_MAX ((size_t)1 << 20)

/* In a user namespace root's files belong to "nobody", and ssh refuses to include such a file. */
static const char *const owner_checked_files[] = {
	"/etc/ssh/ssh_config.d/*.conf",
	"/etc/crypto-policies/back-ends/openssh.config",
};

struct mounts {
	const struct plan *plan;
	const char *staging_path;
	/* A tmpfs for stand-ins, mounted when first needed. */
	int staging;
	bool in_user_namespace;
	struct error *error;
};

/* A tree that lay in a private folder, cloned before that was covered. */
struct carried {
	const char *path;
	int tree;
};

static int map_own_ids(uid_t uid, gid_t gid)
{
	AUTO_FREE char *uid_map = must_format("%u %u 1", uid, uid),
	               *gid_map = must_format("%u %u 1", gid, gid);
	int r = write_text_at(AT_FDCWD, "/proc/self/setgroups", "deny");

	if (r >= 0)
		r = write_text_at(AT_FDCWD, "/proc/self/uid_map", uid_map);
	return r < 0 ? r : write_text_at(AT_FDCWD, "/proc/self/gid_map", gid_map);
}

static int enter_namespace(bool *in_user_namespace, struct error *error)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	*in_user_namespace = uid != 0 || unshare(CLONE_NEWNS) < 0;
	if (*in_user_namespace && unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
		return FAIL(error, ENOTSUP, "this host refuses user namespaces (%s)", strerror(errno));
	if ((*in_user_namespace && map_own_ids(uid, gid) < 0) ||
	    mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return FAIL(error, ENOTSUP, "this host refuses mounts in a new namespace (%s)",
		            strerror(errno));
	return 0;
}

int mounts_probe(struct error *error)
{
	AUTO(buffer_free) struct buffer reason = BUFFER_UP_TO(sizeof(error->text));
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot make a pipe");
	AUTO_CLOSE int reader = ends[0], writer = ends[1];
	pid_t child = fork();
	if (child < 0)
		return FAIL_ERRNO(error, "cannot fork");
	if (child == 0) {
		bool in_user_namespace;
		int r = enter_namespace(&in_user_namespace, error);
		_exit(r < 0 && write_all(writer, error->text, strlen(error->text)) < 0);
	}
	close_fd(&writer);
	(void)read_all(reader, &reason);
	waitpid(child, NULL, 0);
	return reason.length == 0 ? 0 : FAIL(error, ENOTSUP, "%s", reason.data);
}

static int clone_path(const char *path, bool read_only)
{
	AUTO_CLOSE int fd = open_resolved(path, O_PATH);

	return fd < 0 ? fd : mount_clone(fd, "", read_only);
}

/* Takes over `tree`, which may be an error code. */
static int attach(struct mounts *mounts, int tree, const char *path)
{
	AUTO_CLOSE int source = tree, target = open_resolved(path, O_PATH);
	int r = source < 0 ? source : target < 0 ? target : mount_attach(source, target);

	return r < 0 ? FAIL(mounts->error, EPERM, "cannot mount on %s: %s", path, strerror(-r)) : 0;
}

static bool is_directory(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

static void make_parents(const char *path)
{
	AUTO_FREE char *parent = path_parent(path);

	(void)make_directories(parent, 0755);
}

static int attach_carried(struct mounts *mounts, const struct carried *carried)
{
	make_parents(carried->path);
	if (is_directory(carried->tree))
		(void)mkdir(carried->path, 0755);
	else
		(void)mknod(carried->path, S_IFREG | 0644, 0);
	return attach(mounts, carried->tree, carried->path);
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct carried *)a)->path, ((const struct carried *)b)->path);
}

/* The private folder is writable, and Landlock would extend that to everything mounted in it. So a
 * tree without a write grant comes in read-only, and one inside another only if it is the writable one. */
static bool needs_carrying(const struct policy *policy, size_t index, const char *folder, bool *read_only)
{
	const struct rule *rule = policy->rules[index];
	const struct rule *writer = policy_find_grant(policy, ACCESS_WRITE, rule->value);
	AUTO_FREE char *parent = path_parent(rule->value);
	const struct rule *outer_writer = policy_find_grant(policy, ACCESS_WRITE, parent);
	const struct rule *outer_reader = policy_find_grant(policy, ACCESS_READ, parent);

	*read_only = !writer || writer->key == KEY_PRIVATE;
	if (!outer_reader || !path_is_beneath(outer_reader->value, folder))
		return true;
	return !*read_only && !outer_writer;
}

static size_t clone_carried(const struct policy *policy, const char *folder, struct carried *carried)
{
	struct grants grants = policy_grants(policy);
	size_t count = 0;

	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];
		bool is_grant =
		        (grants.by_key[rule->key] & ACCESS_BIT(ACCESS_READ)) || rule->key == KEY_SOCKET;
		bool read_only;

		if (is_grant && path_is_beneath(rule->value, folder) &&
		    !policy_find_covering(policy, KEY_HIDE, rule->value) &&
		    needs_carrying(policy, i, folder, &read_only))
			carried[count++] =
			        (struct carried){ rule->value, clone_path(rule->value, read_only) };
	}
	qsort(carried, count, sizeof(*carried), by_path);
	return count;
}

/* Symlinks that led to a grant, such as /tmp/tools/bin/claude, should still lead there. */
static void restore_links(const struct plan *plan, const char *folder)
{
	for (size_t i = 0; i < plan->links.count; i += 2) {
		const char *link = plan->links.items[i], *target = plan->links.items[i + 1];
		const struct rule *grant = policy_find_grant(&plan->policy, ACCESS_READ, link);

		if (!path_is_beneath(link, folder) || !grant || path_is_beneath(grant->value, folder))
			continue;
		make_parents(link);
		if (symlink(target, link) < 0)
			continue;
	}
}

/* The caller's terminal has no name in a new /dev/pts. ttyname(3) also looks in /dev. */
static int make_private_terminals(struct mounts *mounts)
{
	AUTO_CLOSE int terminal = -1;
	char name[PATH_MAX];

	for (int fd = STDIN_FILENO; terminal < 0 && fd <= STDERR_FILENO; fd++)
		if (ttyname_r(fd, name, sizeof(name)) == 0 && path_is_beneath(name, "/dev/pts"))
			terminal = clone_path(name, false);
	if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
	          "newinstance,ptmxmode=0666,mode=0620") < 0)
		return FAIL_ERRNO(mounts->error, "cannot mount a private /dev/pts");
	if (terminal >= 0)
		(void)attach(mounts, take_fd(&terminal), "/dev/console");
	return 0;
}

static int make_private(struct mounts *mounts, const char *folder)
{
	const struct policy *policy = &mounts->plan->policy;
	AUTO_FREE struct carried *carried = must_calloc(policy->count, sizeof(*carried));
	size_t count = clone_carried(policy, folder, carried);
	int r = 0;

	if (mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0)
		return FAIL_ERRNO(mounts->error, "cannot mount a private %s", folder);
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = attach_carried(mounts, &carried[i]);
	restore_links(mounts->plan, folder);
	return r;
}

static int open_staging(struct mounts *mounts)
{
	if (mounts->staging >= 0)
		return 0;
	if (mount("tmpfs", mounts->staging_path, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") <
	            0 ||
	    (mounts->staging = open(mounts->staging_path, O_PATH | O_CLOEXEC)) < 0 ||
	    mkdirat(mounts->staging, "folder", 0) < 0 || mknodat(mounts->staging, "file", S_IFREG, 0) < 0)
		return FAIL_ERRNO(mounts->error, "cannot mount a tmpfs on %s", mounts->staging_path);
	return 0;
}

static int cover_with_own_copy(struct mounts *mounts, const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(CONFIG_SIZE_MAX);

	if (read_file_at(AT_FDCWD, path, &text) < 0)
		return 0;
	AUTO_FREE char *real = resolve_to_text(path),
	               *name = must_format("%" PRIx64, text_hash(path, strlen(path)));
	int r = open_staging(mounts);
	if (r < 0)
		return r;
	AUTO_CLOSE int copy = openat(mounts->staging, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	if (copy < 0 || write_all(copy, text.data, text.length) < 0)
		return FAIL_ERRNO(mounts->error, "cannot copy %s", path);
	close_fd(&copy);
	return attach(mounts, mount_clone(mounts->staging, name, true), real);
}

static int cover_owner_checked_files(struct mounts *mounts)
{
	int r = 0;

	for (size_t i = 0; mounts->in_user_namespace && i < COUNT_OF(owner_checked_files); i++) {
		AUTO(matches_free) struct matches found = { 0 };

		(void)pattern_expand(owner_checked_files[i], &found);
		for (size_t j = 0; r >= 0 && j < found.paths.count; j++)
			r = cover_with_own_copy(mounts, found.paths.items[j]);
	}
	return r;
}

/* A mount point cannot be renamed. Were a parent renamed, the next run would not find what to hide. */
static int pin_parents(struct mounts *mounts, const char *path, struct strings *pinned)
{
	AUTO_FREE char *parent = path_parent(path), *grandparent = path_parent(parent);

	if (strings_contain(pinned, parent) || text_equals(parent, "/") ||
	    !plan_is_writable_outside(mounts->plan, grandparent))
		return 0;
	strings_add(pinned, parent);
	int r = pin_parents(mounts, parent, pinned);
	return r < 0 ? r : attach(mounts, clone_path(parent, false), parent);
}

static int hide_paths(struct mounts *mounts)
{
	AUTO(strings_free) struct strings pinned = { 0 };
	int r = 0;

	for (size_t i = 0; r >= 0 && i < mounts->plan->hidden_count; i++) {
		const struct hidden *hidden = &mounts->plan->hidden[i];
		const char *path = hidden->rule->value;

		r = pin_parents(mounts, path, &pinned);
		if (r >= 0)
			r = attach(mounts,
			           mount_clone(mounts->staging, hidden->is_folder ? "folder" : "file", true),
			           path);
	}
	return r;
}

int mounts_enter(struct confinement *confinement, struct error *error)
{
	const struct plan *plan = confinement->plan;
	struct mounts mounts = {
		.plan = plan, .staging_path = confinement->staging, .staging = -1, .error = error
	};
	const struct rule *rule;

	if (!plan->layers[LAYER_MOUNTS])
		return 0;
	int r = enter_namespace(&mounts.in_user_namespace, error);
	if (r >= 0 && policy_find(&plan->policy, KEY_IPC) && unshare(CLONE_NEWIPC) < 0)
		return FAIL_ERRNO(error, "ipc = yes: cannot make an IPC namespace");
	/* Before /tmp is covered, since the staging folder may lie in it. */
	if (r >= 0 && plan->hidden_count > 0)
		r = open_staging(&mounts);
	if (r >= 0)
		r = cover_owner_checked_files(&mounts);
	FOR_EACH_RULE(rule, &plan->policy, KEY_PRIVATE)
		if (r >= 0)
			r = text_equals(rule->value, "/dev/pts") ? make_private_terminals(&mounts)
			                                         : make_private(&mounts, rule->value);
	FOR_EACH_RULE(rule, &plan->policy, KEY_PROTECT)
		if (r >= 0)
			r = attach(&mounts, clone_path(rule->value, true), rule->value);
	if (r >= 0)
		r = hide_paths(&mounts);
	close_fd(&mounts.staging);
	return r;
}
