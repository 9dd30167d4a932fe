#include <string.h>

#include "decode/bounds.h"
#include "tests/unit/decoding.h"

#define MESSAGES "{`model`: `asked`, `stream`: true, `messages`: [{`role`: `user`, `content`: `List it`}]}"
#define CONTENTS "{`contents`: [{`parts`: [{`text`: `List it`}]}]}"
#define TEXT_DELTA(text)                                                                                     \
	"{`type`: `content_block_delta`, `index`: 0, `delta`: {`type`: `text_delta`, `text`: `" text "`}}"
#define JSON_DELTA(text)                                                                                     \
	"{`type`: `content_block_delta`, `index`: 1, `delta`: {`type`: `input_json_delta`, `partial_json`: " \
	"`" text "`}}"
#define CHAT_DELTA(delta) "{`object`: `chat.completion.chunk`, `choices`: [{`index`: 0, `delta`: " delta "}]}"

static void start_stream(struct run *run)
{
	receives(run, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
}

static void stream_text(struct run *run, const char *text)
{
	BYTES wire = NO_BYTES;

	add_chunk(&wire, quoted(text));
	flush(run, DIRECTION_RECEIVED, &wire);
}

static void stream(struct run *run, const char *data)
{
	AUTO_FREE char *event = must_format("event: any\ndata: %s\n\n", data);

	stream_text(run, event);
}

static bool would_link(struct run *run, const char *command, const char *id)
{
	static int32_t pid = 1000;
	struct process_key lineage[] = { { ++pid, 2 }, { AGENT_PID, 1 } };
	struct linker_exec exec = { lineage, 2, (char *[]){ "bash", "-c", (char *)command, NULL }, false,
		                    run->now_us };
	AUTO(json_writer_free) struct json_writer event = JSON_WRITER_UP_TO(1024);

	return linker_explain(run->linker, &exec, &event) && strstr(event.out.data, id) &&
	       strstr(event.out.data, "exact");
}

static void anthropic_streams(struct run *run)
{
	post(run, "/v1/messages?beta=true",
	     "{`model`: `asked`, `stream`: true, `messages`: [{`role`: `user`, `content`: `Old`},"
	     " {`role`: `assistant`, `content`: `Done`}, {`role`: `user`, `content`: ["
	     "  {`type`: `tool_result`, `content`: [{`type`: `text`, `text`: `output`}]},"
	     "  {`type`: `text`, `text`: `<system-reminder>x</system-reminder>`},"
	     "  {`type`: `text`, `text`: `List \\u00e9\\ud83d\\ude00\\ud83d`}]}, {`role`: `system`, "
	     "`content`: `x`}]}");
	start_stream(run);
	stream(run,
	       "{`type`: `message_start`, `message`: {`model`: `served`, `content`: [], `usage`: "
	       "{`input_tokens`: 10,"
	       " `cache_read_input_tokens`: 200, `cache_creation_input_tokens`: 3000, `output_tokens`: 1}}}");
	stream(run, TEXT_DELTA("One "));
	stream(run, "{`type`: `ping`}");
	stream(run, TEXT_DELTA("moment"));
	stream(run, "{`type`: `content_block_start`, `index`: 1,"
	            " `content_block`: {`type`: `tool_use`, `id`: `t1`, `name`: `Bash`, `input`: {}}}");
	stream(run, JSON_DELTA("{\\`command\\`: \\`l"));
	stream(run, JSON_DELTA("s\\`}"));
	assert_false(would_link(run, "ls", "t1"));
	stream(run, "{`type`: `content_block_stop`, `index`: 1}");
	assert_true(would_link(run, "ls", "t1"));
	stream(run, "{`type`: `message_delta`, `delta`: {`stop_reason`: `tool_use`}, `usage`: "
	            "{`output_tokens`: 7}}");
	stream(run, "{`type`: `message_stop`}");
	assert_fields(event_at(run, "llm", 0),
	              "{`time`: `1970-01-01T00:00:00.001000Z`, `api`: `anthropic-messages`, `model`: "
	              "`served`, `request_model`: `asked`, `response_model`: `served`, `http`: `1`,"
	              " `host`: `api.example.test`, `conn`: `7`, `stream`: true, `input_tokens`: 3210, "
	              "`output_tokens`: 7,"
	              " `cached_tokens`: 200, `cache_write_tokens`: 3000, `stop_reason`: `tool_use`,"
	              " `first_token_us`: 3000, `duration_us`: 11000, `user_text`: `List "
	              "\\u00e9\\ud83d\\ude00\\ufffd`,"
	              " `reply`: `One moment`, `error`: null, `incomplete`: null, `tool_calls`: [{`id`: `t1`,"
	              " `name`: `Bash`, `arguments`: `{\\`command\\`: \\`ls\\`}`, `command`: `ls`}]}");
	hang_up(run);
	assert_int_equal(count_events(run, "llm"), 1);
	assert_fields(event_at(run, "http", 0), "{`incomplete`: null}");
}

static void anthropic_answers_whole_at_any_path(struct run *run)
{
	post(run, "/gateway/7", "{`messages`: [{`role`: `user`, `content`: `Hi`}]}");
	answer(run, 200,
	       "{`type`: `message`, `role`: `assistant`, `model`: `m`, `stop_reason`: `tool_use`, `content`: "
	       "["
	       "{`type`: `thinking`, `thinking`: `hm`}, {`type`: `text`, `text`: `Yes`},"
	       "{`type`: `tool_use`, `id`: `a`, `name`: `Read`, `input`: {`command`: `x`}},"
	       "{`type`: `tool_use`, `id`: `b`, `name`: `Now`, `input`: {}}],"
	       " `usage`: {`input_tokens`: 4, `output_tokens`: 2}}");
	assert_fields(event_at(run, "llm", 0),
	              "{`api`: `anthropic-messages`, `stream`: false, `input_tokens`: 4, `cached_tokens`: 0, "
	              "`reply`: `Yes`,"
	              " `tool_calls`: [{`id`: `a`, `name`: `Read`, `arguments`: `{\\`command\\`: \\`x\\`}`},"
	              " {`id`: `b`, `name`: `Now`, `arguments`: `{}`}]}");
}

static void chat_streams_with_parallel_calls(struct run *run)
{
	post(run, "/v1/chat/completions", MESSAGES);
	start_stream(run);
	stream(run, CHAT_DELTA("{`content`: `Both`, `reasoning_content`: null}"));
	stream(run, CHAT_DELTA("{`tool_calls`: [{`index`: 0, `id`: `c1`, `function`: {`name`: `bash`, "
	                       "`arguments`: ``}},"
	                       " {`index`: 1, `id`: `c2`, `function`: {`name`: `bash`, `arguments`: "
	                       "`{\\`command\\`:`}}]}"));
	stream(run, CHAT_DELTA("{`tool_calls`: [{`index`: 0, `function`: {`arguments`: "
	                       "`{\\`command\\`:\\`echo ${a}`}}]}"));
	stream(run, CHAT_DELTA("{`tool_calls`: [{`index`: 1, `function`: {`arguments`: `\\`pwd\\`}`}}]}"));
	assert_true(would_link(run, "pwd", "c2"));
	stream(run, CHAT_DELTA("{`tool_calls`: [{`index`: 0, `function`: {`arguments`: `\\`}`}}]}"));
	assert_true(would_link(run, "echo ${a}", "c1"));
	stream(run, "{`model`: `served`, `choices`: [{`delta`: {}, `finish_reason`: `tool_calls`}], `usage`: "
	            "null}");
	stream(run, "{`choices`: [], `usage`: {`prompt_tokens`: 30, `completion_tokens`: 8,"
	            " `prompt_tokens_details`: {`cached_tokens`: 20}}}");
	stream(run, "[DONE]");
	assert_fields(
	        event_at(run, "llm", 0),
	        "{`api`: `openai-chat`, `model`: `served`, `input_tokens`: 30, `output_tokens`: 8, "
	        "`cached_tokens`: 20,"
	        " `stop_reason`: `tool_calls`, `reply`: `Both`, `user_text`: `List it`, `incomplete`: null}");
	assert_int_equal(json_array_size(json_object_get(event_at(run, "llm", 0), "tool_calls")), 2);
}

static void chat_answers_whole(struct run *run)
{
	post(run, "/v1/chat/completions", "{`model`: `local`, `messages`: []}");
	answer(run, 200,
	       "{`choices`: [{`finish_reason`: `tool_calls`, `message`: {`content`: null, `tool_calls`: ["
	       "{`id`: `a`, `function`: {`name`: `f`, `arguments`: `{}`}},"
	       "{`id`: `b`, `function`: {`name`: `g`, `arguments`: `[1]`}}]}}]}");
	assert_fields(
	        event_at(run, "llm", 0),
	        "{`model`: `local`, `stream`: false, `input_tokens`: null, `reply`: null, `incomplete`: null,"
	        " `tool_calls`: [{`id`: `a`, `name`: `f`, `arguments`: `{}`}, {`id`: `b`, `name`: `g`, "
	        "`arguments`: `[1]`}]}");
}

#define RESPONSE_ITEMS                                                                                       \
	"{`type`: `message`, `content`: [{`type`: `output_text`, `text`: `Sure`}]}, " SHELL_ITEM
#define SHELL_ITEM                                                                                           \
	"{`type`: `function_call`, `call_id`: `c1`, `name`: `shell`,"                                        \
	" `arguments`: `{\\`command\\`: [\\`bash\\`, \\`-lc\\`, \\`ls -l\\`]}`}"
#define RESPONSE                                                                                             \
	"{`object`: `response`, `model`: `m`, `status`: `completed`, `error`: null, `output`: "              \
	"[" RESPONSE_ITEMS "],"                                                                              \
	" `usage`: {`input_tokens`: 30, `input_tokens_details`: {`cached_tokens`: 20}, `output_tokens`: 8}}"

static void responses_agree_streamed_and_whole(struct run *run)
{
	const char *request =
	        "{`model`: `m`, `input`: [{`role`: `user`, `content`: `Old`}, {`type`: `function_call`},"
	        " {`type`: `function_call_output`, `output`: `x`},"
	        " {`role`: `user`, `content`: [{`type`: `input_text`, `text`: `New`}]}]}";

	post(run, "/v1/responses", request);
	start_stream(run);
	stream(run, "{`type`: `response.output_text.delta`, `delta`: `Sure`}");
	stream(run, "{`type`: `response.output_item.done`, `item`: " SHELL_ITEM "}");
	assert_true(would_link(run, "ls -l", "c1"));
	stream(run, "{`type`: `response.completed`, `response`: " RESPONSE "}");
	stream_text(run, "");
	post(run, "/v1/responses", request);
	answer(run, 200, RESPONSE);
	for (size_t i = 0; i < 2; i++) {
		json_t *event = event_at(run, "llm", i);

		assert_fields(
		        event,
		        "{`api`: `openai-responses`, `input_tokens`: 30, `cached_tokens`: 20, "
		        "`output_tokens`: 8,"
		        " `stop_reason`: `completed`, `user_text`: `New`, `reply`: `Sure`, `error`: null}");
		assert_int_equal(json_array_size(json_object_get(event, "tool_calls")), 1);
	}
}

static void a_script_may_run_several_commands(struct run *run)
{
	json_t *response =
	        json_pack("{s:s, s:s, s:[{s:s, s:s, s:s, s:s}]}", "object", "response", "status", "completed",
	                  "output", "type", "custom_tool_call", "call_id", "c1", "name", "exec", "input",
	                  "await Promise.all([tools.exec_command({\"cmd\": \"echo \\\"a\\\"\"}),"
	                  " tools.exec_command({cmd: 'echo \"cmd: \\'b\\'\"', workdir: \"/\"}),"
	                  " tools.exec_command({ cmd : `ls\npwd` })])");
	AUTO_FREE char *text = json_dumps(response, 0);
	BYTES wire = NO_BYTES;

	json_decref(response);
	post(run, "/v1/responses", "{`input`: `Go`}");
	add_message(&wire, "HTTP/1.1 200 OK", text, strlen(text));
	flush(run, DIRECTION_RECEIVED, &wire);
	assert_true(would_link(run, "ls\npwd", "c1"));
	assert_true(would_link(run, "echo \"a\"", "c1"));
	assert_true(would_link(run, "echo \"cmd: 'b'\"", "c1"));
}

#define GEMINI_FIRST                                                                                         \
	"{`candidates`: [{`content`: {`parts`: [{`text`: `hm`, `thought`: true}, {`text`: `Sure`}]}}]}"
#define GEMINI_LAST                                                                                          \
	"{`candidates`: [{`finishReason`: `STOP`, `content`: {`parts`: [{`functionCall`:"                    \
	" {`name`: `run_shell_command`, `args`: {`command`: `ls`}}}]}}], `usageMetadata`: "                  \
	"{`promptTokenCount`: 30,"                                                                           \
	" `cachedContentTokenCount`: 20, `candidatesTokenCount`: 5, `thoughtsTokenCount`: 3}}"

static void gemini_agrees_in_all_three_forms(struct run *run)
{
	post(run, "/v1beta/models/flash:streamGenerateContent?alt=sse", CONTENTS);
	answer(run, 200, "data: " GEMINI_FIRST "\r\n\r\ndata: " GEMINI_LAST "\r\n\r\n");
	post(run, "/v1beta/models/flash:streamGenerateContent", CONTENTS);
	answer(run, 200, "[" GEMINI_FIRST ",\r\n" GEMINI_LAST "]");
	post(run, "/v1internal:streamGenerateContent?alt=sse", "{`model`: `flash`, `request`: " CONTENTS "}");
	answer(run, 200,
	       ": hello\rdata: {`response`:\rdata: " GEMINI_FIRST "}\r\rdata:{`response`: " GEMINI_LAST "}");
	for (size_t i = 0; i < 3; i++)
		assert_fields(
		        event_at(run, "llm", i),
		        "{`api`: `gemini`, `model`: `flash`, `stream`: true, `input_tokens`: 30, "
		        "`cached_tokens`: 20,"
		        " `output_tokens`: 8, `stop_reason`: `STOP`, `user_text`: `List it`, `reply`: `Sure`,"
		        " `incomplete`: null}");
	assert_fields(json_array_get(json_object_get(event_at(run, "llm", 0), "tool_calls"), 0),
	              "{`id`: `1.0`, `command`: `ls`}");
}

static void a_stream_that_ends_at_its_last_event_is_whole(struct run *run)
{
	post(run, "/v1beta/models/flash:streamGenerateContent?alt=sse", CONTENTS);
	start_stream(run);
	stream_text(run, "data: " GEMINI_LAST);
	hang_up(run);
	assert_int_equal(count_events(run, "llm"), 1);
	assert_fields(event_at(run, "llm", 0),
	              "{`output_tokens`: 8, `duration_us`: 2000, `incomplete`: null}");
	assert_fields(event_at(run, "http", 0), "{`incomplete`: null}");
}

static void a_stream_that_stops_sooner_is_marked(struct run *run)
{
	post(run, "/v1/messages", MESSAGES);
	start_stream(run);
	stream(run, TEXT_DELTA("It is made"));
	stream(run, TEXT_DELTA("-up-key/"));
	hang_up(run);
	assert_fields(event_at(run, "llm", 0),
	              "{`reply`: `It is [redacted:ANTHROPIC_API_KEY]`, `model`: `asked`,"
	              " `incomplete`: `the connection closed`}");
	assert_fields(event_at(run, "http", 0), "{`incomplete`: `the connection closed`}");
	assert_nowhere(run, "up-key");
}

static void errors_are_model_calls_too(struct run *run)
{
	post(run, "/v1/messages", MESSAGES);
	answer(run, 529, "{`type`: `error`, `error`: {`type`: `overloaded_error`, `message`: `Overloaded`}}");
	post(run, "/v1/chat/completions", MESSAGES);
	answer(run, 502, "<html>Bad gateway</html>");
	post(run, "/v1/messages", MESSAGES);
	start_stream(run);
	stream(run, TEXT_DELTA("So"));
	stream(run, "{`type`: `error`, `error`: {`message`: `Midway`}}");
	assert_fields(event_at(run, "llm", 0),
	              "{`api`: `anthropic-messages`, `error`: `Overloaded`, `incomplete`: null}");
	assert_fields(event_at(run, "llm", 1),
	              "{`api`: `openai-chat`, `error`: `HTTP status 502`, `model`: `asked`}");
	assert_fields(event_at(run, "llm", 2), "{`reply`: `So`, `error`: `Midway`}");
}

static void other_shapes_keep_their_http_event_only(struct run *run)
{
	post(run, "/v1/messages/count_tokens", MESSAGES);
	answer(run, 200, "{`input_tokens`: 12}");
	post(run, "/v1/embeddings", "{`model`: `m`, `input`: `text`}");
	answer(run, 429, "{`error`: `no`}");
	post(run, "/chat/messages", "{`messages`: [1, 2]}");
	answer(run, 500, "data: {{{[`\n\n");
	assert_int_equal(count_events(run, "http"), 3);
	assert_int_equal(count_events(run, "llm"), 0);
	assert_body(run, event_at(run, "http", 2), "response_body", "data: {{{[\"\n\n");
}

static void a_secret_spread_over_deltas_is_not_stored(struct run *run)
{
	post(run, "/v1/messages", MESSAGES);
	start_stream(run);
	stream(run, TEXT_DELTA("Use "));
	stream(run, TEXT_DELTA("gh"));
	stream(run, TEXT_DELTA("p_0123456789abcdefghij"));
	stream(run, TEXT_DELTA("klmnopqrstuvwxyz"));
	stream(run, TEXT_DELTA(" or " KEY_IN_JSON));
	stream(run, "{`type`: `message_stop`}");
	hang_up(run);
	assert_fields(event_at(run, "llm", 0),
	              "{`reply`: `Use [redacted:github-token] or [redacted:ANTHROPIC_API_KEY]`}");
	const char *body = json_string_value(body_of(run, event_at(run, "http", 0), "response_body"));
	assert_non_null(strstr(body, quoted(TEXT_DELTA("Use "))));
	assert_non_null(strstr(body, quoted(TEXT_DELTA("**"))));
	assert_non_null(strstr(body, quoted(TEXT_DELTA(" or [redacted:ANTHROPIC_API_KEY]"))));
	assert_nowhere(run, "abcdefghij");
	assert_nowhere(run, "klmnop");
}

static void a_very_long_stream_is_stored_whole_and_its_reply_cut(void **state)
{
	BYTES events = NO_BYTES;
	RUN();

	while (events.length < HELD_STREAM_MAX + MIB(1))
		buffer_append_text(&events, "data: " TEXT_DELTA("thirty-two bytes of plain words ") "\n\n");
	buffer_append_text(&events, "data: {`type`: `message_stop`}\n\n");
	post(run, "/v1/messages", MESSAGES);
	answer(run, 200, events.data);
	assert_body(run, event_at(run, "http", 0), "response_body", quoted(events.data));
	assert_fields(event_at(run, "llm", 0), "{`incomplete`: `text size limit`}");
	assert_int_equal(json_string_length(json_object_get(event_at(run, "llm", 0), "reply")), LLM_TEXT_MAX);
}

static void metadata_only_keeps_counts_links_and_alerts(void **state)
{
	RUN(.metadata_only = true);

	post(run, "/v1/responses", "{`model`: `m`, `input`: `Private words " GITHUB_TOKEN "`}");
	answer(run, 200, RESPONSE);
	assert_int_equal(json_object_size(run->bodies), 0);
	assert_fields(event_at(run, "http", 0),
	              "{`request_body`: null, `request_bytes`: 81, `incomplete`: null,"
	              " `alerts`: [{`kind`: `github-token`, `place`: `body`}]}");
	assert_fields(event_at(run, "llm", 0),
	              "{`input_tokens`: 30, `tool_calls`: [{`id`: `c1`, `name`: `shell`}]}");
	assert_nowhere(run, "Private");
	assert_nowhere(run, "Sure");
	assert_true(would_link(run, "ls -l", "c1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(anthropic_streams),
		SCENARIO(anthropic_answers_whole_at_any_path),
		SCENARIO(chat_streams_with_parallel_calls),
		SCENARIO(chat_answers_whole),
		SCENARIO(responses_agree_streamed_and_whole),
		SCENARIO(a_script_may_run_several_commands),
		SCENARIO(gemini_agrees_in_all_three_forms),
		SCENARIO(a_stream_that_ends_at_its_last_event_is_whole),
		SCENARIO(a_stream_that_stops_sooner_is_marked),
		SCENARIO(errors_are_model_calls_too),
		SCENARIO(other_shapes_keep_their_http_event_only),
		SCENARIO(a_secret_spread_over_deltas_is_not_stored),
		cmocka_unit_test(a_very_long_stream_is_stored_whole_and_its_reply_cut),
		cmocka_unit_test(metadata_only_keeps_counts_links_and_alerts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
