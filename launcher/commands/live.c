#include "launcher/commands/live.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/supervisor/remains.h"

#define REPLY_WAIT_MS 10000
#define KILL_REPLY_WAIT_MS 3000
#define END_WAIT_MS 30000
#define COMMAND_COLUMN 80

/* Opening a FIFO to write, without waiting, works only while its supervisor has it open. */
static int open_control(const char *fifo)
{
	return open(fifo, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

static int read_summary(const char *fifo, struct buffer *summary)
{
	AUTO_FREE char *path = must_format("%s" LIVE_SUMMARY, fifo);

	return read_file_at(AT_FDCWD, path, summary);
}

int live_list(struct strings *fifos, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	struct dirent **entries;

	int r = places_find(&places, error);
	if (r < 0)
		return r;
	remains_sweep(&places);
	AUTO_FREE char *live = store_part_path(&places, STORE_LIVE, NULL);
	int count = scandir(live, &entries, NULL, alphasort);
	if (count < 0)
		return errno == ENOENT ? 0 : FAIL_ERRNO(error, "cannot list %s", live);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *fifo = path_join(live, entries[i]->d_name);
		AUTO_CLOSE int control = strchr(entries[i]->d_name, '.') ? -1 : open_control(fifo);

		if (control >= 0)
			strings_add(fifos, fifo);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

static void put_run(const char *fifo, struct json_writer *json, struct buffer *text)
{
	AUTO(buffer_free) struct buffer summary = BUFFER_UP_TO(RECORD_LINE_MAX);
	AUTO(buffer_free) struct buffer command = BUFFER_UP_TO(RECORD_LINE_MAX);
	AUTO(strings_free) struct strings fields = { 0 };
	AUTO_FREE char *link = must_format("%s" LIVE_RECORD_LINK, fifo), *record = resolve_to_text(link);

	if (read_summary(fifo, &summary) < 0)
		return;
	for (size_t at = 0; at < summary.length; at += strlen(summary.data + at) + 1)
		strings_add(&fields, summary.data + at);
	if (fields.count < 3)
		return;
	json_open_object(json, NULL);
	json_put_string(json, "run", path_name(fifo));
	json_put_int(json, "pid", strtol(fields.items[0], NULL, 10));
	json_put_string(json, "started", fields.items[1]);
	json_put_string(json, "record", record);
	json_put_strings(json, "argv", fields.items + 2);
	json_close_object(json);

	for (size_t i = 2; i < fields.count; i++)
		buffer_printf(&command, " %s", fields.items[i]);
	output_line(text, "%-22s  %7s  %.19sZ %.*s", path_name(fifo), fields.items[0], fields.items[1],
	            COMMAND_COLUMN, buffer_text(&command));
}

int command_ps(const struct options *options, struct error *error)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(strings_free) struct strings fifos = { 0 };
	int r = live_list(&fifos, error);

	if (r < 0)
		return r;
	output_line(&text, "%-22s  %7s  %-20s  %s", "RUN", "PID", "STARTED", "COMMAND");
	json_open_object(&json, NULL);
	json_open_array(&json, "runs");
	for (size_t i = 0; i < fifos.count; i++)
		put_run(fifos.items[i], &json, &text);
	json_close_array(&json);
	json_close_object(&json);
	return options->json ? output_json(&json, 0, error) : output_text(&text, 0, error);
}

int live_find(const char *id, char **found, struct error *error)
{
	AUTO(strings_free) struct strings fifos = { 0 };
	int r = live_list(&fifos, error);

	for (size_t i = 0; r >= 0 && *id && i < fifos.count; i++) {
		const char *name = path_name(fifos.items[i]);

		if (!text_after(name, id) && !text_ends_with(name, id))
			continue;
		if (*found)
			return FAIL(error, EINVAL, "'%s' matches several live runs; see agentjail ps", id);
		*found = must_strdup(fifos.items[i]);
	}
	return r < 0 || *found ? r : FAIL(error, ESRCH, "no live run is '%s'; see agentjail ps", id);
}

/* A run whose whole job got SIGSTOP reads nothing until it is woken. */
static void signal_supervisor(const char *fifo, int signal)
{
	AUTO(buffer_free) struct buffer summary = BUFFER_UP_TO(RECORD_LINE_MAX);
	pid_t pid = read_summary(fifo, &summary) < 0 ? 0 : (pid_t)strtol(buffer_text(&summary), NULL, 10);

	if (pid > 1)
		kill(pid, signal);
}

static int exchange(int control, const char *fifo, const char *request, int wait_ms, struct error *error)
{
	AUTO_FREE char *path = must_format("%s" LIVE_REPLY_PREFIX "%d", fifo, getpid());
	AUTO_FREE char *line = must_format("%d %s\n", getpid(), request);
	char reply[sizeof(error->text)] = "";

	signal(SIGPIPE, SIG_IGN);
	unlink(path);
	AUTO_CLOSE int replies = mkfifo(path, 0600) < 0 ? -1 : open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (replies < 0 || write_all(control, line, strlen(line)) < 0)
		return FAIL_ERRNO(error, "cannot reach the run");
	struct pollfd waits[] = { { replies, POLLIN, 0 }, { control, 0, 0 } };
	poll(waits, COUNT_OF(waits), wait_ms);
	ssize_t length = read(replies, reply, sizeof(reply) - 1);
	unlink(path);
	if (length <= 0)
		return FAIL(error, ETIMEDOUT,
		            "the run did not answer; if it is suspended, it will act when it resumes");
	return text_equals(reply, "ok") ? 0 : FAIL(error, EPERM, "%s", reply + strlen("no "));
}

int live_request(const char *fifo, const char *request, struct error *error)
{
	AUTO_CLOSE int control = open_control(fifo);

	return exchange(control, fifo, request, REPLY_WAIT_MS, error);
}

int command_kill(const struct options *options, struct error *error)
{
	AUTO_FREE char *fifo = NULL;
	int r = live_find(options->words.items[1], &fifo, error);

	if (r < 0)
		return r;
	AUTO_CLOSE int control = open_control(fifo);
	if (control >= 0)
		signal_supervisor(fifo, SIGCONT);
	r = exchange(control, fifo, "kill", KILL_REPLY_WAIT_MS, error);
	/* A supervisor whose loop is stuck on a file system still notices this. */
	if (r == -ETIMEDOUT) {
		signal_supervisor(fifo, SIGTERM);
		r = 0;
	}
	/* The FIFO reports an error once its reader is gone. */
	if (r >= 0 && poll(&(struct pollfd){ control, 0, 0 }, 1, END_WAIT_MS) == 0)
		return FAIL(error, ETIMEDOUT, "the run was told to end, but has not yet");
	return r;
}
