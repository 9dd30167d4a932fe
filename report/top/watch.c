#include "report/top/watch.h"

#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/places.h"
#include "common/record.h"
#include "common/text.h"
#include "report/record/store.h"

/* CPU time is counted in ticks, so a shorter interval would be mostly noise. */
#define MEASURE_INTERVAL_US 900000
/* Summaries may take a tenth of the time. */
#define SUMMARY_REST_FACTOR 9

static void watched_free(struct watched *watched)
{
	summary_free(&watched->summary);
	run_free(&watched->run);
	queue_free(&watched->queue);
	free(watched->link);
	free(watched);
}

static void add_if_new(struct watch *watch, const char *link)
{
	struct error ignored;

	for (size_t i = 0; i < watch->count; i++)
		if (text_equals(watch->runs[i]->link, link))
			return;
	struct watched *watched = must_calloc(1, sizeof(*watched));
	AUTO_FREE char *events = path_join(link, RECORD_EVENTS_FILE);
	queue_open(&watched->queue, open(events, O_RDONLY | O_CLOEXEC));
	/* One that is still being set up is met again in the next round. */
	if (run_load(&watched->run, link, &ignored) < 0 || !watched->run.start) {
		watched_free(watched);
		return;
	}
	watched->link = must_strdup(link);
	summary_make(&watched->summary, &watched->run, false);
	watch->runs = must_resize(watch->runs, watch->count + 1, sizeof(struct watched *));
	watch->runs[watch->count++] = watched;
}

static void measure(struct watched *watched, int64_t now)
{
	if (!watched->run.is_live) {
		watched->usage = (struct usage){ 0 };
		watched->cpu_percent = 0;
	} else if (!watched->measured_at || now - watched->measured_at >= MEASURE_INTERVAL_US) {
		struct usage usage = usage_under((pid_t)field_number(watched->run.start, "pid"));
		bool is_comparable = watched->measured_at && usage.cpu_us >= watched->usage.cpu_us;

		watched->cpu_percent = is_comparable ? (usage.cpu_us - watched->usage.cpu_us) * 100 /
		                                               (uint64_t)(now - watched->measured_at)
		                                     : 0;
		watched->usage = usage;
		watched->measured_at = now;
	}
}

static int update(struct watched *watched, struct error *error)
{
	int64_t now = time_monotonic_us();
	bool was_live = watched->run.is_live;

	measure(watched, now);
	queue_catch_up(&watched->queue);
	if (now < watched->next_summary_at)
		return 0;
	int r = run_catch_up(&watched->run, error);
	if (r <= 0 && was_live == watched->run.is_live)
		return r;
	run_link(&watched->run);
	summary_free(&watched->summary);
	summary_make(&watched->summary, &watched->run, false);
	watched->next_summary_at = now + (time_monotonic_us() - now) * (1 + SUMMARY_REST_FACTOR);
	return r;
}

int watch_refresh(struct watch *watch, const struct watched *kept, struct error *error)
{
	AUTO(strings_free) struct strings links = { 0 };
	int result = store_list_live(&links, error);
	size_t count = 0;

	for (size_t i = 0; i < links.count; i++)
		add_if_new(watch, links.items[i]);
	for (size_t i = 0; i < watch->count; i++) {
		struct watched *watched = watch->runs[i];
		int r = update(watched, error);

		if (r < 0)
			result = r;
		if (watched->run.is_live || watched == kept)
			watch->runs[count++] = watched;
		else
			watched_free(watched);
	}
	watch->count = count;
	return result;
}

void watch_free(struct watch *watch)
{
	for (size_t i = 0; i < watch->count; i++)
		watched_free(watch->runs[i]);
	free(watch->runs);
}

bool host_is_allowable(const char *host)
{
	if (!isalnum((uint8_t)*host) && *host != '[')
		return false;
	for (; *host; host++)
		if (!isalnum((uint8_t)*host) && !strchr(".-_:[]", *host))
			return false;
	return true;
}

const struct question *watched_question(const struct watched *watched, const char *host)
{
	for (size_t i = 0; watched->run.is_live && i < watched->queue.count; i++) {
		const struct question *question = &watched->queue.items[i];
		const char *value = question->subject;
		const char *rest = host ? text_after(value + (value[0] == '[' && host[0] != '['), host) : "";

		if (question_waits(question) && rest && (!*rest || strchr(":]", *rest)))
			return question;
	}
	return NULL;
}

int watched_allow(const struct watched *watched, const char *option, const char *flag, const char *subject,
                  struct error *error)
{
	AUTO_FREE char *launcher = places_find_program("agentjail", "launcher") ?: must_strdup("agentjail");
	/* A host is for this run. A path is for the next ones, so it goes by the workspace. */
	const char *const for_host[] = { launcher, "allow", watched->run.id, subject, option, NULL };
	const char *const for_path[] = { launcher, "allow", "-C",   watched->queue.workspace,
		                         flag,     subject, option, NULL };
	char *const *argv = (char *const *)(flag ? for_path : for_host);
	AUTO(buffer_free) struct buffer words = BUFFER_UP_TO(sizeof(error->text));
	posix_spawn_file_actions_t actions;
	int ends[2], status = 0;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot make a pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	int code = posix_spawnp(&child, launcher, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	(void)read_all(ends[0], &words);
	close(ends[0]);
	if (code != 0)
		return FAIL(error, code, "cannot run agentjail: %s", strerror(code));
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0)
		return FAIL(error, EIO, "%s", words.data ? text_trim(words.data) : "agentjail allow failed");
	return 0;
}
