#include "observer/core/registry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/units.h"
#include "observer/core/pins.h"

#define REGISTRY_PARENT "/run/agentjail"
#define REGISTRY REGISTRY_PARENT "/attached"

static char *entry_path(uint64_t cgroup)
{
	return must_format(REGISTRY "/%" PRIu64, cgroup);
}

static int lock_entry(uint64_t cgroup, int flags)
{
	AUTO_FREE char *path = entry_path(cgroup);

	for (;;) {
		AUTO_CLOSE int entry = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
		struct stat status;

		if (entry < 0)
			return negative_errno();
		if (fcntl(entry, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
			return errno == EAGAIN || errno == EACCES ? -EBUSY : negative_errno();
		/* Its last holder may have removed it since it was opened. */
		if (fstat(entry, &status) < 0 || status.st_nlink > 0)
			return take_fd(&entry);
	}
}

int registry_claim(const struct cgroup *cgroup, struct error *error)
{
	int r = make_directories(REGISTRY_PARENT, 0755);

	if (r == 0)
		r = make_directories(REGISTRY, 0700);
	AUTO_CLOSE int entry = r < 0 ? r : lock_entry(cgroup->id, O_CREAT);
	if (entry == -EBUSY)
		return FAIL(error, EBUSY, "process %d is attached to %s already; end it, or detach",
		            registry_observer(cgroup->id), cgroup->path);
	r = entry < 0 ? entry : write_all(entry, cgroup->path, strlen(cgroup->path));
	return r < 0 ? FAIL(error, -r, "cannot write in " REGISTRY ": %s", strerror(-r)) : take_fd(&entry);
}

void registry_release(uint64_t cgroup, int *claim)
{
	AUTO_FREE char *path = entry_path(cgroup);

	if (*claim >= 0 && !pins_hold_links(cgroup)) {
		pins_remove(cgroup);
		(void)unlink(path);
	}
	close_fd(claim);
}

pid_t registry_observer(uint64_t cgroup)
{
	AUTO_FREE char *path = entry_path(cgroup);
	AUTO_CLOSE int entry = open(path, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return entry >= 0 && fcntl(entry, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

static void sweep_entry(uint64_t id, void (*visit)(const struct cgroup *cgroup))
{
	AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(PATH_MAX);
	AUTO(cgroup_close) struct cgroup cgroup = NO_CGROUP;
	AUTO_FREE char *entry = entry_path(id);
	struct error unused;

	if (read_file_at(AT_FDCWD, entry, &path) < 0 || path.length == 0)
		return;
	int r = cgroup_open(&cgroup, path.data, &unused);
	bool is_gone = r == -ENOENT || (r == 0 && cgroup.id != id);
	bool is_observed = registry_observer(id) > 0;
	if (!is_observed && (is_gone || !pins_hold_links(id))) {
		int claim = lock_entry(id, 0);

		if (claim >= 0 && is_gone)
			pins_remove(id);
		registry_release(id, &claim);
	} else if (visit && r == 0 && !is_gone) {
		visit(&cgroup);
	}
}

void registry_sweep(void (*visit)(const struct cgroup *cgroup))
{
	AUTO_CLOSEDIR DIR *listing = opendir(REGISTRY);
	uint64_t id;

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (parse_number(entry->d_name, UINT64_MAX, &id))
			sweep_entry(id, visit);
}
