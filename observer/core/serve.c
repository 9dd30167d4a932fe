#include "observer/core/serve.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "observer/core/hooks.h"
#include "observer/core/listener.h"
#include "observer/core/privileges.h"
#include "observer/core/run.h"
#include "observer/core/spawner.h"
#include "observer/core/uprobe.h"
#include "observer/core/users.h"

#define TEND_MS 200

/* BPF gives pids and cgroup levels as the machine's first namespaces have them. Those have fixed inodes. */
static const struct first_namespace {
	const char *path;
	ino_t inode;
	const char *name;
} first_namespaces[] = {
	{ "/proc/self/ns/user", 0xeffffffd, "user" },
	{ "/proc/self/ns/pid", 0xeffffffc, "pid" },
	{ "/proc/self/ns/cgroup", 0xeffffffb, "cgroup" },
};

int core_check_host(struct error *error)
{
	if (geteuid() != 0)
		return FAIL(error, EPERM, "loading BPF takes root: sudo agentjail-observer");
	for (size_t i = 0; i < COUNT_OF(first_namespaces); i++) {
		struct stat details;

		if (stat(first_namespaces[i].path, &details) == 0 &&
		    details.st_ino != first_namespaces[i].inode)
			return FAIL(error, EPERM, "it must run in the host's %s namespace",
			            first_namespaces[i].name);
	}
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return FAIL(error, ENOSYS, "it needs a kernel built with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

/* Each probed process costs descriptors. */
void core_allow_many_fds(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int core_load(bool verbose, struct error *error)
{
	if (!verbose)
		libbpf_set_print(NULL);
	core_allow_many_fds();
	int r = hooks_load(error);
	struct bpf_object *tls = r == 0 ? uprobes_load(error) : NULL;
	if (!tls) {
		error_prefix(error, "cannot start (--verbose has the details)");
		return -EINVAL;
	}
	hooks_add_object(tls);
	if (hooks_denials_missing())
		say("Landlock's denials will not be recorded: %s", hooks_denials_missing());
	/* Loading read all the kernel's types. */
	malloc_trim(0);
	return runs_prepare(error);
}

int core_catch_signals(struct error *error)
{
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	int signals = sigprocmask(SIG_BLOCK, &endings, NULL) < 0 ? -1 : signalfd(-1, &endings, SFD_CLOEXEC);
	return signals < 0 ? FAIL_ERRNO(error, "cannot catch signals") : signals;
}

static int take_clients(int listener, const struct client_limits *limits, struct error *error)
{
	AUTO_CLOSE int signals = core_catch_signals(error);
	struct pollfd watches[] = { { listener, POLLIN, 0 },
		                    { signals, POLLIN, 0 },
		                    { spawner_fd(), POLLIN, 0 } };

	if (signals < 0)
		return signals;
	for (;;) {
		/* In this order, or a client could attach the hooks and leave between the two questions. */
		bool is_busy = users_have_clients();
		is_busy |= hooks_tend();
		if (TEMP_FAILURE_RETRY(poll(watches, COUNT_OF(watches), is_busy ? TEND_MS : -1)) < 0)
			return FAIL_ERRNO(error, "cannot wait for clients");
		if (watches[1].revents)
			return 0;
		if (watches[2].revents)
			return FAIL(error, ECHILD, "the process that starts the workers has died");
		if (!watches[0].revents)
			continue;
		int client = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (client >= 0)
			client_accept(client, limits);
		else if (errno == EMFILE || errno == ENFILE)
			poll(NULL, 0, TEND_MS);
	}
}

int serve(const struct serve_options *options, struct error *error)
{
	int r = core_check_host(error);

	if (r < 0)
		return r;
	signal(SIGPIPE, SIG_IGN);
	AUTO_CLOSE int listener = listener_inherit(error);
	bool owns_path = listener == -ENOENT;
	if (owns_path)
		listener = listener_make(options->socket_path, options->group, error);
	if (listener < 0)
		return listener;
	r = spawner_start(false, error);
	if (r == 0)
		r = cgroups_find(error);
	if (r == 0)
		r = core_load(options->verbose, error);
	if (r == 0)
		r = spawner_share_tracefs(error);
	if (r == 0)
		r = privileges_keep_for_core(error);
	if (r == 0)
		r = run_maps_prepare(options->limits.ring_size, error);
	if (r == 0) {
		say("listening on %s", owns_path ? options->socket_path : "the socket that was passed");
		r = take_clients(listener, &options->limits, error);
	}
	if (owns_path)
		(void)unlink(options->socket_path);
	return r;
}
