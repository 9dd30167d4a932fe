/* What the record says of tool calls and their results, whether they were seen on the wire or in an agent's
 * session file. One struct tool_history serves one run. */
#pragma once

#include "common/json.h"
#include "common/json_view.h"
#include "common/table.h"

#define TOOL_RESULTS_KEPT 256
#define TOOL_CALLS_KEPT 64

struct tool_history {
	/* The latest results, oldest first, to look for a command in. */
	struct kept_result {
		char *id;
		struct buffer text;
	} results[TOOL_RESULTS_KEPT];
	size_t result_count, result_bytes;
	/* The latest calls that have no result yet, oldest first. */
	struct awaited_call {
		char *id, *name;
	} calls[TOOL_CALLS_KEPT];
	size_t call_count;
	/* Agents send a result again when they retry. */
	struct table recorded;
};

struct tool_call_parts {
	const char *id, *name;
	struct view arguments;
	const struct strings *commands;
};

/* Adds to an item of `tool_calls` what is kept even in a record of metadata: `subject`, `mentions`, and
 * `seen_in`. */
void tool_call_put(struct tool_history *history, struct json_writer *event,
                   const struct tool_call_parts *call);

struct tool_result {
	/* Either may be missing. */
	struct view id, name;
	/* A string, or any JSON with strings in it. */
	struct view content;
	bool is_error;
};

/* Fills a `tool_result` event. Returns false, having added nothing, if the record has this one already. */
bool tool_result_put(struct tool_history *history, struct json_writer *event,
                     const struct tool_result *result, bool with_text);
void tool_history_free(struct tool_history *history);

/* Writes up to `limit` bytes of it, unless it is empty. */
void put_start_of_text(struct json_writer *event, const char *key, const char *text, size_t length,
                       size_t limit);
