/* The `llm` event. */
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/mention.h"
#include "decode/llm.h"

/* A text that stops short may end in half a secret, which the event's own redaction would not know. */
static void put_text(struct json_writer *event, const char *key, const struct buffer *text, bool whole)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(event->out.limit);
	struct redaction pass = { .redactor = event->redactor, .cut = true };

	if (text->length == 0)
		return;
	if (!whole || text->overflowed) {
		redaction_finish(&pass, text->data, text->length, &redacted);
		text = &redacted;
	}
	json_put_bytes(event, key, buffer_text(text), text->length);
}

static void put_count(struct json_writer *event, const char *key, int64_t count)
{
	if (count >= 0)
		json_put_int(event, key, count);
}

/* Returns how many tokens were read and written. */
static uint64_t put_usage(struct json_writer *event, const struct llm_api *api, struct llm_usage usage)
{
	if (api->counts_cache_apart && usage.input >= 0)
		usage.input += MAX(usage.cached, 0) + MAX(usage.cache_written, 0);
	put_count(event, "input_tokens", usage.input);
	put_count(event, "output_tokens", usage.output);
	put_count(event, "cached_tokens", usage.input >= 0 ? MAX(usage.cached, 0) : usage.cached);
	put_count(event, "cache_write_tokens", usage.cache_written);
	return (uint64_t)(MAX(usage.input, 0) + MAX(usage.output, 0));
}

static void put_tool(struct json_writer *event, const struct llm_tool *tool, struct tool_history *history,
                     bool with_content)
{
	AUTO(buffer_free) struct buffer command = BUFFER_UP_TO(2 * LLM_TEXT_MAX);

	json_open_object(event, NULL);
	put_text(event, "id", &tool->id, true);
	put_text(event, "name", &tool->name, true);
	if (with_content) {
		if (tool->arguments.length == 0 && tool->complete)
			json_put_string(event, "arguments", "{}");
		put_text(event, "arguments", &tool->arguments, tool->complete);
		for (size_t i = 0; i < tool->commands.count; i++)
			buffer_printf(&command, "%s%s", i > 0 ? "\n" : "", tool->commands.items[i]);
		put_text(event, "command", &command, true);
	}
	tool_call_put(history, event,
	              &(struct tool_call_parts){
	                      buffer_text(&tool->id), buffer_text(&tool->name),
	                      view_of(tool->arguments.data, tool->complete ? tool->arguments.length : 0),
	                      &tool->commands });
	json_close_object(event);
}

static bool hit_text_limit(const struct llm_call *call)
{
	bool hit = call->too_many_tools || call->user_text.overflowed || call->reply.overflowed;

	for (size_t i = 0; i < call->tool_count; i++)
		hit |= call->tools[i].arguments.overflowed;
	return hit;
}

/* With no answer to go by, it takes a request with a model and a conversation. */
static const struct llm_api *api_of(const struct llm_call *call, int status, enum cut cut)
{
	if (call->api)
		return call->api;
	bool failed = status >= 400 || call->error.length > 0 || cut;
	return failed && call->has_conversation && call->model.length > 0 && !call->side_service
	               ? call->expected
	               : NULL;
}

static enum cut why_incomplete(const struct llm_call *call, int status, enum cut cut)
{
	if (call->cut)
		return call->cut;
	if (!call->finished && status < 400 && (cut || call->stop_reason.length == 0))
		return cut ? cut : CUT_BY_MISSING_END;
	return hit_text_limit(call) ? CUT_BY_TEXT_LIMIT : CUT_NONE;
}

/* A model was asked and has answered, in a form that no API here reads. Its tokens and tool calls are
 * missing. */
static void report_undecoded(const struct llm_call *call, int status)
{
	if ((!call->has_conversation && !call->has_prompt) || call->model.length == 0 || call->side_service ||
	    !call->answered_us || status >= 300)
		return;
	struct json_writer gap = connection_event(call->connection, call->started_us, "gap");
	json_put_string(&gap, "what", "llm");
	json_put_string(&gap, "reason", "a model answered in a form that is not decoded");
	json_put_string(&gap, "http", call->http.text);
	json_put_string(&gap, "host", call->host);
	put_text(&gap, "model", &call->model, true);
	connection_emit(call->connection, &gap);
}

void llm_report(struct llm_call *call, int status, enum cut cut)
{
	struct connection *connection = call->connection;
	const struct llm_api *api = api_of(call, status, cut);
	enum cut incomplete = why_incomplete(call, status, cut);
	bool with_content = !connection->decoder->config.metadata_only;

	if (!api) {
		report_undecoded(call, status);
		return;
	}
	if (status >= 400 && call->error.length == 0)
		buffer_printf(&call->error, "HTTP status %d", status);
	struct json_writer event = connection_event(connection, call->started_us, "llm");
	json_put_string(&event, "http", call->http.text);
	json_put_string(&event, "host", call->host);
	json_put_string(&event, "api", api->name);
	put_text(&event, "model", call->response_model.length ? &call->response_model : &call->model, true);
	put_text(&event, "request_model", &call->model, true);
	put_text(&event, "response_model", &call->response_model, true);
	json_put_bool(&event, "stream", call->stream);
	if (call->warm_up)
		json_put_bool(&event, "warm_up", true);
	if (!connection_sends(connection, SIDE_CLIENT))
		json_put_bool(&event, "inbound", true);
	uint64_t tokens = put_usage(&event, api, call->usage);
	if (connection->decoder->config.token_count)
		*connection->decoder->config.token_count += tokens;
	json_put_int(&event, "duration_us",
	             (call->answered_us ? call->answered_us : connection->now_us) - call->started_us);
	if (call->first_token_us)
		json_put_int(&event, "first_token_us", call->first_token_us - call->started_us);
	put_text(&event, "stop_reason", &call->stop_reason, true);
	put_text(&event, "error", &call->error, true);
	if (with_content) {
		put_text(&event, "user_text", &call->user_text, !call->request_cut);
		put_text(&event, "reply", &call->reply, !incomplete);
	}
	mentions_put(&event, "mentions", call->user_text.data, call->user_text.length);
	mentions_put(&event, "note_mentions", call->notes.data, call->notes.length);
	json_open_array(&event, "tool_calls");
	for (size_t i = 0; i < call->tool_count; i++)
		put_tool(&event, &call->tools[i], &connection->decoder->tools, with_content);
	json_close_array(&event);
	if (incomplete)
		json_put_string(&event, "incomplete", cut_texts[incomplete]);
	connection_emit(connection, &event);
}

void llm_report_result(void *context, const struct tool_result *result)
{
	const struct llm_call *call = context;
	struct connection *connection = call->connection;
	struct decoder *decoder = connection->decoder;

	/* A gateway inside the jail gets the result, and passes it on. */
	if (call->side_service || !connection_sends(connection, SIDE_CLIENT))
		return;
	struct json_writer event = connection_event(connection, call->started_us, "tool_result");
	json_put_string(&event, "http", call->http.text);
	if (tool_result_put(&decoder->tools, &event, result, !decoder->config.metadata_only))
		connection_emit(connection, &event);
	else
		json_writer_free(&event);
}
