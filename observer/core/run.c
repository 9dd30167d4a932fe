#include "observer/core/run.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "common/path.h"
#include "observer/core/hooks.h"
#include "observer/core/spawner.h"
#include "observer/core/uprobe.h"
#include "observer/shared/requests.h"

static pthread_mutex_t runs_lock = PTHREAD_MUTEX_INITIALIZER;
static struct run *runs;
static volatile struct switches *switches;

int runs_prepare(struct error *error)
{
	void *memory =
	        mmap(NULL, sizeof(*switches), PROT_READ | PROT_WRITE, MAP_SHARED, object_map("switches"), 0);

	if (memory == MAP_FAILED)
		return FAIL_ERRNO(error, "cannot map the programs' switches");
	switches = memory;
	return 0;
}

static void publish_levels(void)
{
	uint32_t levels = 0, flags = 0;

	for (const struct run *run = runs; run; run = run->next) {
		levels |= 1U << run->terms.cgroup->level;
		flags |= run->terms.flags;
	}
	switches->takes_any_task = flags & RUN_ANY_TASK;
	switches->levels = levels;
}

/* If runs could nest, one of the two would be blind, and a user could hide a run from root's. */
static bool overlaps_another(const struct cgroup *cgroup)
{
	for (const struct run *run = runs; run; run = run->next) {
		const char *other = run->terms.cgroup->path;

		if (path_is_within(cgroup->path, other) || path_is_within(other, cgroup->path))
			return true;
	}
	return false;
}

static int publish_locked(struct run *run, struct error *error)
{
	const struct run_terms *terms = &run->terms;
	const struct run_state state = {
		.cgroup = terms->cgroup->id,
		.serial = run->maps.serial,
		.uid = terms->uid,
		.gid = terms->gid,
		.flags = terms->flags,
		.ring_size = terms->ring_size,
	};

	if (overlaps_another(terms->cgroup))
		return FAIL(error, EBUSY, "the cgroup %s overlaps one that is observed already",
		            terms->cgroup->path);
	if (bpf_map_update_elem(object_map("runs"), &state.cgroup, &state, BPF_NOEXIST) < 0)
		return FAIL_ERRNO(error, "cannot add the run");
	run->is_published = true;
	run->next = runs;
	runs = run;
	publish_levels();
	return 0;
}

static int publish(struct run *run, struct error *error)
{
	pthread_mutex_lock(&runs_lock);
	int r = publish_locked(run, error);
	pthread_mutex_unlock(&runs_lock);
	return r;
}

static void withdraw(struct run *run)
{
	struct run **link = &runs;

	pthread_mutex_lock(&runs_lock);
	while (*link != run)
		link = &(*link)->next;
	*link = run->next;
	(void)bpf_map_delete_elem(object_map("runs"), &run->terms.cgroup->id);
	publish_levels();
	pthread_mutex_unlock(&runs_lock);
	run->is_published = false;
}

static int make_pair(int *ours, int *theirs)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return negative_errno();
	*ours = pair[0];
	*theirs = pair[1];
	return 0;
}

static int start_worker(struct run *run)
{
	struct welcome welcome = { .run_flags = run->terms.flags, .ring_size = run->terms.ring_size };
	AUTO_CLOSE int notices = -1, client_end = -1, worker_end = -1;
	int r = make_pair(&run->notices, &notices);

	if (r == 0)
		r = make_pair(&client_end, &worker_end);
	if (r == 0)
		r = run->requests = spawner_spawn(run->terms.uid, run->terms.gid);
	if (r < 0)
		return r;
	if (hooks_denials_missing())
		snprintf(welcome.denials_missing, sizeof(welcome.denials_missing), "%s",
		         hooks_denials_missing());
	const int fds[WELCOME_FDS] = {
		[WELCOME_RING] = run->maps.ring,  [WELCOME_NOTICES] = notices,
		[WELCOME_LAUNCHER] = worker_end,  [WELCOME_CACHE] = run->terms.cache,
		[WELCOME_ROOT] = run->terms.root,
	};
	r = message_send(run->requests, &welcome, sizeof(welcome), fds,
	                 run->terms.root < 0 ? WELCOME_ROOT : WELCOME_FDS);
	return r < 0 ? r : take_fd(&client_end);
}

int run_open(struct run *run, const struct run_terms *terms, struct error *error)
{
	*run = (struct run){ .terms = *terms, .maps = NO_RUN_MAPS, .requests = -1, .notices = -1 };
	if (terms->cgroup->level == 0 || terms->cgroup->level > CGROUP_LEVEL_MAX)
		return FAIL(error, EINVAL, "an observed cgroup must lie 1 to %d levels below the root",
		            CGROUP_LEVEL_MAX);
	int r = hooks_hold(error);
	if (r < 0)
		return r;
	run->holds_hooks = true;
	run->uprobes = uprobe_set_new();
	r = run_maps_take(&run->maps, error);
	if (r == 0)
		r = publish(run, error);
	if (r < 0)
		return r;
	r = start_worker(run);
	return r < 0 ? FAIL(error, -r, "cannot start a worker: %s", strerror(-r)) : r;
}

void run_read_losses(const struct run *run, uint64_t lost[EVENT_KINDS])
{
	struct run_state state = { 0 };

	(void)bpf_map_lookup_elem(object_map("runs"), &run->terms.cgroup->id, &state);
	memcpy(lost, state.lost, sizeof(state.lost));
}

void run_stop(struct run *run, uint64_t lost[EVENT_KINDS])
{
	hooks_sweep_run(run->maps.serial);
	run_read_losses(run, lost);
	withdraw(run);
}

void run_close(struct run *run)
{
	if (run->is_published) {
		withdraw(run);
		hooks_sweep_run(run->maps.serial);
	}
	if (run->uprobes)
		uprobe_set_free(take_pointer(&run->uprobes));
	run_maps_free(&run->maps);
	close_fd(&run->requests);
	close_fd(&run->notices);
	if (run->holds_hooks) {
		run->holds_hooks = false;
		hooks_let_go();
	}
}
