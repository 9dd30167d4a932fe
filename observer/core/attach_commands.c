#include "observer/core/attach_commands.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "observer/core/attach.h"
#include "observer/core/pins.h"
#include "observer/core/registry.h"
#include "observer/core/serve.h"
#include "observer/core/target.h"

#define OBSERVER_WAIT_MS 90000

/* NULL unless programs are attached: the state that a killed observer left may have none. */
static volatile struct enforcement *live_state(uint64_t cgroup)
{
	return pins_hold_links(cgroup) || registry_observer(cgroup) ? pins_open_state(cgroup) : NULL;
}

static int stop_observer(uint64_t cgroup, struct error *error)
{
	pid_t pid = registry_observer(cgroup);
	AUTO_CLOSE int pidfd = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

	/* If it still holds the lock, the number has not gone to another. */
	if (pidfd < 0 || registry_observer(cgroup) != pid)
		return 0;
	if (syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) < 0 && errno != ESRCH)
		return FAIL_ERRNO(error,
		                  "the rules are lifted, but the observer, process %d, cannot be ended", pid);
	if (poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, OBSERVER_WAIT_MS) < 1)
		return FAIL(error, ETIMEDOUT,
		            "the rules are lifted, but the observer, process %d, has not ended", pid);
	return 0;
}

static int detach(const struct cgroup *cgroup, struct error *error)
{
	if (!pins_hold_links(cgroup->id) && !registry_observer(cgroup->id))
		return FAIL(error, ENOENT, "nothing is attached to %s; see agentjail-observer list",
		            cgroup->path);
	pins_remove(cgroup->id);
	int r = stop_observer(cgroup->id, error);
	/* An observer that was only starting has pinned its rules since. */
	pins_remove(cgroup->id);
	registry_sweep(NULL);
	if (r == 0)
		say("detached from %s", cgroup->path);
	return r;
}

static int enforce(const struct cgroup *cgroup, bool is_on, struct error *error)
{
	AUTO(enforcement_unmap) volatile struct enforcement *state = live_state(cgroup->id);

	if (!state)
		return FAIL(error, ENOENT, "%s has no rules; attach to it with a --profile", cgroup->path);
	if (is_on && state->is_incomplete)
		return FAIL(error, ENOTSUP,
		            "the audit of %s cannot watch some of its rules, so they could not be enforced; "
		            "attach "
		            "again without them, or with --network-only",
		            cgroup->path);
	state->mode = is_on ? MODE_ENFORCE : MODE_AUDIT;
	say("%s %s", is_on ? "enforcing on" : "only auditing", cgroup->path);
	return 0;
}

static void print_attachment(const struct cgroup *cgroup)
{
	AUTO(enforcement_unmap) volatile struct enforcement *state = live_state(cgroup->id);
	AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(8 * (size_t)PATH_MAX);
	pid_t pid = registry_observer(cgroup->id);
	AUTO_FREE char *observer = pid ? must_format("%d", pid) : must_strdup("none");

	text_append_visible(&path, cgroup->path, strlen(cgroup->path));
	printf("%-8s %-8s %-9s %-9" PRIu64 " %s\n",
	       !state                        ? "observe"
	       : state->mode == MODE_ENFORCE ? "enforce"
	                                     : "audit",
	       !state                  ? "none"
	       : state->has_file_rules ? "all"
	                               : "network",
	       observer, state ? (uint64_t)state->refusals : 0, buffer_text(&path));
}

static int find_cgroups(struct error *error)
{
	int r = core_check_host(error);

	return r < 0 ? r : cgroups_find(error);
}

static int list(int argc, struct error *error)
{
	int r = argc > 1 ? FAIL(error, EINVAL, "list takes no arguments") : find_cgroups(error);

	if (r < 0)
		return r;
	printf("%-8s %-8s %-9s %-9s %s\n", "MODE", "RULES", "OBSERVER", "REFUSALS", "CGROUP");
	registry_sweep(print_attachment);
	return 0;
}

bool is_attach_command(const char *word)
{
	return text_equals(word, "attach") || text_equals(word, "detach") || text_equals(word, "enforce") ||
	       text_equals(word, "list");
}

int attach_command(int argc, char **argv, struct error *error)
{
	AUTO(attach_options_free) struct attach_options options = { 0 };
	AUTO(cgroup_close) struct cgroup cgroup = NO_CGROUP;
	bool attaches = text_equals(argv[0], "attach"), switches = text_equals(argv[0], "enforce");
	bool has_setting =
	        switches && argc > 1 && (text_equals(argv[1], "on") || text_equals(argv[1], "off"));

	if (text_equals(argv[0], "list"))
		return list(argc, error);
	int r = attach_options_parse(&options, argc - has_setting, argv + has_setting, !attaches, error);
	if (r <= 0 && switches && !has_setting)
		return FAIL(error, EINVAL, "say 'enforce on' or 'enforce off', and then the cgroup");
	if (r != 0 || (r = find_cgroups(error)) < 0 || (r = target_open(&options.target, &cgroup, error)) < 0)
		return r;
	registry_sweep(NULL);
	if (switches)
		return enforce(&cgroup, text_equals(argv[1], "on"), error);
	if (!attaches)
		return detach(&cgroup, error);
	r = target_check(&options.target, &cgroup, error);
	return r < 0 ? r : attach(&options, &cgroup, error);
}
