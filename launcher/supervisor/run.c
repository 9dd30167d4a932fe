/* The steps of a run, in order. Each part is given only what it needs of `struct run`. */
#include "launcher/supervisor/run.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/store.h"
#include "launcher/changes/checkpoint.h"
#include "launcher/changes/guard.h"
#include "launcher/changes/hard_links.h"
#include "launcher/confine/confine.h"
#include "launcher/conversation/conversation.h"
#include "launcher/gate/gate.h"
#include "launcher/reader/reader.h"
#include "launcher/summary/summary.h"
#include "launcher/supervisor/broker.h"
#include "launcher/supervisor/control.h"
#include "launcher/supervisor/creation.h"
#include "launcher/supervisor/descendants.h"
#include "launcher/supervisor/janitor.h"
#include "launcher/supervisor/machine.h"
#include "launcher/supervisor/observe.h"
#include "launcher/supervisor/private_home.h"
#include "launcher/supervisor/retention.h"
#include "policy/request.h"

struct run {
	struct machine machine;
	struct plan plan;
	/* Borrows the plan's rules, and gains those of `agentjail allow`. */
	struct policy live_policy;
	struct run_folder folder;
	struct cgroup cgroup;
	struct private_home home;
	struct janitor janitor;
	struct supervisor supervisor;
	struct broker broker;
	struct summary summary;
	/* It waits for the `start` event. */
	struct buffer secrets_event;
	struct conversation conversation;
	/* Each may be NULL. */
	const struct decision_hook *hook;
	struct observation *observation;
	struct gate *gate;
};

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

static int make_plan(struct run *run, const struct options *options, struct error *error)
{
	int r = machine_examine(&run->machine, options, error);

	if (r < 0 || (!options->no_gate && (r = gate_check_nesting(error)) < 0))
		return r;
	run_folder_choose_id(&run->folder, &run->machine.request.places);
	run->machine.request.run_id = run->folder.id;
	return plan_make(&run->plan, &run->machine.request, error);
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
	const struct cgroup_tree *tree = &run->machine.cgroups;

	if (cgroup_prepare(&run->cgroup, tree, run->folder.id, &plan->policy, error) == 0)
		return 0;
	/* A scope is slow to get and leaves the caller's own limits, so it is not for every run. */
	if ((cgroup_need(plan) || plan->options->observe) && cgroup_scope_is_available(tree)) {
		sigprocmask(SIG_SETMASK, &run->supervisor.child.signals, NULL);
		cgroup_exec_in_scope(plan->options->argv, plan->options->profile_texts, run->folder.id);
		supervisor_block_signals(&run->supervisor);
	}
	return do_without_cgroup(run, error);
}

static int make_cgroup(struct run *run, struct error *error)
{
	if (run->cgroup.folder && cgroup_create(&run->cgroup, &run->plan.policy, error) < 0)
		return do_without_cgroup(run, error);
	return 0;
}

static int start_child(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;
	int r = create_planned_files(plan, error);

	if (r < 0)
		return r;
	if (plan->temporary_folder && mkdir(plan->temporary_folder, 0700) < 0)
		return FAIL_ERRNO(error, "cannot make the temporary folder %s", plan->temporary_folder);
	if ((r = private_home_enter(&run->home, plan, error)) < 0)
		return r;
	return child_start(&run->supervisor.child, plan, &run->cgroup, error);
}

/* Some hosts refuse mounts only once the namespace is made, so the way to find out is to try. If they do,
 * a new plan takes the old one's place: nothing may keep a pointer into the plan until this has returned. */
static int await_namespace(struct run *run, struct error *error)
{
	int r = child_await_namespace(&run->supervisor.child, error);

	if (r != MOUNTS_UNAVAILABLE)
		return r;
	run->machine.obstacle = *error;
	run->machine.request.mounts_obstacle = run->machine.obstacle.text;
	if (run->plan.temporary_folder)
		rmdir(run->plan.temporary_folder);
	private_home_leave(&run->home, &run->plan);
	plan_free(&run->plan);
	if ((r = plan_make(&run->plan, &run->machine.request, error)) < 0 ||
	    (r = start_child(run, error)) < 0)
		return r;
	return child_await_namespace(&run->supervisor.child, error);
}

static void say_notes(const struct run *run)
{
	const struct plan *plan = &run->plan;
	bool no_cgroup = !run->cgroup.name, no_mounts = !plan->layers[LAYER_MOUNTS];

	if (!plan->options->quiet && (no_cgroup || no_mounts))
		say("running without the %s (details: agentjail doctor)", no_cgroup && no_mounts
		                                                                  ? "cgroup and mounts layers"
		                                                          : no_cgroup ? "cgroup layer"
		                                                                      : "mounts layer");
	notes_say(&plan->notes, plan->options->quiet ? NOTE_WARNING : NOTE_INFO);
}

static int exit_status(const struct outcome *outcome)
{
	if (outcome->timed_out || outcome->is_out_of_tokens)
		return EXIT_TIMEOUT;
	return WIFSIGNALED(outcome->wait_status) ? 128 + WTERMSIG(outcome->wait_status)
	                                         : WEXITSTATUS(outcome->wait_status);
}

static void read_counters(const struct cgroup *cgroup, const struct policy *policy, struct outcome *outcome)
{
	outcome->memory_peak = cgroup_read_number(cgroup, "memory.peak", NULL);
	if (policy_limit(policy, KEY_MEMORY))
		outcome->memory_kills = cgroup_read_number(cgroup, "memory.events", "oom_kill");
	if (policy_limit(policy, KEY_PIDS))
		outcome->refused_forks = cgroup_read_number(cgroup, "pids.events", "max");
}

static void say_outcome(const struct run *run)
{
	const struct policy *policy = &run->plan.policy;
	const struct options *options = run->plan.options;
	const struct outcome *outcome = &run->supervisor.outcome;
	const struct run_folder *folder = &run->folder;

	if (folder->record.lost > 0)
		say("the record in %s is incomplete: %s", folder->path, strerror(folder->record.lost_cause));
	if (outcome->stopped_on)
		say("the run was stopped at its first %s", outcome->stopped_on);
	if (options->quiet)
		return;
	if (!options->learning)
		summary_print(&run->summary,
		              &(struct summary_terms){ options->audit, folder->is_named ? folder->path : NULL,
		                                       options->argv, &run->plan.redactor });
	if (outcome->timed_out)
		say("the run reached its timeout of %s", policy_limit(policy, KEY_TIMEOUT)->value);
	if (outcome->is_out_of_tokens)
		say("the run reached its limit of %s tokens", policy_limit(policy, KEY_MAX_TOKENS)->value);
	if (outcome->memory_kills > 0)
		say("a process was killed at the memory limit of %s",
		    policy_limit(policy, KEY_MEMORY)->value);
	if (outcome->refused_forks > 0)
		say("the run reached its limit of %s processes and threads",
		    policy_limit(policy, KEY_PIDS)->value);
}

static int open_control(struct run *run, struct control **control, struct error *error)
{
	const struct control_config config = {
		.fifo = run->janitor.control_fifo,
		.plan = &run->plan,
		.live_policy = &run->live_policy,
		.view = &run->conversation.view,
		.folder = &run->folder,
		.supervisor = &run->supervisor,
	};

	return control_open(control, &config, error);
}

/* The rest of a run's end reads the workspace, and could hang as well. */
static void end_if_due(void *context)
{
	struct run *run = context;

	if (!supervisor_is_due_to_end(&run->supervisor))
		return;
	int status = exit_status(&run->supervisor.outcome);
	say("warning: the run ends while a file system does not answer, so its changes to files were not "
	    "checked");
	descendants_end(&run->supervisor, &run->cgroup);
	run_folder_record_end(&run->folder, &run->supervisor.outcome, status);
	observe_send_seal(run->observation);
	_exit(status);
}

static int open_gate(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;
	struct child *child = &run->supervisor.child;
	struct gate_config config = {
		.filter = child->filter,
		.audit = plan->options->audit,
		.trace_allowed = plan->options->learning,
		.hook = run->hook,
		.on_stall = end_if_due,
		.stall_context = run,
		.policy = &run->live_policy,
		.home = plan->places.home,
		.copies = &plan->settings.served,
		.loop = run->supervisor.loop,
		.record = &run->folder.record,
		.broker = run->broker.channel.fd,
	};

	for (size_t i = 0; i < plan->policy.count; i++)
		policy_append(&run->live_policy, plan->policy.rules[i]);
	int r = child_await_confined(child, error);
	if (r < 0 || !plan->layers[LAYER_GATE])
		return r;
	r = gate_check_reach(child->pid, error);
	return r < 0 ? r : gate_open(&config, take_fd(&child->listener), &run->gate, error);
}

/* The one addition to a finished plan: it takes a process to learn these, and making a plan starts none. */
static int learn_secrets(struct run *run, struct error *error)
{
	run->secrets_event = BUFFER_UP_TO(RECORD_LINE_MAX);
	return secrets_learn(&run->plan, run->observation || policy_uses_broker(&run->plan.policy),
	                     &run->plan.redactor, &run->secrets_event, error);
}

static int open_summary(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;
	const struct listener stop = { stop_on_alert, &run->supervisor.stop_cause };
	int r = summary_open(&run->summary, run->folder.fd,
	                     (struct site){ plan->places.home, plan->workspace }, error);

	if (r < 0 || !policy_find(&plan->policy, KEY_STOP_ON))
		return r;
	return summary_listen(&run->summary, run->supervisor.loop, stop, error);
}

/* The observer takes only a confined process, and may make the cgroup that the first event names. */
static int begin_record(struct run *run, struct error *error)
{
	const struct observe_config config = {
		.plan = &run->plan,
		.supervisor = &run->supervisor,
		.folder = &run->folder,
		.cgroup = &run->cgroup,
	};
	struct child *child = &run->supervisor.child;
	int r = run->observation ? child_await_confined(child, error) : 0;

	if (r < 0 || (r = observe_begin(run->observation, &config, error)) < 0)
		return r;
	r = run_folder_record_start(&run->folder, &run->plan, child->pid, run->cgroup.name, error);
	if (r >= 0)
		(void)record_write_lines(&run->folder.record, run->secrets_event.data,
		                         run->secrets_event.length);
	return r;
}

/* Meanwhile the child confines itself. Nothing of the agent's runs unless all of this works. */
static int supervise(struct run *run, struct error *error)
{
	AUTO(checkpoint_free) struct checkpoint checkpoint = CHECKPOINT_NONE;
	AUTO(guard_free) struct guard guard = { 0 };
	AUTO(control_close) struct control *control = NULL;
	const struct plan *plan = &run->plan;
	struct outcome *outcome = &run->supervisor.outcome;

	int r = loop_open(&run->supervisor.loop);
	if (r < 0)
		return FAIL(error, EMFILE, "cannot make the event loop: %s", strerror(-r));
	remains_sweep(&plan->places);
	if ((r = remains_list(&run->janitor.remains, run->cgroup.folder, run->janitor.control_fifo, error)) <
	    0)
		return r;
	if ((r = run_folder_open(&run->folder, plan, error)) < 0 ||
	    (r = open_control(run, &control, error)) < 0)
		return r;
	if ((r = await_namespace(run, error)) < 0 || (r = capabilities_drop(NULL, error)) < 0)
		return r;
	if ((r = learn_secrets(run, error)) < 0 || (r = open_summary(run, error)) < 0)
		return r;
	if ((r = conversation_open(&run->conversation, plan, &run->summary, run->supervisor.loop, error)) < 0)
		return r;
	if ((r = guard_begin(&guard, plan, error)) < 0 ||
	    (r = hard_links_separate(plan, &guard.coverage.install_markers, error)) < 0)
		return r;
	if ((r = checkpoint_take(&checkpoint, plan, run->folder.id, &guard.coverage.reached, error)) < 0)
		return r;
	if ((r = broker_start(&run->broker, plan, &run->folder, &run->supervisor, error)) < 0)
		return r;
	if ((r = begin_record(run, error)) < 0 || (r = open_gate(run, error)) < 0)
		return r;
	observe_hold_connects(run->observation, run->gate);
	say_notes(run);
	checkpoint_report(&checkpoint, plan, &run->folder);

	r = supervisor_watch(&run->supervisor, policy_limit(&plan->policy, KEY_TIMEOUT));
	descendants_end(&run->supervisor, &run->cgroup);
	gate_close(&run->gate);
	broker_finish(&run->broker);
	if (r < 0)
		say("the supervisor failed, and ended the run: %s", strerror(-r));
	int status = r < 0 ? EXIT_OWN_FAILURE : exit_status(outcome);
	observe_finish(run->observation);
	read_counters(&run->cgroup, &plan->policy, outcome);
	janitor_remove_jail(&run->janitor, take_fd(&run->supervisor.child.mount_namespace));
	guard_finish(&guard, plan, &run->folder, checkpoint.is_taken);
	checkpoint_finish(&checkpoint);
	checkpoint_report(&checkpoint, plan, &run->folder);
	summary_catch_up(&run->summary);
	if (!run->summary.has_model_call)
		sessions_record(plan, time_now_us() - (time_monotonic_us() - run->folder.started_us),
		                &run->folder.record);
	run_folder_record_end(&run->folder, outcome, status);
	observe_send_seal(run->observation);
	say_outcome(run);
	private_home_name_leftovers(&run->home, plan);
	return status;
}

int run_command(const struct options *options, const struct decision_hook *hook, struct error *error)
{
	/* It lasts as long as the process. */
	static struct run run = { .folder = RUN_FOLDER_NONE,
		                  .cgroup.fd = -1,
		                  .conversation = CONVERSATION_NONE,
		                  .home.lock = -1,
		                  .supervisor.child = CHILD_NONE };

	run.hook = hook;
	int r = check_standard_streams(error);
	if (r < 0 || (r = make_plan(&run, options, error)) < 0)
		return r;
	retention_apply(&run.plan);

	/* From here on there is something to undo: for a limit, this process moves to another cgroup. */
	supervisor_block_signals(&run.supervisor);
	if ((r = choose_cgroup(&run, error)) < 0)
		return r;
	if ((r = supervisor_leave_front(&run.supervisor, error)) < 0) {
		cgroup_remove(&run.cgroup);
		return r;
	}
	/* Orphans then stay this process's descendants: to be ended with the run, and read by the gate. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	/* The janitor starts before the jail's cgroup and folders are made, so no kill can leave one behind.
	 */
	run.janitor = (struct janitor){
		.cgroup = &run.cgroup,
		.remains.temporary_folder = run.machine.request.temporary_folder,
		.remains.broker_folder = run.plan.broker.folder ? must_strdup(run.plan.broker.folder) : NULL,
		.control_fifo = store_part_path(&run.plan.places, STORE_LIVE, run.folder.id),
		.remains.view_file = run.plan.view_file ? must_strdup(run.plan.view_file) : NULL,
		.channel = -1,
	};
	r = janitor_start(&run.janitor, error);
	if (r >= 0 && run.plan.options->observe)
		r = observe_connect(&run.observation, error);
	if (r >= 0)
		r = make_cgroup(&run, error);
	if (r >= 0)
		r = start_child(&run, error);
	if (r >= 0)
		r = supervise(&run, error);
	if (r < 0) {
		child_abandon(&run.supervisor.child);
		broker_finish(&run.broker);
		run_folder_discard(&run.folder);
	}
	conversation_close(&run.conversation);
	private_home_leave(&run.home, &run.plan);
	janitor_dismiss(&run.janitor);
	janitor_await(&run.janitor);
	return r;
}
