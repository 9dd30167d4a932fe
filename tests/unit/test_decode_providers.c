/* Bedrock's framing and its Converse API, calls that are not decoded, and each provider's way to count. */
#include <resolv.h>
#include <string.h>
#include <zlib.h>

#include "tests/unit/decoding.h"

#define MESSAGES "{`anthropic_version`: `x`, `messages`: [{`role`: `user`, `content`: `List it`}]}"
#define CONVERSATION "{`messages`: [{`role`: `user`, `content`: [{`text`: `List it`}]}]}"
#define INVOKE "/model/us.anthropic.claude-v1%3A0/invoke-with-response-stream"
#define TEXT_DELTA(text)                                                                                     \
	"{`type`: `content_block_delta`, `delta`: {`type`: `text_delta`, `text`: `" text "`}}"

static void add_number(struct buffer *out, uint32_t number)
{
	buffer_append(out, &(uint32_t){ htonl(number) }, sizeof(number));
}

static void add_event(struct buffer *out, const char *header, const char *type, const char *payload)
{
	BYTES headers = NO_BYTES;
	size_t start = out->length;

	payload = quoted(payload);
	buffer_append(&headers, "\1n\4\0\0\0\7", 7);
	buffer_printf(&headers, "%c%s\7%c%c%s", (int)strlen(header), header, 0, (int)strlen(type), type);
	add_number(out, 16 + headers.length + strlen(payload));
	add_number(out, headers.length);
	add_number(out, crc32(0, (uint8_t *)out->data + start, 8));
	buffer_append(out, headers.data, headers.length);
	buffer_append_text(out, payload);
	add_number(out, crc32(0, (uint8_t *)out->data + start, out->length - start));
}

static void add_model_event(struct buffer *out, const char *event)
{
	char encoded[1024];

	b64_ntop((const uint8_t *)quoted(event), strlen(event), encoded, sizeof(encoded));
	AUTO_FREE char *payload = must_format("{`bytes`: `%s`, `p`: `abcd`}", encoded);
	add_event(out, ":event-type", "chunk", payload);
}

static void answer_with(struct run *run, const struct buffer *body)
{
	BYTES wire = NO_BYTES;

	add_message(&wire, "HTTP/1.1 200 OK\r\nContent-Type: application/vnd.amazon.eventstream", body->data,
	            body->length);
	flush(run, DIRECTION_RECEIVED, &wire);
}

static void bedrock_passes_on_anthropics_stream(struct run *run)
{
	BYTES frames = NO_BYTES;

	post(run, INVOKE, MESSAGES);
	add_model_event(&frames, "{`type`: `message_start`,\n`message`: {`usage`: {`input_tokens`: 10}}}");
	add_model_event(&frames, TEXT_DELTA("It is ghp_0123456789abcdef"));
	add_model_event(&frames, TEXT_DELTA("ghijklmnopqrstuvwxyz"));
	add_model_event(&frames, TEXT_DELTA(" today"));
	add_model_event(&frames, "{`type`: `message_delta`, `delta`: {`stop_reason`: `end_turn`}, `usage`: "
	                         "{`output_tokens`: 7}}");
	add_model_event(&frames, "{`type`: `message_stop`}");
	answer_with(run, &frames);
	assert_fields(event_at(run, "llm", 0),
	              "{`api`: `anthropic-messages`, `model`: `us.anthropic.claude-v1:0`, `stream`: true, "
	              "`input_tokens`: 10, `output_tokens`: 7, `user_text`: `List it`, `incomplete`: null}");
	assert_non_null(
	        strstr(json_string_value(body_of(run, event_at(run, "http", 0), "response_body")), " today"));
	assert_nowhere(run, "0123456789abcdef");
	assert_nowhere(run, "ghijklmnop");
	assert_int_equal(count_events(run, "gap"), 0);
}

static void converse_streams_and_answers_whole(struct run *run)
{
	static const char *const events[][2] = {
		{ "messageStart", "{`role`: `assistant`}" },
		{ "contentBlockDelta", "{`contentBlockIndex`: 0, `delta`: {`text`: `Yes`}}" },
		{ "contentBlockStart",
		  "{`contentBlockIndex`: 1, `start`: {`toolUse`: {`toolUseId`: `t1`, `name`: `bash`}}}" },
		{ "contentBlockDelta",
		  "{`contentBlockIndex`: 1, `delta`: {`toolUse`: {`input`: `{\\`command\\`: `}}}" },
		{ "contentBlockDelta",
		  "{`contentBlockIndex`: 1, `delta`: {`toolUse`: {`input`: `\\`ls\\`}`}}}" },
		{ "contentBlockStop", "{`contentBlockIndex`: 1}" },
		{ "messageStop", "{`stopReason`: `tool_use`}" },
		{ "metadata",
		  "{`usage`: {`inputTokens`: 5, `outputTokens`: 2, `cacheReadInputTokens`: 40}}" },
	};
	BYTES frames = NO_BYTES;

	post(run, "/model/amazon.nova/converse-stream", CONVERSATION);
	for (size_t i = 0; i < COUNT_OF(events); i++)
		add_event(&frames, ":event-type", events[i][0], events[i][1]);
	answer_with(run, &frames);
	post(run, "/model/amazon.nova/converse", CONVERSATION);
	answer(run, 200,
	       "{`output`: {`message`: {`role`: `assistant`, `content`: [{`text`: `Yes`}, {`toolUse`: "
	       "{`toolUseId`: `t1`, `name`: `bash`, `input`: {`command`: `ls`}}}]}}, `stopReason`: "
	       "`tool_use`, `usage`: {`inputTokens`: 5, `outputTokens`: 2, `cacheReadInputTokens`: 40}}");
	for (size_t i = 0; i < 2; i++)
		assert_fields(
		        event_at(run, "llm", i),
		        "{`api`: `bedrock-converse`, `model`: `amazon.nova`, `input_tokens`: 45, "
		        "`output_tokens`: 2, `cached_tokens`: 40, `reply`: `Yes`, `user_text`: `List it`, "
		        "`stop_reason`: `tool_use`, `incomplete`: null, `tool_calls`: [{`id`: `t1`, `name`: "
		        "`bash`, `arguments`: `{\\`command\\`: \\`ls\\`}`, `command`: `ls`}]}");
}

static void an_exception_and_a_damaged_frame_are_told(struct run *run)
{
	BYTES failing = NO_BYTES;
	BYTES damaged = NO_BYTES;

	post(run, INVOKE, MESSAGES);
	add_event(&failing, ":exception-type", "throttlingException", "{`message`: `Slow down`}");
	answer_with(run, &failing);
	assert_fields(event_at(run, "llm", 0), "{`api`: `anthropic-messages`, `error`: `Slow down`}");

	post(run, INVOKE, MESSAGES);
	add_model_event(&damaged, TEXT_DELTA("Before"));
	add_model_event(&damaged, TEXT_DELTA("After"));
	damaged.data[damaged.length - 9] ^= 1;
	answer_with(run, &damaged);
	assert_fields(event_at(run, "llm", 1),
	              "{`reply`: `Before`, `incomplete`: `a frame of the event stream is damaged`}");
}

static void other_bytes_that_start_with_a_zero_are_kept(struct run *run)
{
	static const char video[] = "\0\0\0\x18"
	                            "ftypisom and more";

	for (size_t length = 3, i = 0; length < sizeof(video); length += 15, i++) {
		post(run, "/convert", "{`input`: `a.mov`}");
		answer_with(run, &(struct buffer){ .data = (char *)video, .length = length });
		json_t *kept = body_of(run, event_at(run, "http", i), "response_body");
		assert_int_equal(json_string_length(kept), length);
		assert_memory_equal(json_string_value(kept), video, length);
	}
	assert_int_equal(count_events(run, "gap") + count_events(run, "llm"), 0);
}

static void a_call_that_is_not_decoded_is_listed(struct run *run)
{
	post(run, "/api/chat", "{`model`: `local`, `messages`: []}");
	answer(run, 200, "{`message`: {`content`: `Hi`}, `done`: true}");
	post(run, "/model/meta.llama/invoke", "{`prompt`: `Hi`}");
	answer(run, 200, "{`generation`: `Hi`}");
	post(run, "/v1/embeddings", "{`model`: `e`, `input`: `Hi`}");
	answer(run, 200, "{`data`: []}");
	assert_fields(event_at(run, "gap", 0),
	              "{`what`: `llm`, `model`: `local`, `host`: `api.example.test`, `http`: `1`}");
	assert_fields(event_at(run, "gap", 1), "{`what`: `llm`, `model`: `meta.llama`}");
	assert_int_equal(count_events(run, "gap"), 2);
	assert_int_equal(count_events(run, "llm"), 0);
}

static void tokens_are_counted_as_each_provider_bills_them(struct run *run)
{
	static const char *const answers[][2] = {
		{ "{`type`: `message`, `role`: `assistant`, `usage`: {`input_tokens`: 20, `output_tokens`: "
		  "1, `iterations`: [{`type`: `compaction`, `input_tokens`: 100, `output_tokens`: 30, "
		  "`cache_creation_input_tokens`: 4}, {`type`: `message`, `input_tokens`: 20, "
		  "`output_tokens`: 1}]}}",
		  "{`input_tokens`: 124, `output_tokens`: 31, `cache_write_tokens`: 4}" },
		{ "{`object`: `response`, `usage`: {`input_tokens`: 50, `input_tokens_details`: "
		  "{`cached_tokens`: 10, `cache_write_tokens`: 30}}}",
		  "{`input_tokens`: 50, `cached_tokens`: 10, `cache_write_tokens`: 30}" },
		{ "{`object`: `response.compaction`, `usage`: {`input_tokens`: 9}}", "{`input_tokens`: 9}" },
		{ "{`object`: `chat.completion`, `usage`: {`prompt_tokens`: 50, `prompt_tokens_details`: "
		  "{`cache_write_tokens`: 30}}}",
		  "{`input_tokens`: 50, `cache_write_tokens`: 30}" },
		{ "{`usageMetadata`: {`promptTokenCount`: 8, `toolUsePromptTokenCount`: 70, "
		  "`candidatesTokenCount`: 2}}",
		  "{`input_tokens`: 78, `output_tokens`: 2}" },
	};

	for (size_t i = 0; i < COUNT_OF(answers); i++) {
		post(run, "/gateway", CONVERSATION);
		answer(run, 200, answers[i][0]);
		assert_fields(event_at(run, "llm", i), answers[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(bedrock_passes_on_anthropics_stream),
		SCENARIO(converse_streams_and_answers_whole),
		SCENARIO(an_exception_and_a_damaged_frame_are_told),
		SCENARIO(other_bytes_that_start_with_a_zero_are_kept),
		SCENARIO(a_call_that_is_not_decoded_is_listed),
		SCENARIO(tokens_are_counted_as_each_provider_bills_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
