/* From Linux 6.6, one link holds any number of probes for one process. libbpf has a call for that only
 * from version 1.3. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "observer/core/uprobe_backends.h"

#define UPROBE_MULTI_RETURN 1

/* The kernel's bpf_attr.link_create, with its uprobe_multi member. */
struct link_request {
	uint32_t program;
	uint32_t target;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t counter_offsets;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	int32_t pid;
	uint32_t unused;
};

static int create_link(struct link_request *request)
{
	request->attach_type = ATTACH_UPROBE_MULTI;
	long link = syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
	return link < 0 ? negative_errno() : (int)link;
}

/* The first kernels with these links ran them in one thread of the process only. The change that mended
 * that also made a negative pid an error. A folder cannot be probed, so neither call makes a link. */
bool uprobe_multi_works(void)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
		                                { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
	            .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", return_zero,
	                                       COUNT_OF(return_zero), &options);
	const uint64_t offset = 0;
	struct link_request request = {
		.program = (uint32_t)program,
		.path = (uintptr_t) "/",
		.offsets = (uintptr_t)&offset,
		.count = 1,
	};

	if (program < 0 || create_link(&request) != -EBADF)
		return false;
	request.pid = -1;
	return create_link(&request) == -EINVAL;
}

static int link_program(const struct probe_job *job, enum tls_program program, struct probe_handles *handles)
{
	uint64_t offsets[PROBE_POINTS_MAX], cookies[PROBE_POINTS_MAX];
	char path[32];
	struct link_request request = {
		.program = (uint32_t)job->programs[program],
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.flags = program == TLS_PROGRAM_LEAVE ? UPROBE_MULTI_RETURN : 0,
		.pid = job->pid,
	};

	snprintf(path, sizeof(path), "/proc/self/fd/%d", job->file);
	for (size_t i = 0; i < job->count; i++) {
		if (job->points[i].program != program)
			continue;
		offsets[request.count] = job->points[i].offset;
		cookies[request.count++] = job->points[i].argument;
	}
	if (!request.count)
		return 0;
	int link = create_link(&request);
	if (link < 0)
		return link;
	handles->fds[handles->count++] = link;
	return 0;
}

/* Returns first, so that no call is seen to start and never to end. */
int uprobe_multi_attach(const struct probe_job *job, struct probe_handles *handles)
{
	int result = link_program(job, TLS_PROGRAM_LEAVE, handles);

	return result < 0 ? result : link_program(job, TLS_PROGRAM_ENTER, handles);
}
