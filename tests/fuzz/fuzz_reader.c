/* The input is each kind of file that agentjail-reader parses. What a session gives must be lines of JSON. */
#include <assert.h>
#include <jansson.h>
#include <string.h>

#include "common/cleanup.h"
#include "reader/secrets/learn.h"
#include "reader/sessions/session.h"

static void read_session(const struct session_format *format, const char *text, size_t size)
{
	struct session session = { .workspace = "/w", .until = INT64_MAX, .events = BUFFER_UP_TO(1 << 26) };

	session_begin(&session);
	for (const char *line = text, *end; (end = memchr(line, '\n', size - (line - text))); line = end + 1)
		format->read(&session, view_of(line, end - line));
	session_finish(&session);
	for (char *rest = session.events.data, *line; (line = strsep(&rest, "\n")) && rest;) {
		json_t *event = json_loads(line, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);

		assert(event && strcmp(json_string_value(json_object_get(event, "source")), "agent") == 0);
		json_decref(event);
	}
	buffer_free(&session.events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(redactor_free) struct redactor redactor = { 0 };
	AUTO(git_config_free) struct git_config config;
	struct learning learning = { .redactor = &redactor, .file = "file" };
	const char *text = (const char *)data;

	learn_env_file(&learning, text, size);
	learn_secret_file(&learning, text, size);
	(void)git_config_parse(&config, text, size);
	learn_git_config(&learning, &config);
	read_session(&claude_format, text, size);
	read_session(&codex_format, text, size);
	read_session(&gemini_format, text, size);
	return 0;
}
