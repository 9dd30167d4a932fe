#include "observer/core/attach.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "common/observer_protocol.h"
#include "common/path.h"
#include "common/record.h"
#include "common/seal.h"
#include "observer/core/census.h"
#include "observer/core/enforcer.h"
#include "observer/core/hooks.h"
#include "observer/core/monitor.h"
#include "observer/core/privileges.h"
#include "observer/core/registry.h"
#include "observer/core/seal_log.h"
#include "observer/core/serve.h"
#include "observer/core/spawner.h"
#include "observer/core/surveyor.h"
#include "observer/core/users.h"
#include "observer/shared/rule_tables.h"

#define TEND_MS 100
#define WORKER_WAIT_MS 60000

struct attachment {
	const struct attach_options *options;
	const struct cgroup *cgroup;
	struct survey_terms terms;
	struct surveyor surveyor;
	struct enforcer enforcer;
	enum enforcement_mode recorded_mode;
	int claim, signals, folder;
	struct record record;
	int64_t started_us;
	struct observer_seal seal;

	struct run run;
	bool has_run;
	/* What a launcher would hold: its sockets to the worker, and to the thread that serves that. */
	int worker, to_monitor[2];
	pthread_t monitor;
	bool has_monitor;
};

static int choose_user(struct attachment *attachment, struct error *error)
{
	const char *named = attachment->options->user;
	const struct passwd *user = named ? getpwnam(named) : getpwnam("agentjail-observer") ?: getpwnam("nobody");

	if (!user)
		return FAIL(error, ENOENT, "there is no user '%s' to parse the traffic as; see --user",
		            named ?: "agentjail-observer");
	if (user->pw_uid == 0 || user->pw_gid == 0)
		return FAIL(error, EPERM, "--user: root must not parse the workload's traffic");
	attachment->terms = (struct survey_terms){ attachment->options, attachment->cgroup,
		                                   attachment->seal.run, user->pw_uid, user->pw_gid };
	return 0;
}

static bool is_empty(int folder)
{
	AUTO_CLOSEDIR DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	const struct dirent *entry = NULL;

	while (listing && (entry = readdir(listing)) && path_is_dot_entry(entry->d_name))
		continue;
	return listing && !entry;
}

/* The folder goes to the worker's user, who adds the bodies. */
static int make_record(struct attachment *attachment, struct error *error)
{
	const char *path = attachment->options->record;
	const int new_file = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
	int r = make_directories(path, 0700);

	if (r < 0)
		return FAIL(error, -r, "cannot make the run folder %s: %s", path, strerror(-r));
	attachment->folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (attachment->folder < 0)
		return FAIL_ERRNO(error, "cannot open the run folder %s", path);
	if (!is_empty(attachment->folder))
		return FAIL(error, EEXIST, "--record: %s is not empty; each run needs a folder of its own",
		            path);
	if (fchmod(attachment->folder, 0700) < 0 ||
	    (attachment->record.fd = openat(attachment->folder, RECORD_EVENTS_FILE, new_file, 0600)) < 0 ||
	    fchown(attachment->folder, attachment->terms.uid, attachment->terms.gid) < 0)
		return FAIL_ERRNO(error, "cannot start the record in %s", path);
	return 0;
}

static int fill_tables(struct attachment *attachment, struct error *error)
{
	AUTO(buffer_free) struct buffer rows = BUFFER_UP_TO(TABLE_ROWS_SIZE_MAX);
	int file = attachment->surveyor.rows;
	int r = lseek(file, 0, SEEK_SET) < 0 ? negative_errno() : read_all(file, &rows);

	if (r < 0)
		return FAIL(error, -r, "cannot read the rules: %s", strerror(-r));
	attachment->enforcer.state->is_incomplete = attachment->surveyor.is_incomplete;
	return enforcer_fill(CURSOR_OVER(rows.data, rows.length), error);
}

static int claim_cgroup(struct attachment *attachment, struct error *error)
{
	const struct cgroup *cgroup = attachment->cgroup;

	attachment->claim = registry_claim(cgroup, error);
	if (attachment->claim >= 0 && attachment->options->audit && pins_are_enforcing(cgroup->id))
		return FAIL(error, EBUSY,
		            "an audit would lift the rules that are enforced on %s; if you mean that, first "
		            "say 'enforce off' or 'detach'",
		            cgroup->path);
	return attachment->claim;
}

/* All that takes more than the core's capabilities. The workload notices none of it. */
static int prepare(struct attachment *attachment, struct error *error)
{
	const struct attach_options *options = attachment->options;
	bool has_rules = options->profiles.count > 0;
	int r = has_rules ? pins_check(error) : 0;

	if (r < 0 || (r = choose_user(attachment, error)) < 0 ||
	    (r = surveyor_start(&attachment->surveyor, &attachment->terms, error)) < 0 ||
	    (r = spawner_start(true, error)) < 0 || (r = claim_cgroup(attachment, error)) < 0 ||
	    (r = attachment->signals = core_catch_signals(error)) < 0 ||
	    (r = make_record(attachment, error)) < 0 || (r = core_load(options->verbose, error)) < 0 ||
	    (r = census_load(attachment->cgroup, error)) < 0)
		return r;
	if (has_rules && (r = enforcer_attach(&attachment->enforcer, attachment->cgroup,
	                                      !options->network_only, error)) < 0)
		return r;
	r = surveyor_finish(&attachment->surveyor, &attachment->enforcer.lsm_missing, attachment->record.fd,
	                    error);
	if (r == 0 && has_rules)
		r = fill_tables(attachment, error);
	return r < 0 ? r : privileges_keep_for_core(error);
}

static void *serve_worker(void *argument)
{
	struct attachment *attachment = argument;

	monitor_run(&attachment->run, attachment->to_monitor[1]);
	return NULL;
}

static int open_run(struct attachment *attachment, struct error *error)
{
	const struct run_terms terms = {
		.cgroup = attachment->cgroup,
		.uid = attachment->terms.uid,
		.gid = attachment->terms.gid,
		.flags = RUN_ANY_TASK | RUN_ATTACHED |
		         (attachment->options->metadata_only ? RUN_METADATA_ONLY : 0),
		.ring_size = attachment->options->ring_size,
		.cache = users_cache(attachment->terms.uid),
		.root = -1,
	};

	if (terms.cache < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, attachment->to_monitor) < 0)
		return FAIL_ERRNO(error, "cannot prepare for the worker");
	int r = run_maps_prepare(terms.ring_size, error);
	if (r < 0)
		return r;
	attachment->has_run = true;
	attachment->worker = run_open(&attachment->run, &terms, error);
	if (attachment->worker < 0)
		return attachment->worker;
	r = pthread_create(&attachment->monitor, NULL, serve_worker, attachment);
	attachment->has_monitor = r == 0;
	return r != 0 ? FAIL(error, r, "cannot start a thread: %s", strerror(r)) : 0;
}

static int start_worker(struct attachment *attachment, struct error *error)
{
	AUTO(buffer_free) struct buffer cgroups = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX / 2);
	const struct worker_message start = { .kind = WORKER_START };
	const int fds[START_FDS] = {
		[START_FOLDER] = attachment->folder,
		[START_EVENTS] = attachment->record.fd,
		[START_SETTINGS] = attachment->surveyor.settings,
	};
	struct observer_reply reply = { 0 };

	census_list_cgroups(attachment->cgroup, &cgroups);
	int r = cgroups.overflowed ? -E2BIG : write_all(fds[START_SETTINGS], cgroups.data, cgroups.length);
	if (r == 0)
		r = message_send(attachment->worker, &start, sizeof(start), fds, START_FDS);
	if (r == 0)
		r = message_await(attachment->worker, WORKER_WAIT_MS, &reply, sizeof(reply), NULL, 0);
	surveyor_close(&attachment->surveyor);
	if (r < 0)
		return FAIL(error, -r, "cannot start the worker: %s", strerror(-r));
	return reply.result < 0 ? FAIL(error, EIO, "%.*s", (int)sizeof(error->text) - 1, reply.text) : 0;
}

static int await_worker(const struct attachment *attachment, enum worker_message_kind kind)
{
	struct worker_message message;
	int r = message_await(attachment->worker, WORKER_WAIT_MS, &message, sizeof(message), NULL, 0);

	return r == 0 && message.kind != kind ? -EPROTO : r;
}

/* Each process is probed as if a gate held its connect, so that all is in place when the user is told so. */
static int take_census(const struct attachment *attachment, struct error *error)
{
	AUTO(pids_free) struct pids pids = target_processes(attachment->cgroup);
	bool is_whole = !attachment->options->metadata_only;
	int r = census_take(&pids, is_whole, error);

	for (size_t i = 0; r == 0 && is_whole && i < pids.count; i++) {
		const struct worker_message probe = { .kind = WORKER_CONNECT, .pid = pids.items[i] };

		r = message_send(attachment->worker, &probe, sizeof(probe), NULL, 0);
		if (r < 0 || (r = await_worker(attachment, WORKER_PROBED)) < 0)
			error_set(error, "the worker did not probe process %d: %s", probe.pid, strerror(-r));
	}
	return r;
}

static int begin(struct attachment *attachment, struct error *error)
{
	const struct attach_options *options = attachment->options;
	int r = prepare(attachment, error);

	if (r < 0 || (r = open_run(attachment, error)) < 0 || (r = start_worker(attachment, error)) < 0 ||
	    (r = take_census(attachment, error)) < 0)
		return r;
	if (attachment->enforcer.state) {
		attachment->recorded_mode = options->audit ? MODE_AUDIT : MODE_ENFORCE;
		r = enforcer_start(&attachment->enforcer, attachment->recorded_mode, !options->until_exit,
		                   error);
	} else if (pins_hold_links(attachment->cgroup->id)) {
		say("earlier rules stay in force, and without a --profile their refusals are not recorded");
	}
	if (r == 0)
		say("attached to %s: %s, in %s", attachment->cgroup->path,
		    !attachment->enforcer.state ? "recording"
		    : options->audit            ? "auditing"
		                                : "enforcing",
		    options->record);
	return r;
}

static void record_switch(struct attachment *attachment)
{
	enum enforcement_mode mode = attachment->enforcer.state ? attachment->enforcer.state->mode : MODE_OFF;

	if (mode == attachment->recorded_mode || mode == MODE_OFF)
		return;
	attachment->recorded_mode = mode;
	struct json_writer event = event_begin(NULL, time_now_us(), "mode", "kernel");
	json_put_string(&event, "mode", mode == MODE_ENFORCE ? "enforce" : "audit");
	(void)record_write(&attachment->record, &event);
}

/* Returns why it is over, or NULL if the worker has died. */
static const char *watch(struct attachment *attachment)
{
	struct pollfd watches[] = { { attachment->signals, POLLIN, 0 }, { attachment->worker, POLLIN, 0 } };
	struct worker_message message;

	for (;;) {
		(void)poll(watches, COUNT_OF(watches), TEND_MS);
		record_switch(attachment);
		if (watches[0].revents)
			return "it was told to stop";
		if (watches[1].revents &&
		    message_receive(attachment->worker, &message, sizeof(message), NULL, 0) < 0)
			return NULL;
		if (target_is_gone(attachment->cgroup))
			return "the cgroup was removed";
		(void)hooks_tend();
	}
}

static void close_run(struct attachment *attachment)
{
	if (attachment->has_monitor) {
		(void)message_send(attachment->to_monitor[0], "", 1, NULL, 0);
		if (attachment->started_us)
			(void)await_worker(attachment, WORKER_DONE);
		close_fd(&attachment->worker);
		/* This ends the thread even if the worker hangs. */
		shutdown(attachment->run.requests, SHUT_RDWR);
		pthread_join(attachment->monitor, NULL);
	}
	if (attachment->has_run)
		run_close(&attachment->run);
}

/* Only enforcement is worth keeping with nobody to record it. Returns whether it stays. */
static bool settle_rules(const struct attachment *attachment)
{
	volatile struct enforcement *state = attachment->enforcer.state;
	bool is_gone = target_is_gone(attachment->cgroup);
	bool stays = state && state->mode == MODE_ENFORCE && !attachment->options->until_exit && !is_gone;

	if (is_gone || (state && !stays))
		pins_remove(attachment->cgroup->id);
	/* An observer with no profile leaves earlier rules as they are. */
	return stays || pins_are_enforcing(attachment->cgroup->id);
}

static void record_end(struct attachment *attachment, const char *reason, bool keeps_enforcing)
{
	if (!reason) {
		struct json_writer gap = event_begin(NULL, time_now_us(), "gap", "kernel");

		json_put_string(&gap, "what", "observer");
		json_put_string(&gap, "reason", "the worker died");
		(void)record_write(&attachment->record, &gap);
	}
	struct json_writer event = event_begin(NULL, time_now_us(), "end", "kernel");
	json_put_string(&event, "reason", reason ?: "the worker died");
	json_put_bool(&event, "enforcing", keeps_enforcing);
	json_put_int(&event, "duration_us", time_monotonic_us() - attachment->started_us);
	(void)record_write(&attachment->record, &event);
}

static void seal_record(struct attachment *attachment)
{
	struct digest digest;
	int r = seal_write(attachment->folder, &digest);

	if (r < 0) {
		say("cannot seal the record in %s: %s", attachment->options->record, strerror(-r));
		return;
	}
	memcpy(attachment->seal.digest, digest.text, sizeof(digest.text));
	seal_log(&attachment->seal, getuid());
}

static int see_through(struct attachment *attachment, struct error *error)
{
	attachment->started_us = time_monotonic_us();
	const char *reason = watch(attachment);
	bool keeps_enforcing = settle_rules(attachment);

	close_run(attachment);
	record_end(attachment, reason, keeps_enforcing);
	seal_record(attachment);
	if (keeps_enforcing)
		say("the rules stay in force until: agentjail-observer detach --cgroup %s",
		    attachment->cgroup->path);
	return reason ? 0 : FAIL(error, ECHILD, "the worker died, so the record ends here");
}

int attach(const struct attach_options *options, const struct cgroup *cgroup, struct error *error)
{
	struct attachment attachment = {
		.options = options,
		.cgroup = cgroup,
		.surveyor = NO_SURVEYOR,
		.claim = -1,
		.signals = -1,
		.folder = -1,
		.record = { .fd = -1, .source = "kernel" },
		.worker = -1,
		.to_monitor = { -1, -1 },
	};

	record_choose_id(attachment.seal.run);
	signal(SIGPIPE, SIG_IGN);
	core_allow_many_fds();
	int r = begin(&attachment, error);
	if (r == 0) {
		r = see_through(&attachment, error);
	} else {
		close_run(&attachment);
		if (attachment.record.fd >= 0)
			(void)unlinkat(attachment.folder, RECORD_EVENTS_FILE, 0);
	}
	surveyor_close(&attachment.surveyor);
	enforcer_close(&attachment.enforcer);
	registry_release(cgroup->id, &attachment.claim);
	return r;
}
