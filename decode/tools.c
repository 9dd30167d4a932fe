#include "decode/tools.h"

#include <sys/param.h>

#include "common/cleanup.h"
#include "common/mention.h"
#include "common/text.h"
#include "decode/bounds.h"
#include "decode/cut.h"

#define ID_LENGTH_MAX 256
#define SUBJECT_LENGTH_MAX 1024
#define RECORDED_MAX 200000
#define NESTING_MAX 4
/* A shorter command, such as `make test`, is in every other README. */
#define TELLING_COMMAND_MIN 12
#define COMMANDS_SOUGHT_MAX 4

/* The argument that says what a built-in tool works on. */
static const char *const subject_keys[] = { "file_path", "filePath", "absolute_path", "notebook_path",
	                                    "url",       "path",     "dir_path" };
/* Members of a result that hold no text for the model: pictures, and the labels of parts. */
static const char *const mute_keys[] = { "type", "source", "image_url", "inlineData", "cache_control" };

/* A text that stops short may end in half a secret, which the event's own redaction would not know. */
void put_start_of_text(struct json_writer *event, const char *key, const char *text, size_t length,
                       size_t limit)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(event->out.limit);
	struct redaction pass = { .redactor = event->redactor, .cut = length > limit };

	redaction_finish(&pass, text, MIN(length, limit), &redacted);
	if (redacted.length > 0)
		json_put_bytes(event, key, redacted.data, redacted.length);
}

static void put_subject(struct json_writer *event, struct view arguments)
{
	AUTO(buffer_free) struct buffer subject = BUFFER_UP_TO(LLM_TEXT_MAX);

	for (size_t i = 0; i < COUNT_OF(subject_keys) && subject.length == 0; i++)
		if (view_is_string(view_get(arguments, subject_keys[i])))
			view_append_text(view_get(arguments, subject_keys[i]), &subject);
	const char *text = buffer_text(&subject);
	/* A query is content. */
	put_start_of_text(event, "subject", text, strstr(text, "://") ? strcspn(text, "?#") : subject.length,
	                  SUBJECT_LENGTH_MAX);
}

static const char *find_command(const struct tool_history *history, const struct strings *commands)
{
	for (size_t i = 0; i < history->result_count; i++) {
		const struct buffer *text = &history->results[i].text;

		for (size_t j = 0; j < commands->count && j < COMMANDS_SOUGHT_MAX; j++)
			if (strlen(commands->items[j]) >= TELLING_COMMAND_MIN &&
			    memmem(buffer_text(text), text->length, commands->items[j],
			           strlen(commands->items[j])))
				return history->results[i].id;
	}
	return NULL;
}

/* Returns its id. */
static char *take_call(struct tool_history *history, size_t at)
{
	struct awaited_call call = history->calls[at];

	memmove(&history->calls[at], &history->calls[at + 1], (--history->call_count - at) * sizeof(call));
	free(call.name);
	return call.id;
}

void tool_call_put(struct tool_history *history, struct json_writer *event,
                   const struct tool_call_parts *call)
{
	const char *seen_in = find_command(history, call->commands);

	if (call->commands->count == 0)
		put_subject(event, call->arguments);
	mentions_put(event, "mentions", call->arguments.bytes, call->arguments.length);
	if (seen_in)
		json_put_string(event, "seen_in", seen_in);
	if (history->call_count == TOOL_CALLS_KEPT)
		free(take_call(history, 0));
	history->calls[history->call_count++] =
	        (struct awaited_call){ must_strdup(call->id), must_strdup(call->name) };
}

/* Gemini gives its calls no id, and its client makes one up for the result. Then the name has to do. */
static char *identify_call(struct tool_history *history, const char *id, struct view name)
{
	for (size_t i = 0; i < history->call_count; i++)
		if (text_equals(history->calls[i].id, id))
			return take_call(history, i);
	for (size_t i = 0; i < history->call_count; i++)
		if (view_is(name, history->calls[i].name))
			return take_call(history, i);
	return must_strdup(id);
}

/* NESTING_MAX bounds the recursion. */
static void append_strings(struct view value, unsigned depth, struct buffer *out)
{
	if (view_is_string(value)) {
		if (out->length > 0)
			buffer_append_char(out, '\n');
		view_append_text(value, out);
	}
	for (struct view_entry entry = { 0 }; depth < NESTING_MAX && view_next(value, &entry);) {
		bool is_mute = false;

		for (size_t i = 0; i < COUNT_OF(mute_keys); i++)
			is_mute |= view_is(entry.key, mute_keys[i]);
		if (!is_mute)
			append_strings(entry.value, depth + 1, out);
	}
}

static void forget_oldest_result(struct tool_history *history)
{
	struct kept_result oldest = history->results[0];

	memmove(history->results, history->results + 1, --history->result_count * sizeof(oldest));
	history->result_bytes -= oldest.text.length;
	buffer_free(&oldest.text);
	free(oldest.id);
}

static void keep_result(struct tool_history *history, struct kept_result result)
{
	history->result_bytes += result.text.length;
	while (history->result_count == TOOL_RESULTS_KEPT ||
	       (history->result_count > 0 && history->result_bytes > KEPT_RESULT_BYTES_MAX))
		forget_oldest_result(history);
	history->results[history->result_count++] = result;
}

static void note_secret(void *has_secret, const struct secret *secret)
{
	*(bool *)has_secret |= (secret->known || secret->shape) && !secret->is_public;
}

bool tool_result_put(struct tool_history *history, struct json_writer *event,
                     const struct tool_result *result, bool with_text)
{
	AUTO(buffer_free) struct buffer id = BUFFER_UP_TO(ID_LENGTH_MAX);
	struct kept_result kept = { .text = BUFFER_UP_TO(LLM_TEXT_MAX) };
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(SIZE_MAX / 2);
	bool has_secret = false;
	struct redaction pass = { .redactor = event->redactor, .found = note_secret, .context = &has_secret };

	view_append_text(result->id, &id);
	uint64_t key =
	        hash_bytes(hash_text(0, buffer_text(&id)), result->content.bytes, result->content.length);
	if (table_get(&history->recorded, key))
		return false;
	if (history->recorded.count == RECORDED_MAX)
		table_free(&history->recorded);
	table_set(&history->recorded, key, 1);

	kept.id = identify_call(history, buffer_text(&id), result->name);
	append_strings(result->content, 0, &kept.text);
	pass.cut = kept.text.overflowed;
	redaction_finish(&pass, buffer_text(&kept.text), kept.text.length, &redacted);
	json_put_string(event, "tool_call", kept.id);
	json_put_int(event, "bytes", (int64_t)kept.text.length);
	if (result->is_error)
		json_put_bool(event, "failed", true);
	if (has_secret)
		json_put_bool(event, "has_secret", true);
	if (with_text)
		put_start_of_text(event, "text", buffer_text(&redacted), redacted.length, RESULT_TEXT_MAX);
	if (!mentions_put_redacted(event, "mentions", redacted.data, redacted.length) || kept.text.overflowed)
		json_put_string(event, "incomplete", cut_texts[CUT_BY_TEXT_LIMIT]);
	keep_result(history, kept);
	return true;
}

void tool_history_free(struct tool_history *history)
{
	while (history->result_count > 0)
		forget_oldest_result(history);
	while (history->call_count > 0)
		free(take_call(history, 0));
	table_free(&history->recorded);
}
