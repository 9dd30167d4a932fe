#include "observer/core/target.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "observer/shared/container_id.h"

#define ID_DIGITS_MIN 4
#define WALK_DEPTH_MAX 64

void target_walk(const struct cgroup *cgroup, bool (*visit)(void *context, const struct cgroup *cgroup),
                 void *context)
{
	if (!visit(context, cgroup) || cgroup->level >= WALK_DEPTH_MAX)
		return;
	AUTO_CLOSEDIR DIR *listing = fdopendir(openat(cgroup->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (entry->d_type != DT_DIR || path_is_dot_entry(entry->d_name))
			continue;
		AUTO(cgroup_close) struct cgroup child = NO_CGROUP;
		AUTO_FREE char *path = path_join(cgroup->path, entry->d_name);
		struct error unused;
		if (cgroup_open(&child, path, &unused) == 0)
			target_walk(&child, visit, context);
	}
}

static bool add_members(void *pids, const struct cgroup *cgroup)
{
	(void)pids_read(pids, cgroup->fd, "cgroup.procs");
	return true;
}

struct pids target_processes(const struct cgroup *cgroup)
{
	struct pids pids = { 0 };

	target_walk(cgroup, add_members, &pids);
	return pids;
}

struct search {
	const char *digits;
	struct strings found;
};

static bool look_for_container(void *context, const struct cgroup *cgroup)
{
	struct search *search = context;
	char id[CONTAINER_ID_SIZE];

	if (!container_id_of(cgroup->path, id))
		return true;
	if (text_after(id, search->digits))
		strings_add(&search->found, cgroup->path);
	return false;
}

static int open_container(const char *digits, struct cgroup *cgroup, struct error *error)
{
	AUTO(cgroup_close) struct cgroup root = NO_CGROUP;
	struct search search = { .digits = digits };

	if (strlen(digits) < ID_DIGITS_MIN || digits[strspn(digits, "0123456789abcdef")])
		return FAIL(error, EINVAL, "--container takes %d or more hex digits of an id, not '%s'",
		            ID_DIGITS_MIN, digits);
	int r = cgroup_open(&root, "/", error);
	if (r < 0)
		return r;
	target_walk(&root, look_for_container, &search);
	AUTO(strings_free) struct strings found = search.found;
	if (found.count == 0)
		return FAIL(error, ENOENT, "no running container's id starts with %s", digits);
	if (found.count > 1)
		return FAIL(error, ENOTUNIQ, "%s could mean %s or %s; give more digits, or use --cgroup",
		            digits, found.items[0], found.items[1]);
	return cgroup_open(cgroup, found.items[0], error);
}

static int open_by_path(const char *given, struct cgroup *cgroup, struct error *error)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup" };
	AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(PATH_MAX);
	AUTO_FREE char *copy = must_strdup(given);
	char *rest = copy;

	for (size_t i = 0; rest == copy && i < COUNT_OF(mounts); i++)
		if (path_is_within(given, mounts[i]))
			rest += strlen(mounts[i]);
	for (const char *name; (name = strsep(&rest, "/"));) {
		if (path_is_dot_entry(name))
			return FAIL(error, EINVAL, "--cgroup takes a path without . or .., not '%s'", given);
		if (*name)
			buffer_printf(&path, "/%s", name);
	}
	if (path.overflowed)
		return FAIL(error, ENAMETOOLONG, "--cgroup: the path is too long");
	return cgroup_open(cgroup, path.length ? path.data : "/", error);
}

int target_open(const struct target *target, struct cgroup *cgroup, struct error *error)
{
	AUTO(process_close) struct process process = NO_PROCESS;

	if (target->container)
		return open_container(target->container, cgroup, error);
	if (target->cgroup)
		return open_by_path(target->cgroup, cgroup, error);
	int r = process_open(&process, target->pid);
	if (r < 0)
		return FAIL(error, -r, "--pid %d: %s", target->pid, strerror(-r));
	return cgroup_open(cgroup, process.cgroup, error);
}

int target_check(const struct target *target, const struct cgroup *cgroup, struct error *error)
{
	static const char way_out[] = "give the workload a cgroup of its own, as systemd-run --scope does";
	AUTO(process_close) struct process self = NO_PROCESS;
	AUTO_FREE char *subject =
	        target->pid ? must_format("process %d is in", target->pid) : must_strdup("that is");
	int r = process_open(&self, getpid());

	if (r < 0)
		return FAIL(error, -r, "cannot find the observer's own cgroup: %s", strerror(-r));
	if (cgroup->level == 0)
		return FAIL(error, EINVAL, "%s the root cgroup, which holds the whole machine; %s", subject,
		            way_out);
	if (path_is_within(self.cgroup, cgroup->path))
		return FAIL(error, EINVAL,
		            "%s the cgroup %s, which this command shares, so the observer would record and "
		            "confine "
		            "itself and your shell; %s",
		            subject, cgroup->path, way_out);
	return 0;
}

bool target_is_gone(const struct cgroup *cgroup)
{
	return faccessat(cgroup->fd, "cgroup.events", F_OK, 0) < 0 && errno == ENOENT;
}
