#include "launcher/supervisor/control.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/store.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/conversation/view.h"

struct control {
	struct control_config config;
	struct watch requests;
};

static struct json_writer begin_request_event(const struct control_config *config, const char *type,
                                              uint64_t asker)
{
	struct json_writer event = event_begin(&config->plan->redactor, time_now_us(), type, "launcher");

	json_put_int(&event, "pid", (int64_t)asker);
	json_put_string(&event, "comm", "agentjail");
	return event;
}

static int allow_host(const struct control_config *config, uint64_t asker, const char *text,
                      struct error *error)
{
	struct policy *policy = config->live_policy;
	struct rule *rule;

	if (!config->plan->layers[LAYER_GATE])
		return FAIL(error, ENOTSUP, "the run has no gate, so it has no host rules");
	int r = policy_add(policy, KEY_HOST, text, ORIGIN_ALLOW, "agentjail allow", &rule, error);
	if (r < 0)
		return r;
	struct verdict verdict = policy_judge_pattern(policy, rule->host);
	if (!verdict.allowed) {
		AUTO_FREE char *reason = verdict_describe(&verdict);

		policy_remove(policy, policy->count - 1);
		return FAIL(error, EPERM, "%s stays refused%s %s", text, verdict.rule ? " by" : ":", reason);
	}
	view_add_rule(*config->view, rule);

	struct json_writer event = begin_request_event(config, "connect", asker);
	json_put_string(&event, "op", "widen");
	json_put_string(&event, "host", rule->value);
	json_put_string(&event, "verdict", "allow");
	verdict_put_json(&(struct verdict){ .rule = rule }, &event);
	(void)record_write(&config->folder->record, &event);
	return 0;
}

/* Takes a refusal out of the queue, which is read from the record. */
static int record_answer(const struct control_config *config, uint64_t asker, const char *op,
                         const char *hint)
{
	struct json_writer event = begin_request_event(config, "answer", asker);

	json_put_string(&event, "op", op);
	json_put_string(&event, "flag", hint);
	(void)record_write(&config->folder->record, &event);
	return 0;
}

static int end_run(const struct control_config *config, uint64_t asker)
{
	struct json_writer event = begin_request_event(config, "signal", asker);

	json_put_string(&event, "op", "kill");
	json_put_int(&event, "signal", SIGTERM);
	json_put_int(&event, "target_pid", config->supervisor->child.pid);
	(void)record_write(&config->folder->record, &event);
	config->supervisor->must_end = true;
	return 0;
}

static void answer_request(struct control *control, char *line)
{
	const char *asker_text = strsep(&line, " "), *verb = strsep(&line, " ");
	struct error error;
	uint64_t asker;
	int r;

	if (!verb || !parse_number(asker_text, INT_MAX, &asker))
		return;
	if (text_equals(verb, "allow") && line)
		r = allow_host(&control->config, asker, line, &error);
	else if ((text_equals(verb, "dismiss") || text_equals(verb, "save")) && line)
		r = record_answer(&control->config, asker, verb, line);
	else if (text_equals(verb, "kill"))
		r = end_run(&control->config, asker);
	else
		r = FAIL(&error, EINVAL, "the run's agentjail does not know '%s'", verb);

	AUTO_FREE char *name = must_format("%s" LIVE_REPLY_PREFIX "%s", control->config.fifo, asker_text);
	AUTO_FREE char *reply = r < 0 ? must_format("no %s", error.text) : must_strdup("ok");
	AUTO_CLOSE int fd = open(name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0)
		(void)write_all(fd, reply, strlen(reply));
}

/* Requests are single writes of under PIPE_BUF, and this reads a whole pipe, so lines arrive whole. */
static void on_request(struct watch *watch, uint32_t events)
{
	AUTO(buffer_free) struct buffer requests = BUFFER_UP_TO((size_t)1 << 20);

	(void)events;
	(void)read_all(watch->fd, &requests);
	for (char *rest = requests.data, *line; (line = strsep(&rest, "\n")) && rest;)
		answer_request(watch->context, line);
}

static int write_summary(const struct control_config *config)
{
	AUTO(buffer_free) struct buffer summary = BUFFER_UP_TO(RECORD_LINE_MAX);
	AUTO_FREE char *path = must_format("%s" LIVE_SUMMARY, config->fifo);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	char started[TIME_TEXT_SIZE];

	time_format(time_now_us(), started);
	buffer_printf(&summary, "%d%c%s%c", getpid(), '\0', started, '\0');
	for (char *const *word = config->plan->options->command; *word; word++)
		if (redact(&config->plan->redactor, *word, strlen(*word) + 1, &summary) == 0)
			buffer_append(&summary, *word, strlen(*word) + 1);
	return fd < 0 ? negative_errno() : write_all(fd, summary.data, summary.length);
}

static int link_record(const struct control_config *config)
{
	AUTO_FREE char *link = must_format("%s" LIVE_RECORD_LINK, config->fifo);
	/* A short target fits in the link's inode, and takes no block. */
	AUTO_FREE char *nearby = must_format("../runs/%s", config->folder->id);

	return symlink(config->folder->is_named ? config->folder->path : nearby, link);
}

int control_open(struct control **opened, const struct control_config *config, struct error *error)
{
	struct control *control = *opened = must_calloc(1, sizeof(*control));

	*control = (struct control){ .config = *config, .requests = { -1, on_request, control } };
	/* Open for writing too, so that the FIFO never reports an end. */
	if (link_record(config) < 0 || write_summary(config) < 0 || mkfifo(config->fifo, 0600) < 0 ||
	    (control->requests.fd = open(config->fifo, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0 ||
	    loop_add(config->supervisor->loop, &control->requests, EPOLLIN) < 0)
		return FAIL_ERRNO(error, "cannot set up the control FIFO %s", config->fifo);
	return 0;
}

void control_remove_files(const char *fifo)
{
	static const char *const endings[] = { "", LIVE_SUMMARY, LIVE_RECORD_LINK, LIVE_REMAINS };

	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		AUTO_FREE char *path = must_format("%s%s", fifo, endings[i]);
		unlink(path);
	}
}

void control_close(struct control **control)
{
	if (*control) {
		loop_remove((*control)->config.supervisor->loop, &(*control)->requests);
		close_fd(&(*control)->requests.fd);
	}
	free(take_pointer(control));
}
