#include "launcher/supervisor/run.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/changes/guard.h"
#include "launcher/confine/confine.h"
#include "launcher/gate/gate.h"
#include "launcher/supervisor/control.h"
#include "launcher/supervisor/observe.h"

/* A folder's descriptor would be a way around the mounts. */
static int check_standard_streams(struct error *error)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		struct stat status;

		if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
			return FAIL(error, EISDIR,
			            "descriptor %d is a folder, which the jail must not inherit", fd);
	}
	return 0;
}

static const struct rule *cgroup_need(const struct plan *plan)
{
	const struct rule *limit = cgroup_first_limit(&plan->policy);

	return limit ? limit : plan_requirement(plan, LAYER_CGROUP);
}

/* `error` holds the cause. It is a failure only if a rule needs the cgroup. */
static int do_without_cgroup(struct run *run, struct error *error)
{
	const struct rule *need = cgroup_need(&run->plan);
	struct error cause = *error;

	cgroup_free(&run->cgroup);
	if (!need)
		return 0;
	return FAIL(error, ENOTSUP, "%s: cannot enforce '%s = %s': %s; see agentjail doctor", need->origin,
	            key_table[need->key].name, need->value, cause.text);
}

static int choose_cgroup(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;

	if (cgroup_prepare(&run->cgroup, &plan->cgroups, run->id, &plan->policy, error) == 0)
		return 0;
	/* A scope is slow to get and leaves the caller's own limits, so it is not for every run. */
	if ((cgroup_need(plan) || plan->options->observe) && cgroup_scope_is_available(&plan->cgroups)) {
		sigprocmask(SIG_SETMASK, &run->caller_signals, NULL);
		cgroup_exec_in_scope(plan->options->argv, run->id);
		supervisor_block_signals(run);
	}
	return do_without_cgroup(run, error);
}

static int make_cgroup(struct run *run, struct error *error)
{
	if (run->cgroup.folder && cgroup_create(&run->cgroup, &run->plan.policy, error) < 0)
		return do_without_cgroup(run, error);
	run->plan.layers[LAYER_CGROUP] = run->cgroup.fd >= 0;
	return 0;
}

static int start_child(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;

	if (plan->has_temporary_folder && !run->made_temporary_folder &&
	    mkdir(plan->temporary_folder, 0700) < 0)
		return FAIL_ERRNO(error, "cannot make the temporary folder %s", plan->temporary_folder);
	run->made_temporary_folder = plan->has_temporary_folder;
	return child_start(run, error);
}

/* Some hosts refuse mounts only once the namespace is made, so the way to find out is to try. */
static int settle_mounts(struct run *run, struct error *error)
{
	int r = child_await_mounts(run, error);

	if (r != MOUNTS_UNAVAILABLE)
		return r;
	struct error obstacle = *error;
	if ((r = plan_settle(&run->plan, obstacle.text, error)) < 0 || (r = start_child(run, error)) < 0)
		return r;
	return child_await_mounts(run, error);
}

static void say_notes(const struct plan *plan)
{
	bool no_cgroup = !plan->layers[LAYER_CGROUP], no_mounts = !plan->layers[LAYER_MOUNTS];

	if (!plan->options->quiet && (no_cgroup || no_mounts))
		say("running without the %s (details: agentjail doctor)", no_cgroup && no_mounts
		                                                                  ? "cgroup and mounts layers"
		                                                          : no_cgroup ? "cgroup layer"
		                                                                      : "mounts layer");
	for (size_t i = 0; i < plan->notes.count; i++)
		if (!plan->options->quiet || text_after(plan->notes.items[i], "warning: "))
			say("%s", plan->notes.items[i]);
}

static int exit_status(const struct run *run)
{
	if (run->timed_out)
		return EXIT_TIMEOUT;
	return WIFSIGNALED(run->wait_status) ? 128 + WTERMSIG(run->wait_status)
	                                     : WEXITSTATUS(run->wait_status);
}

static void read_counters(struct run *run)
{
	run->memory_peak = cgroup_read_number(&run->cgroup, "memory.peak", NULL);
	if (policy_limit(&run->plan.policy, KEY_MEMORY))
		run->memory_kills = cgroup_read_number(&run->cgroup, "memory.events", "oom_kill");
	if (policy_limit(&run->plan.policy, KEY_PIDS))
		run->refused_forks = cgroup_read_number(&run->cgroup, "pids.events", "max");
}

static void say_outcome(const struct run *run)
{
	const struct policy *policy = &run->plan.policy;

	if (run->record.lost > 0)
		say("the record in %s is incomplete: %s", run->folder, strerror(run->record.lost_cause));
	if (run->plan.options->quiet)
		return;
	if (!run->plan.options->learning)
		refusals_print(&run->refusals, run->plan.options->audit,
		               run->plan.options->record ? run->folder : NULL);
	if (run->timed_out)
		say("the run reached its timeout of %s", policy_limit(policy, KEY_TIMEOUT)->value);
	if (run->memory_kills > 0)
		say("a process was killed at the memory limit of %s",
		    policy_limit(policy, KEY_MEMORY)->value);
	if (run->refused_forks > 0)
		say("the run reached its limit of %s processes and threads",
		    policy_limit(policy, KEY_PIDS)->value);
}

static int open_gate(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;
	struct gate_config config = {
		.filter = filter_options_for(plan),
		.audit = plan->options->audit,
		.trace_allowed = plan->options->learning,
		.witness = run->witness,
		.policy = &plan->policy,
		.home = plan->places.home,
		.loop = run->loop,
		.record = &run->record,
		.refusals = &run->refusals,
	};

	int r = child_await_confined(run, error);

	if (r < 0 || !plan->layers[LAYER_GATE])
		return r;
	r = gate_check_reach(run->command, error);
	return r < 0 ? r : gate_open(&config, take_fd(&run->listener), &run->gate, error);
}

/* The observer takes only a confined process, and may make the cgroup that the first event names. */
static int begin_record(struct run *run, struct error *error)
{
	int r = run->observation ? child_await_confined(run, error) : 0;

	if (r >= 0)
		r = observe_begin(run, error);
	return r < 0 ? r : run_record_start(run, error);
}

/* Meanwhile the child confines itself. Nothing of the agent's runs unless all of this works. */
static int supervise(struct run *run, struct error *error)
{
	AUTO(guard_free) struct guard guard = { 0 };
	AUTO(control_close) struct control *control = NULL;

	plan_collect_secrets(&run->plan);
	int r = loop_open(&run->loop);
	if (r < 0)
		return FAIL(error, EMFILE, "cannot make the event loop: %s", strerror(-r));
	if ((r = run_folder_open(run, error)) < 0 || (r = control_open(&control, run, error)) < 0 ||
	    (r = settle_mounts(run, error)) < 0 || (r = capabilities_drop(NULL, error)) < 0 ||
	    (r = guard_begin(&guard, &run->plan.policy, error)) < 0 || (r = begin_record(run, error)) < 0 ||
	    (r = open_gate(run, error)) < 0)
		return r;
	if (run->gate)
		observe_hold_connects(run->observation, run->gate);
	say_notes(&run->plan);

	r = supervisor_watch(run);
	descendants_end(run);
	gate_close(&run->gate);
	if (r < 0)
		say("the supervisor failed, and ended the run: %s", strerror(-r));
	int status = r < 0 ? EXIT_OWN_FAILURE : exit_status(run);
	observe_finish(run->observation);
	read_counters(run);
	janitor_remove_jail(run);
	guard_finish(&guard, run);
	run_record_end(run, status);
	say_outcome(run);
	return status;
}

int run_command(const struct options *options, const struct witness *witness, struct error *error)
{
	/* Never freed: after two forks, that would copy every page that it is on. */
	static struct run run = { .cgroup.fd = -1,
		                  .folder_fd = -1,
		                  .record.fd = -1,
		                  .channel = -1,
		                  .listener = -1,
		                  .mount_namespace = -1,
		                  .janitor_pipe = -1 };

	run.witness = witness;
	int r = check_standard_streams(error);
	if (r < 0 || (r = plan_make(&run.plan, options, true, error)) < 0 ||
	    (options->observe && (r = observe_connect(&run.observation, error)) < 0))
		return r;
	retention_apply(&run.plan);
	run_choose_id(&run);

	/* From here on there is something to undo: for a limit, this process moves to another cgroup. */
	supervisor_block_signals(&run);
	if ((r = choose_cgroup(&run, error)) < 0)
		return r;
	/* Orphans then stay this process's descendants: to be ended with the run, and read by the gate. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	run_name_transient_files(&run);
	r = run_folder_prepare(&run, error);
	if (r >= 0)
		r = plan_settle(&run.plan, NULL, error);
	/* The janitor starts before the jail's cgroup and folders are made, so no kill can leave one behind.
	 */
	if (r >= 0)
		r = janitor_start(&run, error);
	if (r >= 0)
		r = make_cgroup(&run, error);
	if (r >= 0)
		r = start_child(&run, error);
	if (r >= 0)
		r = supervise(&run, error);
	if (r < 0) {
		child_abandon(&run);
		run_folder_discard(&run);
	}
	janitor_finish(&run);
	return r;
}
