/* An allowlist of 300 calls takes libseccomp and the kernel milliseconds to compile. So the program
 * has two parts: a short prelude that gives ENOSYS to every range of numbers that the tables do not
 * name, then libseccomp's code for the refusals, with "allow" as its default. The gate's traps go
 * between the two; it looks for a refusal before it answers one. */
#include "launcher/confine/filter.h"

#include <seccomp.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "launcher/gate/traps.h"

static void emit(struct filter *filter, struct sock_filter instruction)
{
	filter->code[filter->length++] = instruction;
}

/* The prelude's last instruction returns ENOSYS. Jumps there, or past it, are patched in afterwards. */
enum {
	TO_NEXT,
	TO_ABSENT,
	TO_PRESENT
};

static void emit_jump(struct filter *filter, uint16_t comparison, uint32_t value, uint8_t if_false)
{
	emit(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | comparison | BPF_K, value, 0, if_false));
}

static void emit_prelude(const struct filter_options *options, struct filter *filter)
{
	bool present[SYSCALL_NUMBER_LIMIT];

	syscalls_mark_present(options, present);
	emit(filter,
	     (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)));
	emit_jump(filter, BPF_JEQ, seccomp_arch_native(), TO_ABSENT);
	emit(filter,
	     (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
	/* One comparison at the end of each run. x32 calls have numbers beyond them all. */
	for (uint32_t number = 1; number < SYSCALL_NUMBER_LIMIT; number++)
		if (present[number] != present[number - 1])
			emit_jump(filter, BPF_JGE, number, present[number - 1] ? TO_PRESENT : TO_ABSENT);

	for (unsigned short i = 0; i < filter->length; i++)
		if (filter->code[i].jf != TO_NEXT)
			filter->code[i].jf =
			        (uint8_t)(filter->length - i - (filter->code[i].jf == TO_ABSENT));
	emit(filter, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS));
}

static void emit_load(struct filter *filter, size_t offset)
{
	emit(filter, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset));
}

/* Starts and ends with the call's number loaded. Arguments are little-endian on every supported machine. */
static void emit_trap(struct filter *filter, const struct trap *trap)
{
	const struct argument_test *test = &trap->test;
	size_t low = offsetof(struct seccomp_data, args) + test->index * sizeof(uint64_t);
	unsigned short start = filter->length;

	emit_jump(filter, BPF_JEQ, (uint32_t)trap->number, 0);
	if (test->kind == TEST_MASKED) {
		emit_load(filter, low);
		emit(filter, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, test->mask));
		emit_jump(filter, BPF_JEQ, test->value, 1);
	} else if (test->kind == TEST_NOT) {
		emit_load(filter, low);
		emit_jump(filter, BPF_JEQ, test->value, 2);
		emit_load(filter, low + sizeof(uint32_t));
		emit(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0));
	}
	emit(filter, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF));
	if (test->kind != TEST_NONE)
		emit_load(filter, offsetof(struct seccomp_data, nr));
	filter->code[start].jf = (uint8_t)(filter->length - start - 1);
}

static int add_refusal(scmp_filter_ctx context, const struct refusal *refusal,
                       const struct filter_options *options)
{
	struct scmp_arg_cmp comparisons[COUNT_OF(refusal->tests)];
	unsigned count = 0;

	for (; count < COUNT_OF(refusal->tests) && refusal->tests[count].kind != TEST_NONE; count++) {
		const struct argument_test *test = &refusal->tests[count];

		if (test->kind == TEST_MASKED)
			comparisons[count] =
			        SCMP_CMP(test->index, SCMP_CMP_MASKED_EQ, test->mask, test->value);
		else
			comparisons[count] =
			        SCMP_CMP(test->index, test->kind == TEST_NOT ? SCMP_CMP_NE : SCMP_CMP_GT,
			                 test->value, 0);
	}
	/* The gate gives the same error, and records who asked. */
	uint32_t action = options->holds[WHEN_GATED] && refusal->error
	                          ? SCMP_ACT_NOTIFY
	                          : SCMP_ACT_ERRNO((uint32_t)refusal->error);
	return seccomp_rule_add_array(context, action, refusal->number, count, comparisons);
}

static int append_exported(scmp_filter_ctx context, struct filter *filter)
{
	AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
	size_t room = sizeof(filter->code) - filter->length * sizeof(filter->code[0]);
	int r = fd < 0 ? negative_errno() : seccomp_export_bpf(context, fd);

	if (r < 0)
		return r;
	ssize_t size = pread(fd, filter->code + filter->length, room, 0);
	if (size <= 0 || (size_t)size == room)
		return -E2BIG;
	filter->length += (unsigned short)((size_t)size / sizeof(filter->code[0]));
	return 0;
}

int filter_build(const struct filter_options *options, struct filter *filter)
{
	scmp_filter_ctx context = seccomp_init(SCMP_ACT_ALLOW);
	int r = context ? 0 : -ENOMEM;

	filter->length = 0;
	emit_prelude(options, filter);
	for (size_t i = 0; i < trap_count; i++)
		if (options->holds[traps[i].when])
			emit_trap(filter, &traps[i]);
	for (size_t i = 0; r >= 0 && i < refused_syscall_count; i++)
		if (refusal_applies(&refused_syscalls[i], options) &&
		    !refusal_is_absence(&refused_syscalls[i]))
			r = add_refusal(context, &refused_syscalls[i], options);
	if (r >= 0)
		r = append_exported(context, filter);
	seccomp_release(context);
	return r;
}
