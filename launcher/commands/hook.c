/* Runs inside the jail after one of the agent's commands has failed, and tells the model what was refused
 * meanwhile. It speaks Claude Code's hook protocol, which the plugin for opencode borrows. */
#include <fcntl.h>
#include <poll.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/json_view.h"
#include "common/path.h"
#include "common/record.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/conversation/view.h"
#include "plan/notice.h"

#define INPUT_SIZE_MAX ((size_t)16 << 20)
#define LINE_COUNT_MAX 10
#define PATH_TRIES_MAX 200
/* The agent takes a while to start its hook. */
#define START_SLACK_US 2000000
/* A refusal reaches the file by way of the record, a moment after the command has seen it. */
#define ARRIVAL_TRIES 6
#define ARRIVAL_WAIT_MS 40

static void add_line(struct strings *lines, const char *line)
{
	if (lines->count < LINE_COUNT_MAX && !strings_contain(lines, line))
		strings_add(lines, line);
}

/* Holds how many refusals were passed on before, so that none is blamed for two commands. */
static char *count_file(void)
{
	return must_format("%s/agentjail-hook-%s", getenv("TMPDIR") ?: "/tmp",
	                   path_name(getenv(VIEW_VARIABLE)));
}

static void add_recorded(const struct view_content *view, int64_t since_us, struct strings *lines)
{
	AUTO(buffer_free) struct buffer before = BUFFER_UP_TO(32);
	AUTO_FREE char *path = count_file(), *count = must_format("%zu", view->refusal_count);

	(void)read_file_at(AT_FDCWD, path, &before);
	for (size_t i = strtoul(buffer_text(&before), NULL, 10); i < view->refusal_count; i++)
		if (view->refusals[i].time_us >= since_us)
			add_line(lines, view->refusals[i].description);
	AUTO_CLOSE int fd =
	        open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	(void)write_all(fd, count, strlen(count));
}

static void add_path(const struct plan *plan, const char *word, struct strings *lines)
{
	AUTO_FREE char *absolute = places_absolute(&plan->places, word), *path = resolve_to_text(absolute);
	enum access kind =
	        policy_judge_path(&plan->policy, ACCESS_READ, path).allowed ? ACCESS_WRITE : ACCESS_READ;
	struct verdict verdict = policy_judge_path(&plan->policy, kind, path);

	if (verdict.allowed)
		return;
	AUTO_FREE char *rule = verdict_describe(&verdict);
	AUTO_FREE char *line =
	        must_format("probably %s %s: %s", kind == ACCESS_READ ? "reading or writing" : "writing",
	                    path, path_is_credential(path, plan->places.home) ? "a credential" : rule);
	add_line(lines, line);
}

/* Landlock refuses a file without a record, unless the run is traced or observed. So this is a guess, and
 * says so: the policy is asked about the last path on each line that has the C library's words for a refusal.
 */
static void add_named_paths(const struct plan *plan, char *output, struct strings *lines)
{
	size_t tries = 0;

	for (char *line; tries < PATH_TRIES_MAX && (line = strsep(&output, "\n"));) {
		const char *last = NULL;

		if (!strcasestr(line, strerror(EACCES)) && !strcasestr(line, strerror(EROFS)))
			continue;
		for (char *word; (word = strtok_r(line, " \t\r:,'\"`()[]‘’", &line));)
			if (strchr(word, '/') || (word[0] == '.' && word[1]))
				last = word;
		if (last)
			add_path(plan, last, lines);
		tries++;
	}
}

static int gather(struct view input, struct strings *lines, struct error *error)
{
	AUTO(buffer_free) struct buffer output = BUFFER_UP_TO(INPUT_SIZE_MAX);
	int64_t duration_ms = view_count(view_get(input, "duration_ms"));
	int64_t since_us = duration_ms < 0 ? 0 : time_now_us() - duration_ms * 1000 - START_SLACK_US;

	view_append_text(view_get(input, "error"), &output);
	for (int i = 0; i < ARRIVAL_TRIES && lines->count == 0; i++) {
		AUTO(view_content_free) struct view_content view = { 0 };

		poll(NULL, 0, ARRIVAL_WAIT_MS);
		int r = view_read(&view, error);
		if (r <= 0)
			return r < 0 ? r : FAIL(error, EINVAL, "hook is for an agent to run inside a jail");
		add_recorded(&view, since_us, lines);
		if (i == 0 && lines->count == 0)
			add_named_paths(&view.plan, output.data, lines);
	}
	return 0;
}

int command_hook(const struct options *options, struct error *error)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(buffer_free)
	struct buffer input = BUFFER_UP_TO(INPUT_SIZE_MAX), text = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(strings_free) struct strings lines = { 0 };

	(void)options;
	(void)read_all(STDIN_FILENO, &input);
	int r = gather(view_of(buffer_text(&input), input.length), &lines, error);
	if (r < 0 || lines.count == 0)
		return r;
	output_line(&text, "While this command ran, the agentjail sandbox refused:");
	for (size_t i = 0; i < lines.count; i++)
		output_line(&text, "- %s", lines.items[i]);
	output_line(
	        &text,
	        "Do not work around it. If you need it, tell the user what and why: they can allow a host "
	        "by running `agentjail allow` in another terminal, and then you can retry.");
	json_open_object(&json, NULL);
	json_open_object(&json, "hookSpecificOutput");
	json_put_string(&json, "hookEventName", "PostToolUseFailure");
	json_put_string(&json, "additionalContext", buffer_text(&text));
	json_close_object(&json);
	json_close_object(&json);
	return output_json(&json, 0, error);
}
