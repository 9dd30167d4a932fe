#include "observer/core/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"

#define BPF_MOUNT "/sys/fs/bpf"
#define CURRENT ""
#define STAGED "-staged"

static char *pin_path(uint64_t cgroup, const char *set, const char *name)
{
	return must_format(BPF_MOUNT "/agentjail/%" PRIu64 "%s%s", cgroup, set, name);
}

int pins_check(struct error *error)
{
	struct statfs details;

	if (statfs(BPF_MOUNT, &details) < 0 || details.f_type != BPF_FS_MAGIC)
		return FAIL(error, ENOENT,
		            "a profile's rules are kept in " BPF_MOUNT
		            ", which is not mounted: mount -t bpf bpf " BPF_MOUNT);
	return 0;
}

volatile struct enforcement *enforcement_map(int state)
{
	void *memory = mmap(NULL, sizeof(struct enforcement), PROT_READ | PROT_WRITE, MAP_SHARED, state, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void enforcement_unmap(volatile struct enforcement **state)
{
	if (*state)
		munmap((void *)*state, sizeof(**state));
	*state = NULL;
}

static volatile struct enforcement *open_state(uint64_t cgroup, const char *set)
{
	AUTO_FREE char *path = pin_path(cgroup, set, "/state");
	AUTO_CLOSE int state = bpf_obj_get(path);

	return state < 0 ? NULL : enforcement_map(state);
}

volatile struct enforcement *pins_open_state(uint64_t cgroup)
{
	return open_state(cgroup, CURRENT);
}

static void remove_set(uint64_t cgroup, const char *set)
{
	AUTO(enforcement_unmap) volatile struct enforcement *state = open_state(cgroup, set);
	AUTO_FREE char *folder = pin_path(cgroup, set, "");

	if (state)
		state->mode = MODE_OFF;
	(void)remove_tree_at(AT_FDCWD, folder);
}

void pins_discard_staged(uint64_t cgroup)
{
	remove_set(cgroup, STAGED);
}

void pins_remove(uint64_t cgroup)
{
	remove_set(cgroup, STAGED);
	remove_set(cgroup, CURRENT);
}

int pins_stage(uint64_t cgroup, int state, const int *links, size_t link_count, struct error *error)
{
	AUTO_FREE char *folder = pin_path(cgroup, STAGED, ""),
	               *state_path = pin_path(cgroup, STAGED, "/state");

	remove_set(cgroup, STAGED);
	int r = make_directories(folder, 0700);
	if (r == 0)
		r = bpf_obj_pin(state, state_path);
	for (size_t i = 0; r == 0 && i < link_count; i++) {
		AUTO_FREE char *path = must_format("%s/link-%zu", folder, i);

		r = bpf_obj_pin(links[i], path);
	}
	return r < 0 ? FAIL(error, -r, "cannot pin the rules in %s: %s", folder, strerror(-r)) : 0;
}

int pins_commit(uint64_t cgroup, struct error *error)
{
	AUTO_FREE char *staged = pin_path(cgroup, STAGED, ""), *current = pin_path(cgroup, CURRENT, "");

	remove_set(cgroup, CURRENT);
	return rename(staged, current) < 0 ? FAIL_ERRNO(error, "cannot move the rules to %s", current) : 0;
}

bool pins_hold_links(uint64_t cgroup)
{
	AUTO_FREE char *path = pin_path(cgroup, CURRENT, "/link-0");

	return access(path, F_OK) == 0;
}

bool pins_are_enforcing(uint64_t cgroup)
{
	AUTO(enforcement_unmap) volatile struct enforcement *state = pins_open_state(cgroup);

	return state && state->mode == MODE_ENFORCE && pins_hold_links(cgroup);
}
