#include "observer/worker/processes.h"

#include <string.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "observer/worker/texts.h"

#define LINEAGE_MAX 64

struct known_process {
	struct entry by_pid;
	uint64_t start_ns;
	bool has_execed;
	/* Of the exec that is under way. */
	struct buffer arguments;
	/* As of its last exec. */
	struct process_identity ancestors[ANCESTORS_MAX];
	size_t ancestor_count;
};

/* The process first, then its parent and so on. */
struct lineage {
	struct process_identity members[LINEAGE_MAX];
	size_t length;
};

static struct known_process *find(const struct processes *processes, const struct process_identity *process)
{
	struct known_process *known = table_find(&processes->live, process->pid);

	return known && known->start_ns == process->start_ns ? known : NULL;
}

static void forget(struct processes *processes, struct known_process *known)
{
	buffer_free(&known->arguments);
	table_delete(&processes->live, known);
}

static struct known_process *find_or_add(struct processes *processes, const struct process_identity *process)
{
	struct known_process *known = table_find(&processes->live, process->pid);

	if (known && known->start_ns == process->start_ns)
		return known;
	/* The end of an earlier process with this number was lost. */
	if (known)
		forget(processes, known);
	known = table_add_new(&processes->live, process->pid, sizeof(*known));
	known->start_ns = process->start_ns;
	known->arguments = BUFFER_UP_TO(ARGUMENTS_SIZE_MAX);
	return known;
}

void processes_note(struct processes *processes, const struct process_identity *process)
{
	find_or_add(processes, process);
}

void processes_add_arguments(struct processes *processes, const struct chunk_event *chunk)
{
	struct buffer *arguments = &find_or_add(processes, &chunk->header.process)->arguments;

	if (chunk->offset == 0)
		buffer_truncate(arguments, 0);
	if (chunk->offset == arguments->length)
		buffer_append(arguments, chunk + 1, chunk->length);
}

/* Returns whether all of them are there. */
static bool split_arguments(const struct processes *processes, const struct buffer *arguments,
                            size_t full_size, struct strings *argv)
{
	const char *next = buffer_text(arguments), *end = next + arguments->length;

	for (const char *nul; (nul = memchr(next, '\0', (size_t)(end - next))); next = nul + 1)
		strings_add(argv, next);
	if (next < end) {
		/* The cut may have gone through a secret, whose first half nothing later would recognise. */
		struct redaction pass = { .redactor = processes->output->record.redactor, .cut = true };
		AUTO(buffer_free) struct buffer last = BUFFER_UP_TO(RECORD_LINE_MAX);

		redaction_finish(&pass, next, (size_t)(end - next), &last);
		strings_add(argv, buffer_text(&last));
	}
	return arguments->length == full_size;
}

/* An exec event names a few ancestors. Earlier events tell who is above those. */
static void trace_lineage(const struct processes *processes, const struct process_identity *process,
                          struct lineage *lineage)
{
	const struct known_process *known = find(processes, process);

	lineage->members[0] = *process;
	lineage->length = 1;
	while (known && known->has_execed) {
		const struct known_process *highest = NULL;
		size_t length_at_highest = 0;

		for (size_t i = 0; i < known->ancestor_count; i++) {
			if (known->ancestors[i].pid == processes->supervisor ||
			    lineage->length == LINEAGE_MAX)
				return;
			lineage->members[lineage->length++] = known->ancestors[i];
			const struct known_process *ancestor = find(processes, &known->ancestors[i]);
			if (ancestor && ancestor->has_execed) {
				highest = ancestor;
				length_at_highest = lineage->length;
			}
		}
		/* Its own list goes on from there. */
		if (highest)
			lineage->length = length_at_highest;
		known = highest;
	}
}

static void put_lineage(const struct processes *processes, const struct exec_event *exec,
                        struct linker_exec link, struct json_writer *event)
{
	struct process_key keys[LINEAGE_MAX];
	struct lineage lineage;

	trace_lineage(processes, &exec->header.process, &lineage);
	if (exec->ancestor_count > 0) {
		const struct known_process *parent = find(processes, &exec->ancestors[0]);

		json_put_int(event, "ppid", exec->ancestors[0].pid);
		json_put_int(event, "ppid_start", (int64_t)start_ticks(&exec->ancestors[0]));
		if (lineage.length > 1 && !(parent && parent->has_execed))
			event_put_ancestry(event, lineage.members + 1, lineage.length - 1);
	}
	for (size_t i = 0; i < lineage.length; i++)
		keys[i] = (struct process_key){ (int32_t)lineage.members[i].pid,
			                        start_ticks(&lineage.members[i]) };
	link.lineage = keys;
	link.lineage_length = lineage.length;
	linker_explain(processes->linker, &link, event);
}

static void put_paths(struct json_writer *event, struct cursor texts)
{
	const char *named = cursor_text(&texts);
	AUTO_FREE char *folder = take_path(&texts);
	AUTO_FREE char *executable = take_path(&texts);
	/* How a process from before the run was named is not known. */
	AUTO_FREE char *path = *named ? path_from(folder, named) : must_strdup(executable);

	json_put_string(event, "path", path);
	json_put_string(event, "exe", executable);
	json_put_string(event, "cwd", folder);
}

void processes_exec(struct processes *processes, const struct exec_event *exec, struct cursor texts)
{
	static char *const no_arguments[] = { NULL };
	struct known_process *known = find_or_add(processes, &exec->header.process);
	struct json_writer event = output_begin(processes->output, &exec->header, "exec", "kernel");
	AUTO(strings_free) struct strings argv = { 0 };
	bool is_whole = split_arguments(processes, &known->arguments, exec->arguments_size, &argv);

	buffer_free(&known->arguments);
	known->arguments = BUFFER_UP_TO(ARGUMENTS_SIZE_MAX);
	known->has_execed = true;
	known->ancestor_count = exec->ancestor_count < ANCESTORS_MAX ? exec->ancestor_count : ANCESTORS_MAX;
	memcpy(known->ancestors, exec->ancestors, sizeof(known->ancestors));
	put_paths(&event, texts);
	json_put_strings(&event, "argv", argv.items);
	if (!is_whole) {
		json_put_bool(&event, "truncated", true);
		json_put_int(&event, "argv_bytes", exec->arguments_size);
	}
	const struct linker_exec link = {
		.argv = argv.items ? argv.items : no_arguments,
		.truncated = !is_whole,
		.time_us = output_time_us(processes->output, exec->header.time_ns),
	};
	put_lineage(processes, exec, link, &event);
	output_event(processes->output, &event);
}

void processes_exit(struct processes *processes, const struct exit_event *exit)
{
	struct known_process *known = find(processes, &exit->header.process);
	int status = (int)exit->wait_status;

	/* Two threads that end at once may both report it. */
	if (!known)
		return;
	forget(processes, known);
	struct json_writer event = output_begin(processes->output, &exit->header, "exit", "kernel");
	json_put_int(&event, "status", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	if (WIFSIGNALED(status))
		json_put_int(&event, "signal", WTERMSIG(status));
	output_event(processes->output, &event);
}

void processes_free(struct processes *processes)
{
	for (struct known_process *known; (known = table_any(&processes->live));)
		forget(processes, known);
	table_free(&processes->live);
}
