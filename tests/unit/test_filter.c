/* Runs the compiled seccomp program in a small interpreter, and holds it against the tables and against
 * libseccomp. */
#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "launcher/confine/filter.h"
#include "launcher/gate/calls/traps.h"
#include "tests/unit/libseccomp_filter.h"
#include "tests/unit/unit.h"

static bool compare(uint16_t code, uint32_t a, uint32_t b)
{
	switch (BPF_OP(code)) {
	case BPF_JEQ:
		return a == b;
	case BPF_JGT:
		return a > b;
	case BPF_JGE:
		return a >= b;
	default:
		assert_int_equal(BPF_OP(code), BPF_JSET);
		return a & b;
	}
}

static uint32_t interpret(const struct sock_fprog *program, const struct seccomp_data *call)
{
	uint32_t accumulator = 0;

	for (size_t at = 0;; at++) {
		assert_true(at < program->len);
		const struct sock_filter *step = &program->filter[at];

		if (step->code == (BPF_RET | BPF_K))
			return step->k;
		if (step->code == (BPF_LD | BPF_W | BPF_ABS))
			memcpy(&accumulator, (const char *)call + step->k, sizeof(accumulator));
		else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
			accumulator &= step->k;
		else if (step->code == (BPF_JMP | BPF_JA))
			at += step->k;
		else
			at += compare(step->code, accumulator, step->k) ? step->jt : step->jf;
	}
}

static void every_call_is_classified_once(void **state)
{
	bool allowed[SYSCALL_NUMBER_LIMIT] = { 0 }, listed[SYSCALL_NUMBER_LIMIT] = { 0 };

	for (size_t i = 0; i < allowed_syscall_count; i++) {
		assert_false(allowed[allowed_syscalls[i]]);
		allowed[allowed_syscalls[i]] = true;
	}
	for (size_t i = 0; i < refused_syscall_count; i++) {
		assert_false(allowed[refused_syscalls[i].number]);
		listed[refused_syscalls[i].number] = true;
	}
	for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);

		if (name && !allowed[number] && !listed[number])
			fail_msg("%s is in neither table", name);
	}
}

/* A call that comes close to a row: its values, or their neighbours, at times with stray high bits. */
static struct seccomp_data call_near(const struct refusal *row, uint64_t *seed)
{
	struct seccomp_data call = { .nr = row->number, .arch = seccomp_arch_native() };

	for (size_t i = 0; i < 6; i++)
		call.args[i] = random_below(seed, 20);
	for (size_t i = 0; i < 2 && row->tests[i].kind != TEST_NONE; i++)
		call.args[row->tests[i].index] =
		        row->tests[i].value + (random_below(seed, 2) ? 0 : random_below(seed, 5) - 2);
	if (random_below(seed, 4) == 0)
		call.args[random_below(seed, 4)] |= random_next(seed) << 32;
	return call;
}

struct trial {
	struct filter_options options;
	struct trapped_calls traps;
	bool present[SYSCALL_NUMBER_LIMIT];
	struct sock_fprog program;
	/* Empty in a trial against the tables. */
	struct libseccomp_programs theirs;
};

static uint32_t action_of_tables(const struct trial *trial, const struct seccomp_data *call)
{
	const struct refusal *refusal = syscall_refusal(call, &trial->options);

	if (refusal != &foreign_refusal &&
	    (call->nr < 0 || call->nr >= SYSCALL_NUMBER_LIMIT || !trial->present[call->nr]))
		return SECCOMP_RET_ERRNO | ENOSYS;
	if (refusal)
		return trial->options.holds[WHEN_GATED] && refusal->error
		               ? SECCOMP_RET_USER_NOTIF
		               : SECCOMP_RET_ERRNO | refusal->error;
	for (size_t i = 0; i < trial->traps.count; i++)
		if (trial->traps.items[i].number == call->nr &&
		    argument_test_holds(&trial->traps.items[i].test, call))
			return SECCOMP_RET_USER_NOTIF;
	return SECCOMP_RET_ALLOW;
}

/* Of stacked filters, the kernel takes the lowest action. */
static uint32_t action_of_libseccomp(const struct trial *trial, const struct seccomp_data *call)
{
	uint32_t first = interpret(&trial->theirs.allowlist, call);

	return first == SECCOMP_RET_ALLOW ? interpret(&trial->theirs.refusals, call) : first;
}

static size_t rows_matching(const struct trial *trial, const struct seccomp_data *call)
{
	size_t count = 0;

	for (const struct refusal *row = refused_syscalls; row < refused_syscalls + refused_syscall_count;
	     row++)
		count += row->number == call->nr && refusal_applies(row, &trial->options) &&
		         argument_test_holds(&row->tests[0], call) &&
		         argument_test_holds(&row->tests[1], call);
	return count;
}

static void check_call(const struct trial *trial, const struct seccomp_data *call)
{
	uint32_t action = interpret(&trial->program, call);
	uint32_t expected = trial->theirs.allowlist.len ? action_of_libseccomp(trial, call)
	                                                : action_of_tables(trial, call);

	/* libseccomp has no order among rules, so where two match it may give the other one's errno. */
	if (trial->theirs.allowlist.len && rows_matching(trial, call) > 1)
		expected = (expected & SECCOMP_RET_ACTION_FULL) | (action & SECCOMP_RET_DATA);
	if (action != expected)
		fail_msg("call %d (%#llx, %#llx, %#llx) gets %#x, not %#x", call->nr, call->args[0],
		         call->args[1], call->args[2], action, expected);
	if (!trial->options.holds[WHEN_GATED])
		assert_int_not_equal(action, SECCOMP_RET_USER_NOTIF);
}

static void begin_trial(struct trial *trial, uint64_t *seed)
{
	static struct filter filter;

	*trial = (struct trial){ 0 };
	for (int i = 0; i < CONDITION_COUNT; i++)
		trial->options.holds[i] = random_below(seed, 2);
	if (trial->options.holds[WHEN_GATED])
		traps_list(&trial->options, &trial->traps);
	assert_int_equal(filter_build(&trial->options, &trial->traps, &filter), 0);
	trial->program = (struct sock_fprog){ filter.length, filter.code };
	syscalls_mark_present(&trial->options, trial->present);
}

static void check_native_calls(const struct trial *trial, uint64_t *seed)
{
	for (int number = -1; number < 1100; number++) {
		struct seccomp_data call = { .nr = number, .arch = seccomp_arch_native() };

		check_call(trial, &call);
		call.nr |= 0x40000000;
		check_call(trial, &call);
	}
	for (size_t i = 0; i < 40 * refused_syscall_count; i++) {
		struct seccomp_data call = call_near(&refused_syscalls[i % refused_syscall_count], seed);

		check_call(trial, &call);
	}
	for (size_t i = 0; i < 20 * trial->traps.count; i++) {
		const struct trapped_call *trap = &trial->traps.items[i % trial->traps.count];
		struct seccomp_data call =
		        call_near(&(struct refusal){ .number = trap->number, .tests = { trap->test } }, seed);

		check_call(trial, &call);
	}
}

static void the_program_does_what_the_tables_say(void **state)
{
	static struct trial trial;
	uint64_t seed = 5;

	for (int round = 0; round < 200; round++) {
		begin_trial(&trial, &seed);
		check_native_calls(&trial, &seed);
		for (int number = -1; number < 1100; number++)
			check_call(&trial, &(struct seccomp_data){ .nr = number, .arch = SCMP_ARCH_X86 });
	}
}

static void the_program_does_what_libseccomps_do(void **state)
{
	static struct trial trial;
	uint64_t seed = 6;

	for (int round = 0; round < 40; round++) {
		begin_trial(&trial, &seed);
		trial.theirs = libseccomp_compile(&trial.options, &trial.traps);
		check_native_calls(&trial, &seed);
		libseccomp_programs_free(&trial.theirs);
	}
}

static void the_supervisor_has_only_its_own_calls(void **state)
{
	static struct filter filter;
	bool listed[1100] = { [SYS_clone] = true, [SYS_ioctl] = true };

	assert_int_equal(filter_build_for_supervisor(&filter), 0);
	const struct sock_fprog program = { filter.length, filter.code };
	for (size_t i = 0; i < supervisor_syscall_count; i++)
		listed[supervisor_syscalls[i]] = true;
	assert_false(listed[SYS_mount] || listed[SYS_unshare] || listed[SYS_ptrace] || listed[SYS_keyctl] ||
	             listed[SYS_bpf]);
	for (int number = 0; number < (int)COUNT_OF(listed); number++) {
		struct seccomp_data call = { .nr = number, .arch = seccomp_arch_native() };

		assert_int_equal(interpret(&program, &call),
		                 listed[number] ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | ENOSYS);
		call.arch = SCMP_ARCH_X86;
		assert_int_equal(interpret(&program, &call), SECCOMP_RET_ERRNO | ENOSYS);
	}
	for (size_t i = 0; i < supervisor_refusal_count; i++) {
		const struct refusal *row = &supervisor_refusals[i];
		struct seccomp_data call = { .nr = row->number, .arch = seccomp_arch_native() };

		call.args[row->tests[0].index] = row->tests[0].value;
		assert_int_equal(interpret(&program, &call), SECCOMP_RET_ERRNO | EPERM);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_call_is_classified_once),
		cmocka_unit_test(the_program_does_what_the_tables_say),
		cmocka_unit_test(the_program_does_what_libseccomps_do),
		cmocka_unit_test(the_supervisor_has_only_its_own_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
