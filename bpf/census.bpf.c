/* What an attached cgroup held before the observer came, and the cgroups that appear in it later.
 * The two iterators are run for one process at a time. */
#include "bpf/connections.h"

struct bpf_iter__task {
	struct task_struct *task;
} __attribute__((preserve_access_index));

struct bpf_iter_meta {
	struct seq_file *seq;
} __attribute__((preserve_access_index));

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	__u32 fd;
	struct task_struct *task;
	struct file *file;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct census_scope);
} census_scope SEC(".maps");

static __always_inline struct run_state *run_holding(const struct cgroup *cgroup)
{
	const struct census_scope *scope = bpf_map_lookup_elem(&census_scope, &(__u32){ 0 });

	return scope && cgroup_lies_within(cgroup, scope->cgroup, scope->level)
	               ? bpf_map_lookup_elem(&runs, &scope->cgroup)
	               : NULL;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_new_cgroup, struct cgroup *cgroup, const char *path)
{
	struct run_state *run = run_holding(cgroup);
	struct draft *draft =
	        run ? draft_begin(DRAFT_NEW_CGROUP, EVENT_CGROUP, sizeof(struct cgroup_event)) : NULL;

	if (!draft)
		return 0;
	((struct cgroup_event *)draft->bytes)->id = cgroup->kn->id;
	draft_add_kernel_text(draft, path);
	draft_emit(run, draft, false);
	return 0;
}

SEC("iter/task")
int tell_process(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;

	if (!task)
		return 0;
	struct run_state *run = run_holding(task->cgroups->dfl_cgrp);
	struct draft *draft =
	        run ? draft_begin(DRAFT_CENSUS, EVENT_PRESENT, sizeof(struct exec_event)) : NULL;
	if (!draft || !task->mm)
		return 0;
	struct exec_event *event = (void *)draft->bytes;
	fill_header_for(&event->header, EVENT_PRESENT, task);
	event->arguments_size = task->mm->arg_end - task->mm->arg_start;
	event->ancestor_count = list_ancestors(event->ancestors, ANCESTORS_MAX, task);
	draft_add_empty(draft);
	draft_add_path(draft, &task->fs->pwd);
	draft_add_path(draft, &task->mm->exe_file->f_path);
	draft_emit(run, draft, true);
	return 0;
}

SEC("iter/task_file")
int adopt_connection(struct bpf_iter__task_file *context)
{
	const struct task_struct *task = context->task;
	struct file *file = context->file;

	if (!task || !file)
		return 0;
	struct run_state *run = run_holding(task->cgroups->dfl_cgrp);
	struct draft *draft = bpf_map_lookup_elem(&drafts, &(__u32){ DRAFT_CENSUS });
	if (!run || !draft || file_type(file) != S_IFSOCK)
		return 0;
	const struct socket *socket = BPF_CORE_READ(file, private_data);
	const struct sock *sock = BPF_CORE_READ(socket, sk);
	if (!sock || protocol_of(sock) != PROTOCOL_TCP || !BPF_CORE_READ(sock, __sk_common.skc_dport) ||
	    was_accepted(sock))
		return 0;

	/* This program cannot have a cookie made. It names the descriptor, and the core asks for one. */
	if (!cookie_of(sock)) {
		__u32 fd = context->fd;

		bpf_seq_write(context->meta->seq, &fd, sizeof(fd));
		return 0;
	}
	struct connection *connection = (void *)draft->bytes;
	struct connection_event *event = &connection->event;
	__builtin_memset(connection, 0, sizeof(*connection));
	fill_header_for(&event->header, EVENT_CONNECT, task);
	event->conn = cookie_of(sock);
	event->started_ns = event->header.time_ns;
	event->protocol = PROTOCOL_TCP;
	event->was_open = true;
	read_local_end(event, sock);
	read_inet_peer(&event->peer, sock);
	read_tcp_counters(event, sock);
	connection->cgroup = run->cgroup;
	connection->serial = run->serial;
	connection->inode = file->f_inode->i_ino;

	/* Several descriptors may share it, and it may have been made since the hooks were attached. */
	__u64 key = (__u64)sock;
	if (bpf_map_lookup_elem(&connections, &key))
		return 0;
	if (run->open_connections < CONNECTIONS_PER_RUN_MAX &&
	    !bpf_map_update_elem(&connections, &key, connection, BPF_NOEXIST))
		__sync_fetch_and_add(&run->open_connections, 1);
	else
		count_loss(run, EVENT_CLOSE);
	emit_ancestry(run, task);
	emit_event(run, event, sizeof(*event), true);
	return 0;
}
