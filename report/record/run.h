/* A run folder, read into an index.
 *
 * The file is read once. Of each event the index keeps only what sorting, joining and counting need,
 * in a few dozen bytes; whatever is shown is read again from its place in the file. So memory
 * depends on how many events there are, and not on how large they are.
 *
 * Several writers append to a record, so its lines are only roughly in order. Nothing that happens
 * while reading relies on order, beyond `start` coming first; run_link() does the rest. */
#pragma once

#include "common/error.h"
#include "common/json_document.h"
#include "common/record_reader.h"
#include "common/seal.h"
#include "policy/concern.h"
#include "report/record/table.h"

enum event_type {
	EVENT_UNKNOWN,
	EVENT_START,
	EVENT_END,
	EVENT_EXEC,
	EVENT_EXIT,
	EVENT_DNS,
	EVENT_CONNECT,
	EVENT_LISTEN,
	EVENT_FILE,
	EVENT_SYSCALL,
	EVENT_SIGNAL,
	EVENT_TLS,
	EVENT_HTTP,
	EVENT_WS,
	EVENT_LLM,
	EVENT_GAP,
	EVENT_MODE,
	EVENT_SECRETS,
	EVENT_TOOL_RESULT,
	EVENT_CHECKPOINT,
	EVENT_ANSWER,
	EVENT_TYPE_COUNT,
};

enum outcome {
	OUTCOME_NONE,
	OUTCOME_ALLOW,
	OUTCOME_DENY,
	OUTCOME_WOULD_DENY,
	OUTCOME_COUNT,
};

/* As the `type` and `verdict` fields spell them. */
extern const char *const event_type_names[EVENT_TYPE_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];
/* The position of `name` among them, or 0. */
uint8_t name_position(const char *const *names, size_t count, const char *name);

struct event {
	int64_t time;
	uint64_t offset;
	/* A hash of what it reached for, to tell repeats. */
	uint64_t target;
	uint32_t length;
	uint32_t process;
	/* Its `comm`, in run->commands. */
	uint32_t actor;
	/* In run->hosts. */
	uint32_t host;
	uint32_t connection;
	/* How many attempts it stands for: none, if it is the other half of a lookup. */
	uint32_t count;
	/* Until the response's first byte. */
	uint32_t latency_us;
	/* Of a reply: the first that it asks for. */
	uint32_t first_tool_call;
	uint8_t type;
	uint8_t outcome;
	/* An enum concern. */
	uint8_t concern;
	bool failed : 1;
	bool asks_ipv6 : 1;
	/* From the agent's session file. */
	bool is_by_agent : 1;
	/* Of a tool's result. */
	bool has_secret : 1;
};

struct process {
	int64_t first_time;
	int64_t last_time;
	uint64_t pid_start;
	uint32_t pid;
	/* The process that had this pid before. */
	uint32_t namesake;
	uint32_t parent;
	/* In run->commands. */
	uint32_t name;
	/* Events. */
	uint32_t first_exec;
	uint32_t last_exec;
	uint32_t exit;
	/* Its own, or after run_link() its nearest ancestor's. */
	uint32_t tool_call;
	/* Set by run_link(): the ancestor that the agent started, or itself. */
	uint32_t branch;
	bool starts_tool_call : 1;
	bool calls_model : 1;
	/* Set by run_link(): the command, or a part of the agent that it launched. */
	bool is_agent : 1;
	/* Set by run_link(): an ancestor of an attached cgroup's processes, such as their runtime. */
	bool is_outside : 1;
	/* Set by run_link(), on a branch: something in it raised a concern, used the network or is a tool
	 * call. */
	bool is_eventful : 1;
};

struct connection {
	uint64_t sent;
	uint64_t received;
	uint32_t host;
	/* The event that stands for it: the gate's decision, if there is one. */
	uint32_t opening;
	/* The event with the kernel's count of bytes. Until there is one, they are a sum of bodies. */
	uint32_t closing;
	/* The event with its `host_candidates`, as long as nothing has settled which it is. */
	uint32_t guess;
	bool host_is_name : 1;
	bool is_refused : 1;
};

struct tool_call {
	/* The `llm` event that asked for it, and the place in its `tool_calls`. */
	uint32_t request;
	uint32_t position;
	/* The first process that it started. */
	uint32_t process;
	/* A hash of its id. */
	uint64_t key;
	bool is_inferred;
	bool is_shell;
};

/* Sums by name. The parts that a kind of tally has no use for stay 0. */
struct sum {
	uint64_t count;
	uint64_t errors;
	uint64_t bytes;
	uint64_t input_tokens;
	uint64_t output_tokens;
	uint64_t cached_tokens;
	uint64_t duration_us;
	uint32_t first_event;
};

struct tally {
	struct names names;
	struct sum *sums;
	uint32_t count;
};

struct run {
	char *folder;
	struct reader reader;
	/* Their fields, or NULL. */
	const struct value *start;
	const struct value *end;
	struct document start_document;
	struct document end_document;
	/* From `start`; "" if unknown. */
	const char *id;
	const char *home;
	const char *workspace;
	int64_t first_time;
	int64_t last_time;
	/* Whether its supervisor was running just before the last read. */
	bool is_live;
	/* Empty until run_check_seal(). */
	struct seal seal;
	bool has_checked_seal;

	struct event *events;
	struct process *processes;
	struct connection *connections;
	struct tool_call *tool_calls;
	uint32_t event_count;
	uint32_t process_count;
	uint32_t connection_count;
	uint32_t tool_call_count;
	/* The numbers of all events, by time. Set by run_link(). */
	uint32_t *order;

	struct names commands;
	/* With a port, unless that is 80 or 443. */
	struct names hosts;
	struct tally models;
	struct tally gaps;
	struct tally undecoded;
	struct table process_by_pid;
	struct table connection_by_cookie;
	struct table tool_call_by_id;
	struct table result_by_id;
	struct table changed_paths;
	/* By a hash of the path: the last event of a process that changed the file. */
	struct table writers;

	uint64_t type_counts[EVENT_TYPE_COUNT];
	/* The `llm` events that were seen on the wire, and the `secrets` event. */
	uint64_t captured_model_calls;
	uint32_t secrets;
	/* The latest `checkpoint` event. */
	uint32_t checkpoint;
	uint64_t damaged_lines;
	uint64_t first_damaged_line;
};

/* Reads nothing yet. Call run_free() whether or not it succeeds. */
int run_open(struct run *run, const char *folder, struct error *error);
/* Reads up to `limit` more lines. Returns 1 if there were any, 0 if not, or -errno. */
int run_read(struct run *run, uint64_t limit, struct error *error);
/* Orders the events and works out lineage. Call it again after reading more. */
void run_link(struct run *run);
/* Reads every file of the folder. */
void run_check_seal(struct run *run);
void run_free(struct run *run);

/* Room to read an event again. */
struct fetched {
	struct document document;
	char *line;
	uint32_t event;
	const struct value *fields;
};

/* The fields of an event, valid until `fetched` is used for another. NULL for event 0. */
const struct value *run_fetch(const struct run *run, uint32_t event, struct fetched *fetched);
/* The same for an item of `tool_calls`. */
const struct value *run_fetch_tool_call(const struct run *run, uint32_t tool_call, struct fetched *fetched);
/* By its id; 0 if there is none. */
uint32_t run_find_tool_call(const struct run *run, const char *id);
/* Its `tool_result` event, or 0. */
uint32_t run_find_result(const struct run *run, uint32_t tool_call);
void fetched_free(struct fetched *fetched);

/* Whether the agent started it, or an ancestor, on its own account, and nothing came of that. */
bool process_is_quiet_helper(const struct run *run, uint32_t process);
bool process_is_shell(const struct run *run, uint32_t process);
bool event_is_refusal(const struct event *event);
enum severity event_severity(const struct event *event);
/* That of its connection, if it has one: the real peer, whatever a Host header claims. */
uint32_t event_host(const struct run *run, const struct event *event);
/* Whether the observer was there to see processes, bytes and plaintext. */
bool run_is_observed(const struct run *run);
bool run_has_layer(const struct run *run, const char *layer);
/* "ended", "live" or "cut". */
const char *run_state(const struct run *run);
int64_t run_duration(const struct run *run);

/* For run.c: adds one event to the index. */
void index_event(struct run *run, const struct value *fields, struct event event);
