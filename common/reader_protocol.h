/* How the launcher talks to agentjail-reader, which parses files that an agent may have written.
 *
 * The reader's standard input holds a packed redactor, and then terms: each is one of these letters and a
 * string that ends with a NUL. Its one argument is its job, and it answers on its standard output:
 *
 *   secrets   a packed redactor with what it learnt, then a `secrets` event
 *   session   events, a line each, for what the agent's session files say of the run */
#pragma once

#define READER_PROGRAM "agentjail-reader"
#define READER_JOB_SECRETS "secrets"
#define READER_JOB_SESSION "session"
/* Those whose session files it knows. */
#define READER_AGENTS "claude codex gemini"
#define READER_BYTES_MAX ((size_t)64 << 20)

/* Each may be repeated. */
enum reader_term {
	/* A file or tree that the reader may open. It can open nothing else. */
	TERM_READABLE = 'r',
	TERM_WORKSPACE = 'w',
	TERM_HOME = 'H',

	/* A tree to search for env files and repositories, and a path in it to pass over. */
	TERM_SEARCHED = 't',
	TERM_HIDDEN = 'h',
	TERM_GIT_CONFIG = 'g',
	TERM_SECRET_FILE = 's',
	TERM_FIXTURE = 'f',

	/* The agent's name, a folder with its state, and the run's start in microseconds since 1970. */
	TERM_AGENT = 'a',
	TERM_STATE = 'S',
	TERM_SINCE = 'T',
	/* Its string is empty. */
	TERM_METADATA_ONLY = 'm',
};
