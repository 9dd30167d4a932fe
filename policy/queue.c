#include "policy/queue.h"

#include <stdio.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/concern.h"
#include "policy/hint.h"

static void copy_field(char *place, size_t size, const struct value *event, const char *key)
{
	snprintf(place, size, "%s", field_text(event, key));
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
	free(question->rule->value);
	free(question->rule->host);
	free(question->rule);
}

/* The agent chooses what it is refused, so a question is only ever about one host, one path or one socket. */
static bool parse_question(const struct queue *queue, struct question *question)
{
	struct rule *rule = question->rule;
	AUTO_FREE char *value = hint_parse(question->hint, &rule->key);
	struct error ignored;

	if (!value)
		return false;
	rule->value = text_after(value, "~/") ? path_join(queue->home, value + 2) : must_strdup(value);
	question->subject = rule->value;
	question->is_host = rule->key == KEY_HOST;
	if (!question->is_host)
		return (rule->key == KEY_READ || rule->key == KEY_WRITE || rule->key == KEY_SOCKET) &&
		       rule->value[0] == '/';
	struct host_pattern *host = rule->host = must_calloc(1, sizeof(*host));
	return host_pattern_parse(value, host, &ignored) >= 0 &&
	       (host->kind == HOST_NAME || host->kind == HOST_LOCALHOST ||
	        (host->kind == HOST_NETWORK && host->prefix == 128));
}

/* A resolver also tries a name with each search domain added, which nobody asked for. */
static bool is_worth_asking(const struct queue *queue, const struct value *event)
{
	const struct concern_kind *kind =
	        &concern_kinds[concern_of(event, (struct site){ queue->home, queue->workspace })];

	return text_equals(field_text(event, "verdict"), "deny") && kind->severity > SEVERITY_ROUTINE &&
	       !field_is_true(event, "incidental");
}

static void take_refusal(struct queue *queue, const struct value *event)
{
	const char *hint = field_text(event, "hint");
	struct question *question = find_question(queue, hint);

	if (!question) {
		struct question added = { .hint = must_strdup(hint),
			                  .rule = must_calloc(1, sizeof(struct rule)) };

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
static void take_widening(struct queue *queue, const struct value *event)
{
	struct host_pattern allowed;
	struct error ignored;

	if (host_pattern_parse(field_text(event, "host"), &allowed, &ignored) < 0)
		return;
	for (struct question *each = queue->items; each && each < queue->items + queue->count; each++)
		if (each->rule->host && covers(&allowed, each->rule->host))
			copy_field(each->allowed_at, sizeof(each->allowed_at), event, "time");
}

static void take_event(struct queue *queue, const struct value *event)
{
	const char *type = field_text(event, "type");

	if (!queue->workspace) {
		if (text_equals(type, "start")) {
			queue->workspace = must_strdup(field_text(event, "workspace"));
			queue->home = must_strdup(field_text(event, "home"));
		}
	} else if (text_equals(type, "answer")) {
		struct question *question = find_question(queue, field_text(event, "flag"));

		if (question)
			question->is_settled = true;
	} else if (text_equals(type, "connect") && text_equals(field_text(event, "op"), "widen")) {
		take_widening(queue, event);
	} else if (field_is_set(event, "hint") && is_worth_asking(queue, event)) {
		take_refusal(queue, event);
	}
}

/* Spares a long record most of the parsing. */
static bool may_matter(const struct raw_line *line)
{
	static const char *const marks[] = { "\"hint\"", "\"launcher\"" };

	for (size_t i = 0; line->bytes && i < COUNT_OF(marks); i++)
		if (memmem(line->bytes, line->length, marks[i], strlen(marks[i])))
			return true;
	return false;
}

void queue_catch_up(struct queue *queue)
{
	AUTO(document_free) struct document document = { 0 };

	for (struct raw_line line; reader_next(&queue->reader, &line) > 0;)
		if (may_matter(&line))
			take_event(queue, document_parse(&document, line.bytes, line.length));
}

void queue_open(struct queue *queue, int events)
{
	*queue = (struct queue){ .reader = reader_of(events) };
	queue_catch_up(queue);
}

const char *question_verb(const struct question *question)
{
	return question->rule->key == KEY_READ    ? "read"
	       : question->rule->key == KEY_WRITE ? "write"
	                                          : "reach";
}

bool question_waits(const struct question *question)
{
	return !question->is_settled && strcmp(question->time, question->allowed_at) > 0;
}

void queue_free(struct queue *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		question_free(&queue->items[i]);
	reader_free(&queue->reader);
	free(queue->items);
	free(queue->workspace);
	free(queue->home);
}
