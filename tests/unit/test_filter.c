/* Runs the compiled seccomp program in a small interpreter, and holds it against the tables. */
#include <errno.h>
#include <seccomp.h>
#include <string.h>

#include "common/cleanup.h"
#include "launcher/confine/filter.h"
#include "launcher/gate/calls/traps.h"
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

static uint32_t interpret(const struct filter *filter, const struct seccomp_data *call)
{
	uint32_t accumulator = 0;

	for (size_t at = 0;; at++) {
		assert_true(at < filter->length);
		const struct sock_filter *step = &filter->code[at];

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

static uint32_t expected_action(const struct filter_options *options, const bool *present,
                                const struct seccomp_data *call)
{
	const struct refusal *refusal = syscall_refusal(call, options);

	if (call->nr < 0 || call->nr >= SYSCALL_NUMBER_LIMIT || !present[call->nr])
		return SECCOMP_RET_ERRNO | ENOSYS;
	if (refusal)
		return options->holds[WHEN_GATED] && refusal->error ? SECCOMP_RET_USER_NOTIF
		                                                    : SECCOMP_RET_ERRNO | refusal->error;
	for (size_t i = 0; i < trap_count; i++)
		if (traps[i].number == call->nr && options->holds[traps[i].when] &&
		    argument_test_holds(&traps[i].test, call))
			return SECCOMP_RET_USER_NOTIF;
	return SECCOMP_RET_ALLOW;
}

static void check_call(const struct filter *filter, const struct filter_options *options, const bool *present,
                       const struct seccomp_data *call)
{
	uint32_t action = interpret(filter, call), expected = expected_action(options, present, call);

	if (action != expected)
		fail_msg("call %d (%#llx, %#llx, %#llx) gets %#x, not %#x", call->nr, call->args[0],
		         call->args[1], call->args[2], action, expected);
	if (!options->holds[WHEN_GATED])
		assert_int_not_equal(action, SECCOMP_RET_USER_NOTIF);
}

static void the_program_does_what_the_tables_say(void **state)
{
	static struct filter filter;
	uint64_t seed = 5;

	for (int round = 0; round < 200; round++) {
		struct filter_options options = { 0 };
		bool present[SYSCALL_NUMBER_LIMIT];

		for (int i = 0; i < CONDITION_COUNT; i++)
			options.holds[i] = random_below(&seed, 2);
		for (size_t i = 0; i < trap_count; i++)
			options.holds[traps[i].when] &= options.holds[WHEN_GATED];
		assert_int_equal(filter_build(&options, &filter), 0);
		syscalls_mark_present(&options, present);
		for (int number = -1; number < 1100; number++) {
			struct seccomp_data call = { .nr = number, .arch = seccomp_arch_native() };

			check_call(&filter, &options, present, &call);
			call.nr |= 0x40000000;
			check_call(&filter, &options, present, &call);
			call = (struct seccomp_data){ .nr = number, .arch = SCMP_ARCH_X86 };
			assert_int_equal(interpret(&filter, &call), SECCOMP_RET_ERRNO | ENOSYS);
		}
		for (size_t i = 0; i < 40 * refused_syscall_count; i++) {
			struct seccomp_data call =
			        call_near(&refused_syscalls[i % refused_syscall_count], &seed);
			check_call(&filter, &options, present, &call);
		}
		for (size_t i = 0; i < 20 * trap_count; i++) {
			const struct trap *trap = &traps[i % trap_count];
			struct seccomp_data call = call_near(
			        &(struct refusal){ .number = trap->number, .tests = { trap->test } }, &seed);

			check_call(&filter, &options, present, &call);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_call_is_classified_once),
		cmocka_unit_test(the_program_does_what_the_tables_say),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
