/* The program is a binary search for the call's number. Each leaf holds that call's rows from the
 * tables, in order: the refusals, the gate's traps, and then "allow".
 *
 * docs/development.md says why libseccomp does not build it. tests/unit/test_filter.c runs this program
 * against the tables, and against libseccomp's programs for them.
 *
 * BPF jumps only forward, so the program is written from its end: a jump's targets exist before it does. */
#include "launcher/confine/filter.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/cleanup.h"

/* A conditional jump skips 255 instructions at most, and one detour may come between. */
#define REACH 254

/* An instruction's index in the program while it is written. */
typedef uint16_t label;

struct compiler {
	struct sock_filter *code;
	/* The instruction written last. */
	label first;
	bool overflowed;
	/* The latest unconditional jump to each instruction, or 0. */
	label detours[FILTER_LENGTH_MAX];
	/* Where to go for each number. The last entry stands for all higher ones, x32's among them. */
	label leaves[SYSCALL_NUMBER_LIMIT + 1];
};

static label emit(struct compiler *compiler, uint16_t code, uint32_t value)
{
	compiler->overflowed |= compiler->first == 0;
	compiler->first -= !compiler->overflowed;
	compiler->code[compiler->first] = (struct sock_filter)BPF_STMT(code, value);
	return compiler->first;
}

static label emit_load(struct compiler *compiler, size_t offset)
{
	return emit(compiler, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static label emit_return(struct compiler *compiler, uint32_t action)
{
	for (label at = FILTER_LENGTH_MAX; at-- > compiler->first;)
		if (compiler->code[at].code == (BPF_RET | BPF_K) && compiler->code[at].k == action)
			return at;
	return emit(compiler, BPF_RET | BPF_K, action);
}

static label within_reach(struct compiler *compiler, label target)
{
	label *detour = &compiler->detours[target];

	if (target - compiler->first <= REACH)
		return target;
	if (*detour == 0 || *detour - compiler->first > REACH)
		*detour = emit(compiler, BPF_JMP | BPF_JA, (uint32_t)(target - compiler->first));
	return *detour;
}

static label emit_branch(struct compiler *compiler, uint16_t comparison, uint32_t value, label yes, label no)
{
	yes = within_reach(compiler, yes);
	no = within_reach(compiler, no);
	label at = emit(compiler, BPF_JMP | comparison | BPF_K, value);
	compiler->code[at].jt = (uint8_t)(yes - at - 1);
	compiler->code[at].jf = (uint8_t)(no - at - 1);
	return at;
}

static label emit_test(struct compiler *compiler, const struct argument_test *test, label yes, label no)
{
	size_t low_half = offsetof(struct seccomp_data, args) + test->index * sizeof(uint64_t);

	switch (test->kind) {
	case TEST_NONE:
		return yes;
	case TEST_MASKED:
		emit_branch(compiler, BPF_JEQ, test->value, yes, no);
		if (test->mask != UINT32_MAX)
			emit(compiler, BPF_ALU | BPF_AND | BPF_K, test->mask);
		return emit_load(compiler, low_half);
	case TEST_NOT:
		emit_branch(compiler, BPF_JEQ, test->value, no, yes);
		break;
	case TEST_ABOVE:
		emit_branch(compiler, BPF_JGT, test->value, yes, no);
		break;
	}
	emit_branch(compiler, BPF_JEQ, 0, emit_load(compiler, low_half), yes);
	return emit_load(compiler, low_half + sizeof(uint32_t));
}

/* Puts a row in front of those that its call already has. */
static void emit_row(struct compiler *compiler, int number, const struct argument_test *tests, size_t count,
                     uint32_t action)
{
	label next = emit_return(compiler, action);

	while (count-- > 0)
		next = emit_test(compiler, &tests[count], next, compiler->leaves[number]);
	compiler->leaves[number] = next;
}

/* To the kernel, an id that the user namespace lacks is invalid. Programs expect to be refused it. */
static void emit_id_checks(struct compiler *compiler, const struct own_ids *ids)
{
	const struct {
		int number;
		unsigned argument_count;
		uint32_t own;
	} calls[] = {
		{ SYS_setuid, 1, ids->user },    { SYS_setreuid, 2, ids->user },
		{ SYS_setresuid, 3, ids->user }, { SYS_setgid, 1, ids->group },
		{ SYS_setregid, 2, ids->group }, { SYS_setresgid, 3, ids->group },
	};
	label refuse = emit_return(compiler, SECCOMP_RET_ERRNO | EPERM);

	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		label *next = &compiler->leaves[calls[i].number];

		for (unsigned j = 0; j < calls[i].argument_count; j++) {
			label unchanged = emit_branch(compiler, BPF_JEQ, UINT32_MAX, *next, refuse);

			emit_branch(compiler, BPF_JEQ, calls[i].own, *next, unchanged);
			*next = emit_load(compiler,
			                  offsetof(struct seccomp_data, args) + j * sizeof(uint64_t));
		}
	}
}

static void emit_leaves(struct compiler *compiler, const struct filter_options *options,
                        const struct trapped_calls *traps)
{
	label allow = emit_return(compiler, SECCOMP_RET_ALLOW);
	label absent = emit_return(compiler, SECCOMP_RET_ERRNO | ENOSYS);
	bool present[SYSCALL_NUMBER_LIMIT + 1] = { 0 };

	syscalls_mark_present(options, present);
	for (size_t number = 0; number < COUNT_OF(present); number++)
		compiler->leaves[number] = present[number] ? allow : absent;
	if (options->ids.are_alone)
		emit_id_checks(compiler, &options->ids);
	for (size_t i = traps->count; i-- > 0;)
		if (present[traps->items[i].number])
			emit_row(compiler, traps->items[i].number, &traps->items[i].test, 1,
			         SECCOMP_RET_USER_NOTIF);
	for (size_t i = refused_syscall_count; i-- > 0;) {
		const struct refusal *row = &refused_syscalls[i];
		/* The gate gives the same error, and records who asked. */
		uint32_t action = options->holds[WHEN_GATED] && row->error
		                          ? SECCOMP_RET_USER_NOTIF
		                          : SECCOMP_RET_ERRNO | (uint32_t)row->error;

		if (refusal_applies(row, options) && present[row->number])
			emit_row(compiler, row->number, row->tests, COUNT_OF(row->tests), action);
	}
}

/* `starts` holds the first number of each run of numbers that share a leaf. */
static label emit_search(struct compiler *compiler, const uint16_t *starts, size_t count)
{
	size_t half = count / 2;

	if (count == 1)
		return compiler->leaves[starts[0]];
	label upper = emit_search(compiler, starts + half, count - half);
	label lower = emit_search(compiler, starts, half);
	return emit_branch(compiler, BPF_JGE, starts[half], upper, lower);
}

/* `foreign` is the action for another architecture's calls. */
static int finish(struct compiler *compiler, uint32_t foreign, struct filter *filter)
{
	uint16_t starts[COUNT_OF(compiler->leaves)] = { 0 };
	label other_architecture = emit_return(compiler, foreign);
	size_t count = 1;

	for (size_t number = 1; number < COUNT_OF(starts); number++)
		if (compiler->leaves[number] != compiler->leaves[number - 1])
			starts[count++] = (uint16_t)number;
	emit_search(compiler, starts, count);
	label search = emit_load(compiler, offsetof(struct seccomp_data, nr));
	emit_branch(compiler, BPF_JEQ, NATIVE_ARCHITECTURE, search, other_architecture);
	emit_load(compiler, offsetof(struct seccomp_data, arch));

	filter->length = FILTER_LENGTH_MAX - compiler->first;
	memmove(filter->code, filter->code + compiler->first, filter->length * sizeof(filter->code[0]));
	return compiler->overflowed ? -E2BIG : 0;
}

int filter_build(const struct filter_options *options, const struct trapped_calls *traps,
                 struct filter *filter)
{
	struct compiler compiler = { .code = filter->code, .first = FILTER_LENGTH_MAX };

	emit_leaves(&compiler, options, traps);
	return finish(&compiler,
	              options->holds[WHEN_GATED] ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | ENOSYS,
	              filter);
}

int filter_build_for_supervisor(struct filter *filter)
{
	struct compiler compiler = { .code = filter->code, .first = FILTER_LENGTH_MAX };
	label allow = emit_return(&compiler, SECCOMP_RET_ALLOW);
	label absent = emit_return(&compiler, SECCOMP_RET_ERRNO | ENOSYS);

	for (size_t number = 0; number < COUNT_OF(compiler.leaves); number++)
		compiler.leaves[number] = absent;
	for (size_t i = 0; i < supervisor_syscall_count; i++)
		compiler.leaves[supervisor_syscalls[i]] = allow;
	for (size_t i = supervisor_refusal_count; i-- > 0;) {
		const struct refusal *row = &supervisor_refusals[i];

		if (compiler.leaves[row->number] == absent)
			compiler.leaves[row->number] = allow;
		emit_row(&compiler, row->number, row->tests, COUNT_OF(row->tests),
		         SECCOMP_RET_ERRNO | (uint32_t)row->error);
	}
	return finish(&compiler, SECCOMP_RET_ERRNO | ENOSYS, filter);
}
