/* What can be known only once all events are in: their order, and each process's place in the tree. */
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/record/run.h"

#define BRANCH_PENDING UINT32_MAX

static int compare_times(const void *a, const void *b, void *context)
{
	const struct event *events = context;
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return COMPARE(events[first].time, events[second].time) ?: COMPARE(first, second);
}

/* Agents come wrapped: a script starts node, which starts node again or a native program. */
static bool is_part_of_agent(const struct run *run, const struct process *process)
{
	const struct process *parent = &run->processes[process->parent];
	const char *agent = field_text(run->start, "agent");

	if (process->tool_call)
		return false;
	if (process->calls_model)
		return true;
	return parent->is_agent && (process->name == parent->name ||
	                            (*agent && strstr(names_text(&run->commands, process->name), agent)));
}

/* Other processes have no parent either, if they were orphaned before they were first seen. */
static bool is_command(const struct run *run, uint32_t number)
{
	int64_t pid = field_number(run->start, "command_pid");

	return !pid || pid == run->processes[number].pid;
}

static void inherit(struct run *run, uint32_t number)
{
	struct process *process = &run->processes[number];
	const struct process *parent = &run->processes[process->parent];

	if (!process->starts_tool_call)
		process->tool_call = parent->tool_call;
	bool is_top = !process->parent || parent->is_outside;
	process->is_outside = is_top && !process->last_exec && field_is_true(run->start, "attached");
	process->is_agent =
	        is_part_of_agent(run, process) || (is_top && !process->is_outside && is_command(run, number));
	process->branch = !is_top && !parent->is_agent ? parent->branch : number;
}

/* Ancestors first, and without recursion: a chain can be as long as the record. */
static void trace_lineage(struct run *run)
{
	AUTO_FREE uint32_t *chain = must_calloc(run->process_count, sizeof(uint32_t));

	for (uint32_t number = 1; number <= run->process_count; number++)
		run->processes[number].branch = 0;
	for (uint32_t number = 1; number <= run->process_count; number++) {
		size_t length = 0;

		for (uint32_t at = number; at && !run->processes[at].branch; at = run->processes[at].parent) {
			struct process *process = &run->processes[at];

			chain[length++] = at;
			process->branch = BRANCH_PENDING;
			/* A reused pid whose start time is unknown can make a loop. */
			if (run->processes[process->parent].branch == BRANCH_PENDING)
				process->parent = 0;
		}
		while (length > 0)
			inherit(run, chain[--length]);
	}
}

static void mark_eventful_branches(struct run *run)
{
	for (const struct event *event = run->events + 1; event <= run->events + run->event_count; event++) {
		const struct process *process = &run->processes[event->process];

		if (event->connection || event_severity(event) > SEVERITY_ROUTINE ||
		    event->type == EVENT_LISTEN || process->tool_call || process->is_agent)
			run->processes[process->branch].is_eventful = true;
	}
}

bool process_is_quiet_helper(const struct run *run, uint32_t process)
{
	const struct process *branch = &run->processes[run->processes[process].branch];

	return run->captured_model_calls && branch->parent && !branch->is_eventful;
}

bool process_is_shell(const struct run *run, uint32_t process)
{
	return matches_any("sh bash dash zsh", names_text(&run->commands, run->processes[process].name));
}

void run_link(struct run *run)
{
	run->order = must_resize(run->order, run->event_count, sizeof(uint32_t));
	for (uint32_t i = 0; i < run->event_count; i++)
		run->order[i] = i + 1;
	qsort_r(run->order, run->event_count, sizeof(uint32_t), compare_times, run->events);
	trace_lineage(run);
	mark_eventful_branches(run);
}
