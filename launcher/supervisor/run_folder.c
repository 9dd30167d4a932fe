/* The run folder, and the first and last events in it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/proc.h"
#include "common/resolve.h"
#include "launcher/supervisor/control.h"
#include "launcher/supervisor/run.h"
#include "policy/environment.h"

static bool is_empty(int folder)
{
	AUTO_CLOSEDIR DIR *stream = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (!path_is_dot_entry(entry->d_name))
			return false;
	return stream;
}

/* An agent could have left a symlink there, to have the next record written where it likes. */
static int choose_named_folder(struct run *run, struct error *error)
{
	AUTO_FREE char *path = places_absolute(&run->plan.places, run->plan.options->record);
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	for (size_t i = 0; i < resolved.links.count; i += 2)
		if (plan_is_agent_writable(&run->plan, resolved.links.items[i]))
			return FAIL(error, ELOOP, "--record: %s is a symlink where an agent can write",
			            resolved.links.items[i]);
	run->folder = take_pointer(&resolved.path);
	return 0;
}

static bool id_is_taken(const struct run *run, const char *folder)
{
	AUTO_FREE char *path = must_format("%s/%s/%s", run->plan.places.state, folder, run->id);

	return access(path, F_OK) == 0;
}

/* At hundreds of runs a second, two draw the same id within the hour. */
void run_choose_id(struct run *run)
{
	do
		record_choose_id(run->id);
	while (id_is_taken(run, "runs") || id_is_taken(run, CONTROL_FOLDER));
}

void run_name_transient_files(struct run *run)
{
	run->control_fifo = must_format("%s/" CONTROL_FOLDER "/%s", run->plan.places.state, run->id);
	plan_name_temporary_folder(&run->plan);
}

int run_folder_prepare(struct run *run, struct error *error)
{
	struct plan *plan = &run->plan;
	AUTO_FREE char *control_folder = path_parent(run->control_fifo);
	int r = make_directories(control_folder, 0700);

	if (r < 0)
		return FAIL(error, EACCES,
		            "cannot make %s: %s; set XDG_STATE_HOME to a folder that you can write",
		            control_folder, strerror(-r));
	environment_set(&plan->environment, "AGENTJAIL_RUN", run->id);
	if (!plan->options->record) {
		run->folder = must_format("%s/runs/%s", plan->places.state, run->id);
		return 0;
	}
	if ((r = choose_named_folder(run, error)) >= 0 && make_directories(run->folder, 0700) < 0)
		return FAIL_ERRNO(error, "cannot make the run folder %s", run->folder);
	return r;
}

int run_folder_open(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;

	if (make_directories(run->folder, 0700) < 0 ||
	    (run->folder_fd = open(run->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return FAIL_ERRNO(error, "cannot make the run folder %s", run->folder);
	if (plan->options->record && !is_empty(run->folder_fd))
		return FAIL(error, EEXIST, "--record: %s is not empty; each run needs a folder of its own",
		            run->folder);
	if (plan->options->record && fchmod(run->folder_fd, 0700) < 0)
		return FAIL_ERRNO(error, "--record: cannot make %s private", run->folder);

	run->record = (struct record){ .redactor = &plan->redactor, .source = "launcher" };
	run->record.fd = openat(run->folder_fd, RECORD_EVENTS_FILE,
	                        O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	if (run->record.fd < 0)
		return FAIL_ERRNO(error, "cannot make %s/%s", run->folder, RECORD_EVENTS_FILE);
	return 0;
}

void run_folder_discard(struct run *run)
{
	if (run->record.fd < 0)
		return;
	unlinkat(run->folder_fd, RECORD_EVENTS_FILE, 0);
	if (!run->plan.options->record)
		(void)remove_tree_at(AT_FDCWD, run->folder);
}

static void put_assignments(struct json_writer *event, const char *key, const struct strings *list,
                            const struct policy *secrets)
{
	json_open_object(event, key);
	for (size_t i = 0; i < list->count; i++) {
		AUTO_FREE char *name =
		        secrets ? assignment_shown(secrets, list->items[i]) : must_strdup(list->items[i]);
		char *value = strchrnul(name, '=');

		*value = '\0';
		json_put_string(event, name, value + 1);
	}
	json_close_object(event);
}

int run_record_start(struct run *run, struct error *error)
{
	const struct plan *plan = &run->plan;
	struct json_writer event = event_begin(&plan->redactor, time_now_us(), "start", "launcher");
	struct process_status self = { 0 };

	(void)process_read_status(getpid(), &self);
	run->started_us = time_monotonic_us();
	json_put_int(&event, "format", RECORD_FORMAT);
	json_put_string(&event, "run", run->id);
	json_put_string(&event, "version", AGENTJAIL_VERSION);
	json_put_int(&event, "pid", getpid());
	json_put_int(&event, "pid_start", self.start_ticks);
	json_put_string(&event, "comm", "agentjail");
	json_put_int(&event, "command_pid", run->command);
	json_put_strings(&event, "argv", plan->options->command);
	json_put_string(&event, "cwd", plan->workspace);
	json_put_string(&event, "workspace", plan->workspace);
	json_put_string(&event, "home", plan->places.home);
	json_put_string(&event, "agent", plan->agent);
	json_put_int(&event, "uid", geteuid());
	json_put_string(&event, "cgroup", run->cgroup.name);
	json_open_array(&event, "layers");
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
		if (plan->layers[layer])
			json_put_string(&event, NULL, layer_names[layer]);
	json_close_array(&event);
	json_put_int(&event, "landlock_abi", plan->landlock_abi);
	json_put_bool(&event, "observe", plan->options->observe);
	json_put_bool(&event, "trace", plan->options->trace);
	json_put_bool(&event, "audit", plan->options->audit);
	put_assignments(&event, "labels", &plan->options->labels, NULL);
	put_assignments(&event, "env", &plan->environment, &plan->policy);
	json_put_strings(&event, "notes", plan->notes.items);
	policy_put_json(&plan->policy, &event, "policy");

	int r = record_write(&run->record, &event);
	return r < 0 ? FAIL(error, EIO, "cannot write the record in %s: %s", run->folder, strerror(-r)) : 0;
}

void run_record_end(struct run *run, int status)
{
	struct json_writer event = event_begin(NULL, time_now_us(), "end", "launcher");

	json_put_int(&event, "status", status);
	if (WIFSIGNALED(run->wait_status))
		json_put_int(&event, "signal", WTERMSIG(run->wait_status));
	json_put_bool(&event, "timed_out", run->timed_out);
	json_put_int(&event, "duration_us", time_monotonic_us() - run->started_us);
	json_open_object(&event, "usage");
	json_put_int(&event, "cpu_user_us", run->cpu_user_us);
	json_put_int(&event, "cpu_system_us", run->cpu_system_us);
	/* Without the memory controller, the largest single process is all that is known. */
	json_put_int(&event, "memory_peak", run->memory_peak >= 0 ? run->memory_peak : run->largest_process);
	json_close_object(&event);
	(void)record_write(&run->record, &event);
}
