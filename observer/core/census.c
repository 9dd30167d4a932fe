#include "observer/core/census.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "bpf/attached_events.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "observer/core/hooks.h"
#include "observer/shared/attach_facts.h"
#include "policy/worker_settings.h"

#define DESCRIPTOR_LIST_MAX ((size_t)64 << 20)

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

static int iterate(int program, pid_t pid, struct buffer *output)
{
	union bpf_iter_link_info scope = { .task.tid = (uint32_t)pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope, .iter_info_len = sizeof(scope));
	AUTO_CLOSE int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);
	AUTO_CLOSE int pass = link < 0 ? link : bpf_iter_create(link);

	return pass < 0 ? pass : read_all(pass, output);
}

/* A socket has no cookie until somebody asks for it. */
static void make_cookies(pid_t pid, struct cursor numbers)
{
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	while (pidfd >= 0 && numbers.left >= sizeof(int)) {
		AUTO_CLOSE int socket =
		        (int)syscall(SYS_pidfd_getfd, pidfd, cursor_little_endian(&numbers, sizeof(int)), 0);
		uint64_t cookie;

		(void)getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	}
}

static int take_process(pid_t pid, bool with_programs)
{
	AUTO(buffer_free) struct buffer without_cookie = BUFFER_UP_TO(DESCRIPTOR_LIST_MAX);
	int r = with_programs ? iterate(tell_process, pid, &without_cookie) : 0;

	if (r == 0)
		r = iterate(adopt_connection, pid, &without_cookie);
	if (r < 0 || without_cookie.length == 0)
		return r;
	make_cookies(pid, CURSOR_OVER(without_cookie.data, without_cookie.length));
	return iterate(adopt_connection, pid, &without_cookie);
}

int census_take(const struct pids *pids, bool with_programs, struct error *error)
{
	for (size_t i = 0; i < pids->count; i++) {
		int r = take_process(pids->items[i], with_programs);

		if (r < 0)
			return FAIL(error, -r, "cannot look at process %d: %s", pids->items[i], strerror(-r));
	}
	return 0;
}
