/* The session files of each agent. None of them is documented, so these follow what the releases in
 * tests/agents/releases write. */
#include <sys/param.h>

#include "reader/sessions/session.h"

static int64_t count_of(struct view object, const char *key)
{
	return view_count(view_get(object, key));
}

/* A line for each block of a reply, and each of them repeats the reply's id and counts. */
static void read_claude(struct session *session, struct view line)
{
	struct view type = view_get(line, "type");

	if ((!view_is(type, "user") && !view_is(type, "assistant")) ||
	    !session_set_time(session, view_get(line, "timestamp")))
		return;
	struct view message = view_get(line, "message"), usage = view_get(message, "usage");
	session_note_folder(session, view_get(line, "cwd"));
	if (view_is(type, "user")) {
		session_add_turn(session, message);
		return;
	}
	/* Its own error messages, in the model's name. */
	if (view_is(view_get(message, "model"), "<synthetic>"))
		return;
	session_open_reply(session, view_get(message, "id"));
	session_set_model(session, view_get(message, "model"));

	struct session_usage counts = { count_of(usage, "input_tokens"), count_of(usage, "output_tokens"),
		                        count_of(usage, "cache_read_input_tokens"),
		                        count_of(usage, "cache_creation_input_tokens") };
	counts.input += counts.input >= 0 ? MAX(counts.cached, 0) + MAX(counts.cache_written, 0) : 0;
	session->reply.usage = counts;
	struct view content = view_get(message, "content");
	for (struct view_entry block = { 0 }; view_next(content, &block);)
		if (view_is(view_get(block.value, "type"), "tool_use"))
			session_add_call(session, view_get(block.value, "id"), view_get(block.value, "name"),
			                 view_get(block.value, "input"));
}

const struct session_format claude_format = { "claude", "projects/*/*.jsonl",
	                                      "projects/*/*/subagents/*.jsonl", NULL, read_claude };

static void read_codex_item(struct session *session, struct view item)
{
	struct view type = view_get(item, "type"), role = view_get(item, "role");

	if (view_is(role, "user"))
		session_close_reply(session);
	if (view_is(role, "assistant") || view_is(type, "reasoning") || view_ends_with(type, "_call"))
		session_open_reply(session, (struct view){ 0 });
	else
		session_add_turn(session, item);
	if (view_ends_with(type, "_call"))
		session_add_call(session, view_get(item, "call_id"),
		                 view_either(view_get(item, "name"), type),
		                 view_either(view_get(item, "arguments"),
		                             view_either(view_get(item, "input"), view_get(item, "action"))));
}

/* The items of the Responses API. A reply's counts follow them, and come again with news of rate limits. */
static void read_codex(struct session *session, struct view line)
{
	struct view type = view_get(line, "type"), payload = view_get(line, "payload");

	if (view_is(type, "session_meta"))
		session->is_subagents |= view_get(payload, "source.subagent").length > 0;
	if (!session_set_time(session, view_get(line, "timestamp")))
		return;
	if (view_is(type, "session_meta") || view_is(type, "turn_context")) {
		session_note_folder(session, view_get(payload, "cwd"));
		session_set_model(session, view_get(payload, "model"));
	} else if (view_is(type, "response_item")) {
		read_codex_item(session, payload);
	} else if (view_is(view_get(payload, "type"), "token_count") && session->reply.is_open &&
	           view_get(payload, "info").length > 0 &&
	           session_is_first(session, "total", view_get(payload, "info.total_token_usage"))) {
		struct view usage = view_get(payload, "info.last_token_usage");

		session->reply.usage = (struct session_usage){ count_of(usage, "input_tokens"),
			                                       count_of(usage, "output_tokens"),
			                                       count_of(usage, "cached_input_tokens"),
			                                       count_of(usage, "cache_write_input_tokens") };
		session_close_reply(session);
	}
}

const struct session_format codex_format = { "codex", "sessions/*/*/*/rollout-*.jsonl", NULL, NULL,
	                                     read_codex };

static int64_t sum_of(struct view tokens, const char *key, const char *further_key)
{
	int64_t count = count_of(tokens, key);

	return count < 0 ? count : count + MAX(count_of(tokens, further_key), 0);
}

/* A reply is written anew, whole, as its tool calls make progress. */
static void read_gemini(struct session *session, struct view line)
{
	struct view type = view_get(line, "type"), tokens = view_get(line, "tokens");

	if (!session_set_time(session, view_either(view_get(line, "timestamp"), view_get(line, "startTime"))))
		return;
	if (view_is(type, "user"))
		session_add_users_content(session, view_get(line, "content"));
	if (!view_is(type, "gemini"))
		return;
	session_open_reply(session, view_get(line, "id"));
	session_set_model(session, view_get(line, "model"));
	session->reply.usage =
	        (struct session_usage){ sum_of(tokens, "input", "tool"), sum_of(tokens, "output", "thoughts"),
		                        count_of(tokens, "cached"), -1 };
	struct view calls = view_get(line, "toolCalls");
	for (struct view_entry call = { 0 }; view_next(calls, &call);) {
		session_add_call(session, view_get(call.value, "id"), view_get(call.value, "name"),
		                 view_get(call.value, "args"));
		if (session_set_time(session, view_get(call.value, "timestamp")))
			session_add_users_content(session, view_get(call.value, "result"));
	}
}

const struct session_format gemini_format = { "gemini", "tmp/*/chats/session-*.jsonl",
	                                      "tmp/*/chats/*/*.jsonl", "../.project_root", read_gemini };
