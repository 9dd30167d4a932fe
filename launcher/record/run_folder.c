#include "launcher/record/run_folder.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/proc.h"
#include "common/store.h"
#include "policy/environment.h"

static bool is_empty(int folder)
{
	AUTO_CLOSEDIR DIR *stream = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (!path_is_dot_entry(entry->d_name))
			return false;
	return stream;
}

static bool id_is_taken(const struct places *places, enum store_part part, const char *id)
{
	AUTO_FREE char *path = store_part_path(places, part, id);

	return access(path, F_OK) == 0;
}

/* At hundreds of runs a second, two draw the same id within the hour. */
void run_folder_choose_id(struct run_folder *folder, const struct places *places)
{
	do
		record_choose_id(folder->id);
	while (id_is_taken(places, STORE_RUNS, folder->id) || id_is_taken(places, STORE_LIVE, folder->id));
}

int run_folder_open(struct run_folder *folder, const struct plan *plan, struct error *error)
{
	folder->is_named = plan->record_folder;
	folder->path = folder->is_named ? must_strdup(plan->record_folder)
	                                : store_part_path(&plan->places, STORE_RUNS, folder->id);
	if (make_directories(folder->path, 0700) < 0 ||
	    (folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return FAIL_ERRNO(error, "cannot make the run folder %s", folder->path);
	if (folder->is_named && !is_empty(folder->fd))
		return FAIL(error, EEXIST, "--record: %s is not empty; each run needs a folder of its own",
		            folder->path);
	if (folder->is_named && fchmod(folder->fd, 0700) < 0)
		return FAIL_ERRNO(error, "--record: cannot make %s private", folder->path);

	folder->record = (struct record){ .redactor = &plan->redactor, .source = "launcher" };
	folder->record.fd = openat(folder->fd, RECORD_EVENTS_FILE,
	                           O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	if (folder->record.fd < 0)
		return FAIL_ERRNO(error, "cannot make %s/%s", folder->path, RECORD_EVENTS_FILE);
	return 0;
}

void run_folder_discard(struct run_folder *folder)
{
	if (folder->record.fd < 0)
		return;
	unlinkat(folder->fd, RECORD_EVENTS_FILE, 0);
	if (!folder->is_named)
		(void)remove_tree_at(AT_FDCWD, folder->path);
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

int run_folder_record_start(struct run_folder *folder, const struct plan *plan, pid_t command,
                            const char *cgroup, struct error *error)
{
	struct json_writer event = event_begin(&plan->redactor, time_now_us(), "start", "launcher");
	const struct passwd *user = getpwuid(geteuid());
	struct process_status self = { 0 };
	struct utsname machine;

	(void)process_read_status(getpid(), &self);
	folder->started_us = time_monotonic_us();
	json_put_int(&event, "format", RECORD_FORMAT);
	json_put_string(&event, "run", folder->id);
	json_put_string(&event, "version", AGENTJAIL_VERSION);
	json_put_int(&event, "pid", getpid());
	json_put_int(&event, "pid_start", self.start_ticks);
	json_put_string(&event, "comm", "agentjail");
	json_put_int(&event, "command_pid", command);
	json_put_strings(&event, "argv", plan->options->command);
	json_put_string(&event, "cwd", plan->workspace);
	json_put_string(&event, "workspace", plan->workspace);
	json_put_string(&event, "home", plan->places.home);
	json_put_string(&event, "agent", plan->agent);
	json_put_int(&event, "uid", geteuid());
	json_put_string(&event, "user", user ? user->pw_name : NULL);
	json_put_string(&event, "machine", uname(&machine) == 0 ? machine.nodename : NULL);
	json_put_int(&event, "seal", SEAL_FORMAT);
	json_put_string(&event, "cgroup", cgroup);
	json_open_array(&event, "layers");
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
		if (layer == LAYER_CGROUP ? cgroup != NULL : plan->layers[layer])
			json_put_string(&event, NULL, layer_names[layer]);
	json_close_array(&event);
	json_put_int(&event, "landlock_abi", plan->landlock_abi);
	json_put_bool(&event, "observe", plan->options->observe);
	json_put_bool(&event, "trace", plan->options->trace);
	json_put_bool(&event, "audit", plan->options->audit);
	put_assignments(&event, "labels", &plan->options->labels, NULL);
	put_assignments(&event, "env", &plan->environment, &plan->policy);
	notes_put_json(&plan->notes, &event);
	policy_put_json(&plan->policy, &event, "policy");

	int r = record_write(&folder->record, &event);
	return r < 0 ? FAIL(error, EIO, "cannot write the record in %s: %s", folder->path, strerror(-r)) : 0;
}

void run_folder_record_end(struct run_folder *folder, const struct outcome *outcome, int status)
{
	struct json_writer event = event_begin(NULL, time_now_us(), "end", "launcher");

	json_put_int(&event, "status", status);
	if (WIFSIGNALED(outcome->wait_status))
		json_put_int(&event, "signal", WTERMSIG(outcome->wait_status));
	json_put_bool(&event, "timed_out", outcome->timed_out);
	if (outcome->is_out_of_tokens)
		json_put_bool(&event, "out_of_tokens", true);
	if (outcome->stopped_on)
		json_put_string(&event, "stopped_on", outcome->stopped_on);
	json_put_int(&event, "duration_us", time_monotonic_us() - folder->started_us);
	json_open_object(&event, "usage");
	json_put_int(&event, "cpu_user_us", outcome->cpu_user_us);
	json_put_int(&event, "cpu_system_us", outcome->cpu_system_us);
	/* Without the memory controller, the largest single process is all that is known. */
	json_put_int(&event, "memory_peak",
	             outcome->memory_peak >= 0 ? outcome->memory_peak : outcome->largest_process);
	json_close_object(&event);
	(void)record_write(&folder->record, &event);

	int r = seal_write(folder->fd, &folder->digest);
	if (r < 0) {
		folder->digest = (struct digest){ 0 };
		say("cannot seal the record in %s: %s", folder->path, strerror(-r));
	}
}
