/* One call to a model, gathered from the messages of whichever API it uses. */
#pragma once

#include "decode/connection.h"
#include "decode/deltas.h"

struct llm_tool {
	/* The API's number for it within the answer. */
	int64_t index;
	struct buffer id, name, arguments;
	bool complete;
	/* What it asks a shell to run. */
	struct strings commands;
};

/* -1 is a count that was not given. */
struct llm_usage {
	int64_t input, output, cached, cache_written;
};

struct llm_call {
	struct connection *connection;
	struct id http;
	char *host;
	uint64_t turn;
	/* The API that the request suggests, and the one that the answer proved. Either may be NULL. */
	const struct llm_api *expected, *api;
	bool has_conversation;
	/* One text in place of a conversation. No API that takes that is read. */
	bool has_prompt;
	bool request_cut;
	/* The path is that of a service that takes a conversation and answers none. */
	bool side_service;
	bool stream;
	bool warm_up;
	/* The answer's last message has come. */
	bool finished;
	enum cut cut;
	int64_t started_us, first_token_us;
	/* When the latest bytes of the answer came. Whoever passes them on sets it. */
	int64_t answered_us;

	struct llm_usage usage;
	/* The one that was asked for, and the one that answered. */
	struct buffer model, response_model;
	struct buffer stop_reason, error, user_text, notes, reply;
	bool reply_was_streamed;
	struct llm_tool *tools;
	size_t tool_count;
	bool too_many_tools;
	size_t argument_bytes;
	struct deltas deltas;
	size_t charged;
};

/* To add an API, write one of these in a file of its own, and add it to the table in llm.c. */
struct llm_api {
	const char *name;
	/* Part of its usual path, and the request's member with the conversation. They name the API of a call
	 * that got no answer. */
	const char *path;
	const char *conversation;
	/* A message is a whole answer, or one event of a stream. */
	bool (*recognises)(struct view message);
	void (*read)(struct llm_call *call, struct view message);
	/* Its input count leaves out the tokens that were read from or written to the cache. */
	bool counts_cache_apart;
	/* Counts may still follow the message that finishes the answer. */
	bool has_no_last_event;
};

extern const struct llm_api llm_anthropic, llm_chat, llm_responses, llm_gemini, llm_converse;

/* `held` is where the caller keeps the answer's messages: see deltas.h. */
struct llm_call *llm_call_new(struct connection *connection, const char *http_id, const char *host,
                              const char *path, int64_t started_us, struct buffer *held);
void llm_call_free(struct llm_call *call);
void llm_read_request(struct llm_call *call, struct view request);
void llm_read_message(struct llm_call *call, struct view message);
/* Call it before the held messages are stored. */
void llm_blot_secrets(struct llm_call *call, bool whole);
/* Writes the event, if this was a model call, or a `gap` if its answer was not understood. `status` is HTTP's
 * or 0; `cut` says why the answer stops short.
 */
void llm_report(struct llm_call *call, int status, enum cut cut);
/* Writes a `tool_result` event. The context is the call whose request carries it. */
void llm_report_result(void *context, const struct tool_result *result);

/* For the APIs. Each leaves things alone when given a value that is not there. */
void llm_set_text(struct buffer *field, struct view value);
void llm_set_count(int64_t *field, struct view value);
void llm_add_reply(struct llm_call *call, struct view text);
/* Output that does not go in the event, such as reasoning. */
void llm_add_thought(struct llm_call *call, struct view text);
/* Finds or starts a tool call. NULL past the limit, and the functions below take that. */
struct llm_tool *llm_tool(struct llm_call *call, int64_t index);
struct llm_tool *llm_find_tool(struct llm_call *call, int64_t index);
void llm_name_tool(struct llm_tool *tool, struct view id, struct view name);
/* A piece of JSON text in a string, or a whole object. */
void llm_add_arguments(struct llm_call *call, struct llm_tool *tool, struct view arguments);
/* The same for arguments that come whole, and so are no delta. */
void llm_set_arguments(struct llm_call *call, struct llm_tool *tool, struct view arguments);
/* Its arguments are whole, so the agent may run it from now on. */
void llm_complete_tool(struct llm_call *call, struct llm_tool *tool);
void llm_complete_tools(struct llm_call *call);
