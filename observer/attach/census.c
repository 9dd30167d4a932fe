#include "observer/attach/census.h"

#include <bpf/bpf.h>
#include <inttypes.h>

#include "bpf/attached_events.h"
#include "common/cleanup.h"
#include "common/text.h"
#include "observer/attach/recording.h"
#include "observer/core/hooks.h"
#include "policy/worker_settings.h"

DECLARE_OBJECT(census);

static int tell_process = -1, adopt_connection = -1;

int census_load(const struct cgroup *cgroup, struct error *error)
{
	struct bpf_object *object = object_open(OBJECT_BYTES(census), error);
	const struct census_scope scope = { cgroup->id, cgroup->level };

	if (!object || object_load(object, error) < 0)
		return -EINVAL;
	if (bpf_map_update_elem(object_map("census_scope"), &(uint32_t){ 0 }, &scope, BPF_ANY) < 0)
		return FAIL_ERRNO(error, "cannot name the cgroup to the kernel");
	tell_process = bpf_program__fd(bpf_object__find_program_by_name(object, "tell_process"));
	adopt_connection = bpf_program__fd(bpf_object__find_program_by_name(object, "adopt_connection"));
	hooks_add_program(bpf_object__find_program_by_name(object, "on_new_cgroup"));
	return 0;
}

static bool add_cgroup(void *settings, const struct cgroup *cgroup)
{
	AUTO_FREE char *fact = must_format("%" PRIu64 " %s", cgroup->id, cgroup->path);

	worker_settings_add(settings, SETTING_FACT, (const char *[]){ FACT_CGROUP, fact }, 2);
	return true;
}

void census_list_cgroups(const struct cgroup *cgroup, struct buffer *settings)
{
	target_walk(cgroup, add_cgroup, settings);
}

static int iterate(int program, pid_t pid)
{
	union bpf_iter_link_info scope = { .task.tid = (uint32_t)pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope, .iter_info_len = sizeof(scope));
	AUTO_CLOSE int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);
	AUTO_CLOSE int pass = link < 0 ? link : bpf_iter_create(link);
	char nothing;

	return pass < 0 || read(pass, &nothing, 1) < 0 ? negative_errno() : 0;
}

int census_take(const struct pids *pids, bool with_programs, struct error *error)
{
	for (size_t i = 0; i < pids->count; i++)
		if ((with_programs && iterate(tell_process, pids->items[i]) < 0) ||
		    iterate(adopt_connection, pids->items[i]) < 0)
			return FAIL_ERRNO(error, "cannot look at process %d", pids->items[i]);
	return 0;
}
