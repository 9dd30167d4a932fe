/* The optional layer: a mount namespace for what Landlock cannot express.
 *
 * The jail sees the host's own tree, with no pivot. On top of it go, in this order: copies of files;
 * read-only copies of protected paths; unreadable stand-ins for hidden ones; and the private folders, into
 * which the granted trees are carried with all that covers them. Nothing is ever created in a folder of the
 * user's. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/confine/confine.h"
#include "launcher/confine/mounts.h"
#include "plan/pattern.h"

#define CONFIG_SIZE_MAX ((size_t)1 << 20)

/* In a user namespace root's files belong to "nobody", and ssh refuses to include such a file. */
static const char *const owner_checked_files[] = {
	"/etc/ssh/ssh_config.d/*.conf",
	"/etc/crypto-policies/back-ends/openssh.config",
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

int mounts_clone_path(const char *path, bool read_only)
{
	AUTO_CLOSE int fd = open_resolved(path, O_PATH);

	return fd < 0 ? fd : mount_clone(fd, read_only);
}

int mounts_attach(struct mounts *mounts, int tree, const char *path)
{
	AUTO_CLOSE int source = tree, target = open_resolved(path, O_PATH);
	int r = source < 0 ? source : target < 0 ? target : mount_attach(source, target);

	return r < 0 ? FAIL(mounts->error, EPERM, "cannot mount on %s: %s", path, strerror(-r)) : 0;
}

/* Adds to `covered` the path that each copy is for, which is also its name in the staging folder. */
static int stage_owner_checked_files(struct mounts *mounts, struct strings *covered)
{
	int r = 0;

	for (size_t i = 0; mounts->in_user_namespace && i < COUNT_OF(owner_checked_files); i++) {
		AUTO(matches_free) struct matches found = { 0 };

		(void)pattern_expand(owner_checked_files[i], &found);
		for (size_t j = 0; r >= 0 && j < found.paths.count; j++) {
			AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(CONFIG_SIZE_MAX);
			AUTO_FREE char *real = resolve_to_text(found.paths.items[j]);

			if (strings_contain(covered, real) || read_file_at(AT_FDCWD, real, &text) < 0)
				continue;
			strings_add(covered, real);
			r = staging_add_file(mounts, real + 1, text.data, text.length);
		}
	}
	return r;
}

/* A mount point cannot be renamed. Were a parent renamed, the next run would not find what to cover. */
static int pin_parents(struct mounts *mounts, const char *path, struct table *pinned)
{
	AUTO_FREE char *parent = path_parent(path), *grandparent = path_parent(parent);
	uint64_t key = hash_text(0, parent);

	if (table_get(pinned, key))
		return 0;
	table_set(pinned, key, 1);
	if (text_equals(parent, "/") || !plan_is_writable_outside(mounts->plan, grandparent))
		return 0;
	int r = pin_parents(mounts, parent, pinned);
	return r < 0 ? r : mounts_attach(mounts, mounts_clone_path(parent, false), parent);
}

static int cover_host_paths(struct mounts *mounts)
{
	const struct plan *plan = mounts->plan;
	AUTO(table_free) struct table pinned = { 0 };
	const struct rule *rule;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < plan->home.placements.count; i++) {
		const struct placement *copy = &plan->home.placements.items[i];

		if (copy->kind == PLACE_COPY && copy->ground == GROUND_HOST &&
		    (r = pin_parents(mounts, copy->path, &pinned)) >= 0)
			r = mounts_attach(mounts, staging_clone_placement(mounts, i), copy->path);
	}
	FOR_EACH_RULE(rule, &plan->policy, KEY_PROTECT)
		if (r >= 0)
			r = mounts_attach(mounts, mounts_clone_path(rule->value, true), rule->value);
	for (size_t i = 0; r >= 0 && i < plan->hidden_count; i++) {
		const struct hidden *hidden = &plan->hidden[i];

		if ((r = pin_parents(mounts, hidden->rule->value, &pinned)) >= 0)
			r = staging_cover_hidden(mounts, i);
	}
	return r;
}

int mounts_unshare(struct confinement *confinement, struct error *error)
{
	return confinement->plan->layers[LAYER_MOUNTS]
	               ? enter_namespace(&confinement->in_user_namespace, error)
	               : 0;
}

int mounts_arrange(struct confinement *confinement, struct error *error)
{
	const struct plan *plan = confinement->plan;
	struct mounts mounts = {
		.plan = plan,
		.staging_path = confinement->staging,
		.staging = -1,
		.in_user_namespace = confinement->in_user_namespace,
		.error = error,
	};
	AUTO(sources_free) struct sources sources = { 0 };
	AUTO(strings_free) struct strings covered = { 0 };

	if (!plan->layers[LAYER_MOUNTS])
		return 0;
	if (policy_find(&plan->policy, KEY_IPC) && unshare(CLONE_NEWIPC) < 0)
		return FAIL_ERRNO(error, "ipc = yes: cannot make an IPC namespace");
	int r = stage_owner_checked_files(&mounts, &covered);
	if (r >= 0)
		r = staging_finish(&mounts);
	if (r >= 0)
		r = private_clone_own(&mounts, &sources);
	for (size_t i = 0; r >= 0 && i < covered.count; i++)
		r = mounts_attach(&mounts, staging_clone(&mounts, covered.items[i] + 1), covered.items[i]);
	if (r >= 0)
		r = cover_host_paths(&mounts);
	if (r >= 0)
		r = private_mount_all(&mounts, &sources);
	close_fd(&mounts.staging);
	return r;
}
