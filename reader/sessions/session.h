/* Turns one session file, a line at a time, into `llm` and `tool_result` events whose source is `agent`.
 *
 * The agent wrote the file, so nothing in it is proof. Of its text only commands, paths and URLs are kept.
 * Pure: nothing here opens a file. */
#pragma once

#include "decode/llm_prompt.h"

struct session;

/* To add an agent, write one of these in formats.c, and add it to files.c and to READER_AGENTS. */
struct session_format {
	const char *agent;
	/* glob(3) patterns, from the folder of its state. */
	const char *main_files, *subagent_files;
	/* Beside the folder of a session: a file that names its workspace. NULL if the session does. */
	const char *workspace_file;
	void (*read)(struct session *session, struct view line);
};

extern const struct session_format claude_format, codex_format, gemini_format;

/* -1 is a count that was not given. */
struct session_usage {
	int64_t input, output, cached, cache_written;
};

struct session {
	/* Set these, and zero the rest. What is dated outside `since` and `until` is of another run. */
	const struct redactor *redactor;
	const char *workspace;
	int64_t since, until;
	bool metadata_only;
	struct buffer events;

	bool is_older_than_run, is_elsewhere, is_subagents;
	/* Of the lines within the run: the first, the latest, and the one in hand. */
	int64_t first_time, last_time, time;

	bool has_folder;
	struct buffer model, prompt, notes;
	/* The ids of the replies and calls that have been read. */
	struct table seen;
	struct tool_history history;
	struct reply {
		bool is_open, is_repeat, has_calls;
		uint64_t key;
		struct json_writer event;
		struct session_usage usage;
	} reply;
};

void session_begin(struct session *session);
/* Ends the last reply, and frees all but `events`. */
void session_finish(struct session *session);

/* For the formats. False if the time is not within the run. */
bool session_set_time(struct session *session, struct view timestamp);
/* The first folder that a session names decides whether it is this workspace's. */
void session_note_folder(struct session *session, struct view folder);
void session_set_model(struct session *session, struct view model);
/* What the user or the tools said. */
void session_add_turn(struct session *session, struct view turn);
/* The same for only the content of one: a string, or a list of parts. */
void session_add_users_content(struct session *session, struct view content);
/* Begins a reply, unless the open one has that id. With no id, any open one goes on. */
void session_open_reply(struct session *session, struct view id);
/* `arguments` is an object, or a string that holds JSON or a script. */
void session_add_call(struct session *session, struct view id, struct view name, struct view arguments);
void session_close_reply(struct session *session);
/* True the first time that it is asked of this value. */
bool session_is_first(struct session *session, const char *kind, struct view value);
