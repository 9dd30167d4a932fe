/* Processes: each exec, and the end of each. */
#include "bpf/texts.h"

#define SIGNAL_GROUP_EXIT 0x4

static __always_inline __u32 emit_arguments(struct run_state *run, const struct mm_struct *memory)
{
	struct chunk_event chunk = {};
	__u32 size = memory->arg_end - memory->arg_start;

	fill_header(&chunk.header, EVENT_ARGUMENTS);
	emit_user_bytes(run, &chunk, (void *)memory->arg_start,
	                size < ARGUMENTS_SIZE_MAX ? size : ARGUMENTS_SIZE_MAX);
	return size;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
	struct run_state *run = current_run();

	if (!run || run->flags & RUN_METADATA_ONLY)
		return 0;
	__u32 arguments_size = emit_arguments(run, task->mm);
	struct draft *draft = draft_begin(DRAFT_EXEC, EVENT_EXEC, sizeof(struct exec_event));
	if (!draft)
		return 0;
	struct exec_event *event = (void *)draft->bytes;
	event->arguments_size = arguments_size;
	event->ancestor_count = list_ancestors(event->ancestors, ANCESTORS_MAX, task);
	draft_add_kernel_text(draft, program->filename);
	draft_add_path(draft, &task->fs->pwd);
	draft_add_path(draft, &task->mm->exe_file->f_path);
	/* With no gate to hold its first connect, the sooner a process is probed the less is missed. */
	draft_emit(run, draft, !(run->flags & RUN_HAS_GATE));
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct run_state *run = current_run();
	const struct signal_struct *group = task->signal;
	struct exit_event event;

	if (!run || run->flags & RUN_METADATA_ONLY || group->live.counter > 0)
		return 0;
	fill_header(&event.header, EVENT_EXIT);
	event.wait_status = group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : task->exit_code;
	emit_event(run, &event, sizeof(event), false);
	return 0;
}
