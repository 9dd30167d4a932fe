/* A link is exact when a descendant of the process that received the call hands a shell that very command,
 * and no other waiting call has the same one. It is inferred when one of these is missing: the text is only
 * alike, the lineage does not lead to the caller, or the choice between equal calls went by their order.
 *
 * A call explains one process. What runs beneath that process is not offered other calls, unless their
 * caller is in there too, as when an agent runs another. */
#include "decode/linker.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "decode/bounds.h"
#include "decode/shell_words.h"

#define CALLS_MAX 256
/* The kernel takes no longer argument. */
#define COMMAND_BYTES_MAX KIB(128)
/* A shorter command turns up inside scripts by chance. */
#define ALIKE_LENGTH_MIN 12
/* Of an argv that was cut, this much of the command must be there. */
#define ALIKE_PREFIX_LENGTH 256
/* A user may take hours to approve a call, but a mere likeness is believed only for a while. */
#define ALIKE_WITHIN_US ((int64_t)600 * 1000000)

/* From worst to best. */
enum match {
	MATCH_NONE,
	MATCH_ALIKE,
	MATCH_ELSEWHERE,
	MATCH_SAME,
};

struct call {
	char *id, *command, *essence;
	struct process_key caller;
	uint64_t turn;
	int64_t time_us;
	/* How well its process matched. A better match may still come. */
	enum match match;
	struct process_key process;
	bool has_twin;
};

/* A ring: the oldest call gives way. */
struct linker {
	struct call calls[CALLS_MAX];
	size_t added;
};

/* An exec's command line, in the forms that are compared. */
struct candidate {
	const struct linker_exec *exec;
	/* How many of its lineage lie beneath the nearest process that a call already explains. */
	size_t unexplained;
	struct strings scripts;
	char *essence;
};

struct linker *linker_new(void)
{
	return must_calloc(1, sizeof(struct linker));
}

static void free_call(struct call *call)
{
	free(call->id);
	free(call->command);
	free(call->essence);
}

void linker_free(struct linker *linker)
{
	for (size_t i = 0; linker && i < CALLS_MAX; i++)
		free_call(&linker->calls[i]);
	free(linker);
}

void linker_add_call(struct linker *linker, const struct linker_call *call)
{
	struct call *slot = &linker->calls[linker->added++ % CALLS_MAX];
	AUTO_FREE char *command = must_strndup(call->command, COMMAND_BYTES_MAX);

	free_call(slot);
	*slot = (struct call){
		.id = must_strdup(call->id),
		.command = must_strdup(text_trim(command)),
		.essence = shell_essence(command),
		.caller = call->caller,
		.turn = call->turn,
		.time_us = call->time_us,
	};
}

static size_t call_count(const struct linker *linker)
{
	return linker->added < CALLS_MAX ? linker->added : CALLS_MAX;
}

/* Oldest first. */
static struct call *call_at(struct linker *linker, size_t position)
{
	return &linker->calls[(linker->added - call_count(linker) + position) % CALLS_MAX];
}

/* Where the process stands in the lineage, or the lineage's length. */
static size_t generation_of(const struct linker_exec *exec, struct process_key process)
{
	for (size_t i = 0; i < exec->lineage_length; i++)
		if (exec->lineage[i].pid == process.pid &&
		    (exec->lineage[i].start == process.start || !process.start))
			return i;
	return exec->lineage_length;
}

static bool is_alike(const struct call *call, const struct candidate *candidate)
{
	size_t length = strlen(call->essence);

	if (candidate->exec->time_us - call->time_us > ALIKE_WITHIN_US || length == 0)
		return false;
	/* With no shell in between. */
	if (text_equals(candidate->essence, call->essence))
		return true;
	if (candidate->exec->truncated && length > ALIKE_PREFIX_LENGTH)
		length = ALIKE_PREFIX_LENGTH;
	return candidate->scripts.count > 0 && length >= ALIKE_LENGTH_MIN &&
	       memmem(candidate->essence, strlen(candidate->essence), call->essence, length);
}

static enum match match_of(const struct call *call, const struct candidate *candidate)
{
	size_t lineage_length = candidate->exec->lineage_length;
	size_t caller = generation_of(candidate->exec, call->caller);

	if (caller > candidate->unexplained)
		return MATCH_NONE;
	for (size_t i = 0; i < candidate->scripts.count; i++)
		if (shell_script_runs(candidate->scripts.items[i], call->command))
			return caller < lineage_length ? MATCH_SAME : MATCH_ELSEWHERE;
	return caller < lineage_length && is_alike(call, candidate) ? MATCH_ALIKE : MATCH_NONE;
}

/* Of equal matches: one that has no process yet, then the longer text, then the later answer, since an
 * earlier call that never ran was refused or retried. Within one answer, the first. */
static bool is_preferred(const struct call *call, const struct call *other)
{
	if (call->match != other->match)
		return call->match < other->match;
	if (strlen(call->command) != strlen(other->command))
		return strlen(call->command) > strlen(other->command);
	return call->turn > other->turn;
}

static struct call *best_call(struct linker *linker, const struct candidate *candidate,
                              enum match *best_match)
{
	struct call *best = NULL;

	for (size_t i = 0; i < call_count(linker); i++) {
		struct call *call = call_at(linker, i);
		enum match match = call->match == MATCH_SAME ? MATCH_NONE : match_of(call, candidate);

		if (match > call->match &&
		    (match > *best_match || (match == *best_match && is_preferred(call, best)))) {
			best = call;
			*best_match = match;
		}
	}
	return best;
}

static void mark_twins(struct linker *linker, struct call *chosen)
{
	for (size_t i = 0; i < call_count(linker); i++) {
		struct call *call = call_at(linker, i);

		if (call != chosen && call->match == MATCH_NONE && call->caller.pid == chosen->caller.pid &&
		    text_equals(call->command, chosen->command) && !text_equals(call->id, chosen->id))
			call->has_twin = chosen->has_twin = true;
	}
}

static char *essence_of(char *const *argv)
{
	AUTO(buffer_free) struct buffer joined = BUFFER_UP_TO(4 * COMMAND_BYTES_MAX);

	for (; *argv; argv++)
		buffer_append_text(&joined, *argv);
	return shell_essence(buffer_text(&joined));
}

bool linker_explain(struct linker *linker, const struct linker_exec *exec, struct json_writer *event)
{
	struct candidate candidate = { .exec = exec, .unexplained = exec->lineage_length };
	enum match match = MATCH_NONE;
	bool any_waiting = false;

	for (size_t i = 0; i < call_count(linker); i++) {
		const struct call *call = call_at(linker, i);
		size_t generation = call->match ? generation_of(exec, call->process) : exec->lineage_length;

		any_waiting |= call->match != MATCH_SAME;
		if (generation < candidate.unexplained)
			candidate.unexplained = generation;
	}
	if (!any_waiting || exec->lineage_length == 0 || !exec->argv)
		return false;
	shell_scripts_of(exec->argv, &candidate.scripts);
	candidate.essence = essence_of(exec->argv);
	struct call *call = best_call(linker, &candidate, &match);
	strings_free(&candidate.scripts);
	free(candidate.essence);
	if (!call)
		return false;

	mark_twins(linker, call);
	call->match = match;
	call->process = exec->lineage[0];
	json_put_string(event, "tool_call", call->id);
	json_put_string(event, "link", match == MATCH_SAME && !call->has_twin ? "exact" : "inferred");
	return true;
}
