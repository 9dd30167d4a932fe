#include "decode/llm.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/llm_prompt.h"
#include "decode/shell_tools.h"

#define NAME_MAX_BYTES 256
#define ERROR_MAX_BYTES KIB(4)

/* The channels of deltas. A tool call's is its index. */
enum {
	CHANNEL_REPLY = -2,
	CHANNEL_THOUGHT = -3,
};

static const struct llm_api *const apis[] = { &llm_responses, &llm_chat, &llm_anthropic, &llm_gemini,
	                                      &llm_converse };

static const char *const side_services[] = { "count_tokens", "countTokens", "count-tokens",
	                                     "input_tokens", "embed",       "moderations",
	                                     "/audio/",      "tokenize",    "rerank" };

/* An id or an ARN, with its colons and slashes escaped, and then the operation. */
static void read_bedrock_model(struct llm_call *call, const char *model)
{
	const char *end = strrchr(model, '/');

	if (!end || (!text_after(end, "/invoke") && !text_after(end, "/converse")))
		return;
	for (; model < end; model++) {
		bool is_escape =
		        model[0] == '%' && isxdigit((uint8_t)model[1]) && isxdigit((uint8_t)model[2]);

		buffer_append_char(&call->model,
		                   is_escape ? (char)strtol((char[]){ model[1], model[2], '\0' }, NULL, 16)
		                             : *model);
		model += is_escape ? 2 : 0;
	}
}

static void read_path(struct llm_call *call, const char *path)
{
	AUTO_FREE char *bare = must_strndup(path, strcspn(path, "?"));
	const char *model = strstr(bare, "/models/");

	for (size_t i = 0; i < COUNT_OF(side_services); i++)
		call->side_service |= strstr(bare, side_services[i]) != NULL;
	for (size_t i = 0; i < COUNT_OF(apis) && !call->expected; i++)
		if (strcasestr(bare, apis[i]->path))
			call->expected = apis[i];
	if (model) {
		model += strlen("/models/");
		buffer_append(&call->model, model, strcspn(model, ":/"));
	} else if ((model = strstr(bare, "/model/"))) {
		read_bedrock_model(call, model + strlen("/model/"));
	}
	call->stream = strstr(bare, ":stream") != NULL;
}

struct llm_call *llm_call_new(struct connection *connection, const char *http_id, const char *host,
                              const char *path, int64_t started_us, struct buffer *held)
{
	struct llm_call *call = must_calloc(1, sizeof(*call));

	*call = (struct llm_call){
		.connection = connection,
		.host = must_strdup(host),
		.turn = ++connection->decoder->last_turn,
		.started_us = started_us,
		.usage = { -1, -1, -1, -1 },
		.model = BUFFER_UP_TO(NAME_MAX_BYTES),
		.response_model = BUFFER_UP_TO(NAME_MAX_BYTES),
		.stop_reason = BUFFER_UP_TO(NAME_MAX_BYTES),
		.error = BUFFER_UP_TO(ERROR_MAX_BYTES),
		.user_text = BUFFER_UP_TO(LLM_TEXT_MAX),
		.notes = BUFFER_UP_TO(LLM_TEXT_MAX),
		.reply = BUFFER_UP_TO(LLM_TEXT_MAX),
	};
	memcpy(call->http.text, http_id, strnlen(http_id, sizeof(call->http.text) - 1));
	deltas_init(&call->deltas, held);
	read_path(call, path);
	return call;
}

void llm_call_free(struct llm_call *call)
{
	for (size_t i = 0; i < call->tool_count; i++) {
		buffer_free(&call->tools[i].id);
		buffer_free(&call->tools[i].name);
		buffer_free(&call->tools[i].arguments);
		strings_free(&call->tools[i].commands);
	}
	free(call->tools);
	buffer_free(&call->model);
	buffer_free(&call->response_model);
	buffer_free(&call->stop_reason);
	buffer_free(&call->error);
	buffer_free(&call->user_text);
	buffer_free(&call->notes);
	buffer_free(&call->reply);
	deltas_free(&call->deltas);
	budget_charge(&call->connection->memory, &call->charged, 0);
	free(call->host);
	free(call);
}

static void charge_memory(struct llm_call *call)
{
	size_t size = ERROR_MAX_BYTES + call->user_text.capacity + call->notes.capacity +
	              call->reply.capacity + deltas_memory(&call->deltas) + call->tool_count * KIB(1) +
	              3 * call->argument_bytes;

	if (!budget_charge(&call->connection->memory, &call->charged, size))
		call->cut = CUT_BY_MEMORY_LIMIT;
}

static void read_conversation(struct llm_call *call, struct view key, struct view value)
{
	if (call->has_conversation || (!view_is_array(value) && !view_is_string(value)))
		return;
	for (size_t i = 0; i < COUNT_OF(apis); i++) {
		if (view_is(key, apis[i]->conversation) && (!call->expected || call->expected == apis[i])) {
			call->expected = apis[i];
			call->has_conversation = true;
			llm_prompt_of(value, &(struct llm_prompt){ &call->user_text, &call->notes,
			                                           llm_report_result, call });
			return;
		}
	}
}

static void read_members(struct llm_call *call, struct view request, struct view *wrapped)
{
	for (struct view_entry entry = { 0 }; view_is_object(request) && view_next(request, &entry);) {
		if (view_is(entry.key, "model") && view_is_string(entry.value))
			llm_set_text(&call->model, entry.value);
		else if (view_is(entry.key, "stream"))
			call->stream = view_is_true(entry.value);
		else if (view_is(entry.key, "generate"))
			call->warm_up = !view_is_true(entry.value);
		else if (view_is(entry.key, "prompt"))
			call->has_prompt = view_is_string(entry.value);
		/* Bedrock and Vertex have their own paths for it. */
		else if (view_is(entry.key, "anthropic_version"))
			call->expected = &llm_anthropic;
		else if (view_is(entry.key, "request"))
			*wrapped = entry.value;
		else
			read_conversation(call, entry.key, entry.value);
	}
}

void llm_read_request(struct llm_call *call, struct view request)
{
	/* Google's Code Assist wraps a Gemini request. */
	struct view wrapped = { 0 };

	read_members(call, request, &wrapped);
	read_members(call, wrapped, &wrapped);
	charge_memory(call);
}

/* The APIs agree on errors: {"error": {"message": ...}}, or a string, or an event of that type. */
static void read_error(struct llm_call *call, struct view message)
{
	struct view error = view_is(view_get(message, "type"), "error")
	                            ? view_either(view_get(message, "error"), message)
	                            : view_get(message, "error");

	if (!view_is_object(error) && !view_is_string(error))
		return;
	llm_set_text(&call->error, view_either(view_get(error, "message"), error));
	call->finished = true;
}

void llm_read_message(struct llm_call *call, struct view message)
{
	if (call->cut || message.length == 0)
		return;
	for (size_t i = 0; i < COUNT_OF(apis) && !call->api; i++)
		if (apis[i]->recognises(message))
			call->api = apis[i];
	size_t deltas_before = call->deltas.count;
	if (call->api)
		call->api->read(call, message);
	/* Nearly every message is a delta, and need not be read twice. */
	if (call->deltas.count == deltas_before)
		read_error(call, message);
	charge_memory(call);
}

void llm_blot_secrets(struct llm_call *call, bool whole)
{
	deltas_blot(&call->deltas, call->connection->decoder->config.redactor, whole);
}

void llm_set_text(struct buffer *field, struct view value)
{
	if (value.length == 0 || view_is(value, ""))
		return;
	buffer_truncate(field, 0);
	view_append_text(value, field);
}

void llm_set_count(int64_t *field, struct view value)
{
	if (view_count(value) >= 0)
		*field = view_count(value);
}

static void note_output(struct llm_call *call, int64_t channel, struct view value)
{
	if (call->first_token_us == 0 && value.length > 2)
		call->first_token_us = call->answered_us;
	deltas_add(&call->deltas, channel, value);
}

void llm_add_reply(struct llm_call *call, struct view text)
{
	if (!view_is_string(text))
		return;
	note_output(call, CHANNEL_REPLY, text);
	view_append_text(text, &call->reply);
}

void llm_add_thought(struct llm_call *call, struct view text)
{
	note_output(call, CHANNEL_THOUGHT, text);
}

struct llm_tool *llm_find_tool(struct llm_call *call, int64_t index)
{
	for (size_t i = call->tool_count; i > 0; i--)
		if (call->tools[i - 1].index == index)
			return &call->tools[i - 1];
	return NULL;
}

struct llm_tool *llm_tool(struct llm_call *call, int64_t index)
{
	struct llm_tool *tool = llm_find_tool(call, index);

	if (tool)
		return tool;
	if (call->tool_count == LLM_TOOL_CALLS_MAX) {
		call->too_many_tools = true;
		return NULL;
	}
	if (call->first_token_us == 0)
		call->first_token_us = call->answered_us;
	call->tools = must_grow(call->tools, call->tool_count, sizeof(*tool));
	tool = &call->tools[call->tool_count++];
	*tool = (struct llm_tool){ .index = index,
		                   .id = BUFFER_UP_TO(NAME_MAX_BYTES),
		                   .name = BUFFER_UP_TO(NAME_MAX_BYTES) };
	return tool;
}

void llm_name_tool(struct llm_tool *tool, struct view id, struct view name)
{
	if (!tool || tool->complete)
		return;
	llm_set_text(&tool->id, id);
	llm_set_text(&tool->name, name);
}

void llm_set_arguments(struct llm_call *call, struct llm_tool *tool, struct view arguments)
{
	if (!tool || tool->complete)
		return;
	size_t before = tool->arguments.length;

	tool->arguments.limit = before + LLM_TEXT_MAX - call->argument_bytes;
	view_append_text(arguments, &tool->arguments);
	call->argument_bytes += tool->arguments.length - before;
}

void llm_add_arguments(struct llm_call *call, struct llm_tool *tool, struct view arguments)
{
	note_output(call, tool ? tool->index : CHANNEL_THOUGHT, arguments);
	llm_set_arguments(call, tool, arguments);
}

void llm_complete_tool(struct llm_call *call, struct llm_tool *tool)
{
	struct connection *connection = call->connection;
	struct linker *linker = connection->decoder->config.linker;

	if (!tool || tool->complete)
		return;
	tool->complete = true;
	if (tool->id.length == 0)
		buffer_printf(&tool->id, "%s.%zu", call->http.text, (size_t)(tool - call->tools));
	if (!tool->arguments.overflowed)
		shell_commands_of(buffer_text(&tool->name),
		                  view_of(tool->arguments.data, tool->arguments.length), &tool->commands);
	/* A gateway inside the jail passes answers on, and runs nothing. */
	if (!linker || !connection_sends(connection, SIDE_CLIENT))
		return;
	for (size_t i = 0; i < tool->commands.count; i++)
		linker_add_call(linker, &(struct linker_call){
		                                buffer_text(&tool->id), tool->commands.items[i],
		                                connection->origin.process, call->turn, connection->now_us });
}

void llm_complete_tools(struct llm_call *call)
{
	for (size_t i = 0; i < call->tool_count; i++)
		llm_complete_tool(call, &call->tools[i]);
}
