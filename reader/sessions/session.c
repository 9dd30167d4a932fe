#include "reader/sessions/session.h"

#include <sys/param.h>

#include "common/cleanup.h"
#include "common/mention.h"
#include "common/path.h"
#include "common/record.h"
#include "common/record_reader.h"
#include "decode/bounds.h"
#include "decode/shell_tools.h"

#define NAME_LENGTH_MAX 256
#define PATH_LENGTH_MAX 4096
#define COMMAND_LENGTH_MAX KIB(16)
#define SEEN_MAX 1000000

static struct buffer text_of(struct view view, size_t limit)
{
	struct buffer text = BUFFER_UP_TO(limit);

	view_append_text(view, &text);
	return text;
}

void session_begin(struct session *session)
{
	session->model = BUFFER_UP_TO(NAME_LENGTH_MAX);
	session->prompt = session->notes = BUFFER_UP_TO(LLM_TEXT_MAX);
}

bool session_set_time(struct session *session, struct view timestamp)
{
	AUTO(buffer_free) struct buffer text = text_of(timestamp, TIME_TEXT_SIZE);
	int64_t time;

	if (!time_parse(buffer_text(&text), &time) || time > session->until)
		return false;
	session->is_older_than_run |= time < session->since;
	if (time < session->since)
		return false;
	session->time = time;
	session->first_time = session->first_time ?: time;
	session->last_time = MAX(session->last_time, time);
	return true;
}

void session_note_folder(struct session *session, struct view folder)
{
	if (session->has_folder || !view_is_string(folder))
		return;
	AUTO(buffer_free) struct buffer path = text_of(folder, PATH_LENGTH_MAX);
	session->has_folder = true;
	session->is_elsewhere = !path_is_within(buffer_text(&path), session->workspace);
}

void session_set_model(struct session *session, struct view model)
{
	if (!view_is_string(model))
		return;
	buffer_truncate(&session->model, 0);
	view_append_text(model, &session->model);
}

bool session_is_first(struct session *session, const char *kind, struct view value)
{
	uint64_t key = hash_bytes(hash_text(0, kind), value.bytes, value.length);

	if (table_get(&session->seen, key) || session->seen.count == SEEN_MAX)
		return false;
	table_set(&session->seen, key, 1);
	return true;
}

static void emit(struct session *session, struct json_writer *event)
{
	if (event_finish(event))
		buffer_append(&session->events, event->out.data, event->out.length);
	json_writer_free(event);
}

static void take_result(void *context, const struct tool_result *result)
{
	struct session *session = context;
	struct json_writer event = event_begin(session->redactor, session->time, "tool_result", "agent");

	if (tool_result_put(&session->history, &event, result, false))
		emit(session, &event);
	json_writer_free(&event);
}

static struct llm_prompt prompt_of(struct session *session)
{
	return (struct llm_prompt){ &session->prompt, &session->notes, take_result, session };
}

void session_add_turn(struct session *session, struct view turn)
{
	const struct llm_prompt prompt = prompt_of(session);

	llm_prompt_add_turn(turn, &prompt);
}

void session_add_users_content(struct session *session, struct view content)
{
	const struct llm_prompt prompt = prompt_of(session);

	llm_prompt_add_content(content, &prompt);
}

void session_open_reply(struct session *session, struct view id)
{
	struct reply *reply = &session->reply;
	uint64_t key = hash_bytes(0, id.bytes, id.length);

	if (reply->is_open && (id.length == 0 || key == reply->key))
		return;
	session_close_reply(session);
	*reply = (struct reply){
		.is_open = true,
		.is_repeat = id.length > 0 && !session_is_first(session, "reply", id),
		.key = key,
		.event = event_begin(session->redactor, session->time, "llm", "agent"),
		.usage = { -1, -1, -1, -1 },
	};
	mentions_put(&reply->event, "mentions", session->prompt.data, session->prompt.length);
	mentions_put(&reply->event, "note_mentions", session->notes.data, session->notes.length);
	buffer_truncate(&session->prompt, 0);
	buffer_truncate(&session->notes, 0);
	json_open_array(&reply->event, "tool_calls");
}

static void put_command(struct json_writer *event, const struct strings *commands)
{
	AUTO(buffer_free) struct buffer joined = BUFFER_UP_TO(2 * LLM_TEXT_MAX);

	for (size_t i = 0; i < commands->count; i++)
		buffer_printf(&joined, "%s%s", i > 0 ? "\n" : "", commands->items[i]);
	put_start_of_text(event, "command", buffer_text(&joined), joined.length, COMMAND_LENGTH_MAX);
}

void session_add_call(struct session *session, struct view id, struct view name, struct view arguments)
{
	struct json_writer *event = &session->reply.event;

	if (!view_is_string(id) || !session_is_first(session, "call", id))
		return;
	AUTO(buffer_free) struct buffer id_text = text_of(id, NAME_LENGTH_MAX);
	AUTO(buffer_free) struct buffer name_text = text_of(name, NAME_LENGTH_MAX);
	AUTO(buffer_free) struct buffer text = text_of(arguments, LLM_TEXT_MAX);
	AUTO(strings_free) struct strings commands = { 0 };
	const struct tool_call_parts call = { buffer_text(&id_text), buffer_text(&name_text),
		                              view_of(buffer_text(&text), text.length), &commands };

	shell_commands_of(call.name, call.arguments, &commands);
	session->reply.has_calls = true;
	json_open_object(event, NULL);
	json_put_string(event, "id", call.id);
	json_put_string(event, "name", call.name);
	if (commands.count > 0)
		json_put_bool(event, "shell", true);
	if (!session->metadata_only)
		put_command(event, &commands);
	tool_call_put(&session->history, event, &call);
	json_close_object(event);
}

static void put_count(struct json_writer *event, const char *key, int64_t count)
{
	if (count >= 0)
		json_put_int(event, key, count);
}

void session_close_reply(struct session *session)
{
	struct reply *reply = &session->reply;

	if (!reply->is_open)
		return;
	reply->is_open = false;
	json_close_array(&reply->event);
	json_put_string(&reply->event, "model", buffer_text(&session->model));
	/* An agent may write a reply again, to add to it. */
	if (!reply->is_repeat) {
		put_count(&reply->event, "input_tokens", reply->usage.input);
		put_count(&reply->event, "output_tokens", reply->usage.output);
		put_count(&reply->event, "cached_tokens", reply->usage.cached);
		put_count(&reply->event, "cache_write_tokens", reply->usage.cache_written);
	}
	if (!reply->is_repeat || reply->has_calls)
		emit(session, &reply->event);
	json_writer_free(&reply->event);
}

void session_finish(struct session *session)
{
	session_close_reply(session);
	buffer_free(&session->model);
	buffer_free(&session->prompt);
	buffer_free(&session->notes);
	table_free(&session->seen);
	tool_history_free(&session->history);
}
