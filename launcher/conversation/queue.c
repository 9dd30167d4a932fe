#include "launcher/conversation/queue.h"

#include <stdio.h>

#include "common/cleanup.h"
#include "common/json_view.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/hint.h"
#include "policy/keys.h"

#define FIELD_SIZE_MAX ((size_t)16 << 10)

static char *text_of(struct view event, const char *key)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(FIELD_SIZE_MAX);

	view_append_text(view_get(event, key), &text);
	return must_strdup(text.overflowed ? "" : buffer_text(&text));
}

static void copy_field(char *place, size_t size, struct view event, const char *key)
{
	AUTO_FREE char *text = text_of(event, key);

	snprintf(place, size, "%s", text);
}

static struct question *find_question(const struct queue *queue, const char *hint)
{
	for (size_t i = 0; i < queue->count; i++)
		if (text_equals(queue->items[i].hint, hint))
			return &queue->items[i];
	return NULL;
}

static void question_free(struct question *question)
{
	free(question->hint);
	free(question->rule.value);
	free(question->rule.host);
}

/* The agent chooses what it is refused, so a question is only ever about one host, one path or one socket. */
static bool parse_question(const struct queue *queue, struct question *question)
{
	struct rule *rule = &question->rule;
	AUTO_FREE char *value = hint_parse(question->hint, &rule->key);
	struct error ignored;

	if (!value || (rule->key != KEY_HOST && rule->key != KEY_READ && rule->key != KEY_WRITE &&
	               rule->key != KEY_SOCKET))
		return false;
	AUTO_FREE char *whole =
	        text_after(value, "~/") && queue->home ? path_join(queue->home, value + 2) : NULL;
	if (rule_parse_value(rule, whole ?: value, &ignored) < 0)
		return false;
	return !rule->host || rule->host->kind == HOST_NAME || rule->host->kind == HOST_LOCALHOST ||
	       (rule->host->kind == HOST_NETWORK && rule->host->prefix == 128);
}

static void take_refusal(struct queue *queue, struct view event)
{
	AUTO_FREE char *hint = text_of(event, "hint");
	struct question *question = find_question(queue, hint);

	if (!question) {
		struct question added = { .hint = take_pointer(&hint) };

		queue->is_cut |= queue->count == QUEUE_LENGTH_MAX;
		if (queue->is_cut || !parse_question(queue, &added)) {
			question_free(&added);
			return;
		}
		queue->items = must_grow(queue->items, queue->count, sizeof(added));
		*(question = &queue->items[queue->count++]) = added;
	}
	copy_field(question->comm, sizeof(question->comm), event, "comm");
	copy_field(question->time, sizeof(question->time), event, "time");
}

/* A host without a port covers the ports of the profile, and a question names its port only if it is another.
 */
static bool covers(const struct host_pattern *allowed, const struct host_pattern *asked)
{
	bool is_web = asked->port == 0 || asked->port == 443 || asked->port == 80;

	return (allowed->port == asked->port || (is_web && (allowed->port == 0 || asked->port == 0))) &&
	       (asked->kind == HOST_NETWORK ? host_pattern_matches_address(allowed, &asked->network)
	                                    : host_pattern_matches_name(allowed, asked->name));
}

/* By time, since the count of repeated refusals is written late. One after the answer is asked about again.
 */
static void take_widening(struct queue *queue, struct view event)
{
	AUTO_FREE char *text = text_of(event, "host");
	struct host_pattern allowed;
	struct error ignored;

	if (host_pattern_parse(text, &allowed, &ignored) < 0)
		return;
	for (struct question *each = queue->items; each && each < queue->items + queue->count; each++)
		if (each->rule.host && covers(&allowed, each->rule.host))
			copy_field(each->allowed_at, sizeof(each->allowed_at), event, "time");
}

void queue_take_line(struct queue *queue, const char *line, size_t length)
{
	struct view event = view_of(line, length), type = view_get(event, "type");

	if (view_is(type, "start") && !queue->workspace) {
		queue->workspace = text_of(event, "workspace");
		queue->home = text_of(event, "home");
	} else if (view_is(type, "answer")) {
		AUTO_FREE char *hint = text_of(event, "flag");
		struct question *question = find_question(queue, hint);

		if (question)
			question->is_settled = true;
	} else if (view_is(type, "connect") && view_is(view_get(event, "op"), "widen")) {
		take_widening(queue, event);
	} else if (view_is(view_get(event, "verdict"), "deny")) {
		take_refusal(queue, event);
	}
}

int queue_read(const char *run_folder, struct queue *queue, struct error *error)
{
	AUTO_FREE char *path = path_join(run_folder, RECORD_EVENTS_FILE), *line = NULL;
	FILE *file = fopen(path, "re");
	size_t size = 0;

	if (!file)
		return FAIL_ERRNO(error, "cannot read %s", path);
	for (ssize_t length; (length = getline(&line, &size, file)) > 0 && line[length - 1] == '\n';)
		queue_take_line(queue, line, (size_t)length - 1);
	fclose(file);
	return queue->workspace ? 0 : FAIL(error, EAGAIN, "the run in %s has not started", run_folder);
}

bool question_waits(const struct question *question)
{
	return !question->is_settled && strcmp(question->time, question->allowed_at) > 0;
}

void queue_free(struct queue *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		question_free(&queue->items[i]);
	free(queue->items);
	free(queue->workspace);
	free(queue->home);
}
