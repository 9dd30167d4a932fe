#include <string.h>

#include "decode/bounds.h"
#include "tests/unit/decoding.h"

static void say_text(struct run *run, enum direction direction, const char *text)
{
	BYTES wire = NO_BYTES;

	add_websocket_frame(&wire, 0x81, direction == DIRECTION_SENT, quoted(text), strlen(text));
	flush(run, direction, &wire);
}

static void messages_are_unmasked_and_joined(struct run *run)
{
	BYTES wire = NO_BYTES;

	upgrade_to_websocket(run, false);
	add_websocket_frame(&wire, 0x01, true, "the key: made-up-k", 18);
	add_websocket_frame(&wire, 0x89, true, "here?", 5);
	add_websocket_frame(&wire, 0x80, true, &KEY[9], strlen(KEY) - 9);
	flush(run, DIRECTION_SENT, &wire);
	add_websocket_frame(&wire, 0x82, false, "\1\2", 2);
	add_websocket_frame(&wire, 0x81, false, "", 0);
	add_websocket_frame(&wire, 0x88, false,
	                    "\x03\xe8"
	                    "bye",
	                    5);
	flush(run, DIRECTION_RECEIVED, &wire);

	assert_fields(event_at(run, "http", 0), "{`id`: `1`, `status`: 101, `incomplete`: null}");
	assert_fields(event_at(run, "ws", 0), "{`opcode`: `ping`, `text`: `here?`}");
	assert_fields(event_at(run, "ws", 1),
	              "{`http`: `1`, `conn`: `7`, `host`: `api.example.test`, `direction`: `sent`, `opcode`: "
	              "`text`,"
	              " `bytes`: 35, `text`: `the key: [redacted:ANTHROPIC_API_KEY]`,"
	              " `alerts`: [{`kind`: `ANTHROPIC_API_KEY`, `place`: `message`}]}");
	assert_fields(event_at(run, "ws", 2), "{`direction`: `received`, `opcode`: `binary`, `text`: null}");
	assert_body(run, event_at(run, "ws", 2), "body", "\1\2");
	assert_fields(event_at(run, "ws", 3), "{`bytes`: 0, `text`: ``}");
	assert_fields(event_at(run, "ws", 4), "{`opcode`: `close`, `code`: 1000, `text`: `bye`}");
}

static void long_messages_go_to_files(struct run *run)
{
	BYTES text = NO_BYTES;
	BYTES wire = NO_BYTES;

	upgrade_to_websocket(run, false);
	for (size_t i = 0; i < 2; i++) {
		while (text.length < (i == 0 ? 20000 : 70000))
			buffer_printf(&text, "%zu,", text.length);
		add_websocket_frame(&wire, 0x81, true, text.data, text.length);
		flush(run, DIRECTION_SENT, &wire);
		assert_body(run, event_at(run, "ws", i), "body", text.data);
	}
}

/* The payloads are the examples of RFC 7692, section 7.2.3. */
static void deflate_keeps_its_context_between_messages(struct run *run)
{
	BYTES wire = NO_BYTES;

	upgrade_to_websocket(run, true);
	add_websocket_frame(&wire, 0x41, false, "\xf2\x48\xcd", 3);
	add_websocket_frame(&wire, 0x80, false, "\xc9\xc9\x07\x00", 4);
	add_websocket_frame(&wire, 0x81, false, "Hello", 5);
	add_websocket_frame(&wire, 0xc1, false, "\xf2\x00\x11\x00\x00", 5);
	add_websocket_frame(&wire, 0xc1, false, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00", 8);
	add_websocket_frame(&wire, 0xc1, false, "\xf2\x00\x11\x00\x00", 5);
	assert_true(flush(run, DIRECTION_RECEIVED, &wire));
	for (size_t i = 0; i < 5; i++)
		assert_fields(event_at(run, "ws", i), "{`text`: `Hello`, `bytes`: 5, `incomplete`: null}");
}

static void a_message_that_expands_past_the_limit_is_cut(void **state)
{
	AUTO_FREE char *zeros = must_calloc(MESSAGE_BYTES_MAX + 1, 1);
	BYTES payload = NO_BYTES;
	BYTES wire = NO_BYTES;
	RUN(.metadata_only = true);

	upgrade_to_websocket(run, true);
	add_compressed(&payload, CODING_DEFLATE_BLOCKS, zeros, MESSAGE_BYTES_MAX + 1);
	add_websocket_frame(&wire, 0xc2, false, payload.data, payload.length);
	assert_false(flush(run, DIRECTION_RECEIVED, &wire));
	assert_fields(event_at(run, "ws", 0), "{`incomplete`: `message size limit`, `bytes`: 41943040}");
	assert_fields(event_at(run, "gap", 0), "{`reason`: `message size limit`}");
}

static void gaps_and_bad_frames_are_marked(struct run *run)
{
	upgrade_to_websocket(run, false);
	receives(run, "\x81\x0aseen");
	loses(run, DIRECTION_RECEIVED, 3);
	receives(run, "end\x81\x04next");
	assert_fields(event_at(run, "ws", 0),
	              "{`text`: `seen`, `bytes`: 10, `incomplete`: `bytes were lost`}");
	assert_fields(event_at(run, "ws", 1), "{`text`: `next`, `incomplete`: null}");
	assert_false(receives(run, "\xc1\x02no"));
	assert_fields(event_at(run, "gap", 1), "{`reason`: `malformed WebSocket`}");
}

static void model_calls_follow_one_another(struct run *run)
{
	upgrade_to_websocket(run, false);
	say_text(run, DIRECTION_SENT,
	         "{`type`: `response.create`, `model`: `m`, `input`: [], `generate`: false}");
	say_text(run, DIRECTION_RECEIVED,
	         "{`type`: `response.completed`, `response`: {`status`: `completed`}}");
	say_text(run, DIRECTION_SENT, "{`type`: `response.create`, `model`: `m`, `input`: `Say it`}");
	say_text(run, DIRECTION_RECEIVED, "{`type`: `response.output_text.delta`, `delta`: `It is made-up`}");
	say_text(run, DIRECTION_RECEIVED,
	         "{`type`: `response.output_text.delta`, `delta`: `-key/4+of\\`the=agent`}");
	say_text(run, DIRECTION_RECEIVED, "{`type`: `response.output_text.delta`, `delta`: `.`}");
	say_text(run, DIRECTION_RECEIVED,
	         "{`type`: `response.completed`, `response`: {`status`: `completed`,"
	         " `usage`: {`input_tokens`: 9, `output_tokens`: 3}}}");
	say_text(run, DIRECTION_SENT, "{`type`: `response.create`, `model`: `m`, `input`: `Again`}");
	say_text(run, DIRECTION_RECEIVED, "{`type`: `error`, `error`: {`message`: `Slow down`}}");

	assert_int_equal(count_events(run, "ws"), 9);
	assert_fields(event_at(run, "llm", 0), "{`warm_up`: true, `http`: `1`}");
	assert_fields(
	        event_at(run, "llm", 1),
	        "{`api`: `openai-responses`, `stream`: true, `warm_up`: null, `user_text`: `Say it`,"
	        " `reply`: `It is [redacted:ANTHROPIC_API_KEY].`, `input_tokens`: 9, `output_tokens`: 3,"
	        " `first_token_us`: 1000, `duration_us`: 4000}");
	assert_fields(event_at(run, "llm", 2),
	              "{`api`: `openai-responses`, `error`: `Slow down`, `incomplete`: null}");
	assert_nowhere(run, "made-up");
	assert_nowhere(run, "the=agent");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(messages_are_unmasked_and_joined),
		SCENARIO(long_messages_go_to_files),
		SCENARIO(deflate_keeps_its_context_between_messages),
		cmocka_unit_test(a_message_that_expands_past_the_limit_is_cut),
		SCENARIO(gaps_and_bad_frames_are_marked),
		SCENARIO(model_calls_follow_one_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
