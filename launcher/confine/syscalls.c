#include "launcher/confine/syscalls.h"

#include <errno.h>
#include <string.h>

const struct refusal foreign_refusal = {
	.name = "32-bit program",
	.error = ENOSYS,
	.reason = "only 64-bit programs run in the jail",
};

bool refusal_applies(const struct refusal *refusal, const struct filter_options *options)
{
	return refusal->when == ALWAYS || options->holds[refusal->when];
}

bool refusal_is_absence(const struct refusal *refusal)
{
	return refusal->error == ENOSYS && refusal->tests[0].kind == TEST_NONE;
}

bool argument_test_holds(const struct argument_test *test, const struct seccomp_data *call)
{
	uint64_t argument = call->args[test->index];

	switch (test->kind) {
	case TEST_MASKED:
		return (argument & test->mask) == test->value;
	case TEST_NOT:
		return argument != test->value;
	case TEST_ABOVE:
		return argument > test->value;
	default:
		return true;
	}
}

const struct refusal *syscall_refusal(const struct seccomp_data *call, const struct filter_options *options)
{
	if (call->arch != NATIVE_ARCHITECTURE)
		return &foreign_refusal;
	for (size_t i = 0; i < refused_syscall_count; i++) {
		const struct refusal *refusal = &refused_syscalls[i];

		if (refusal->number == call->nr && refusal_applies(refusal, options) &&
		    argument_test_holds(&refusal->tests[0], call) &&
		    argument_test_holds(&refusal->tests[1], call))
			return refusal;
	}
	return NULL;
}

void syscalls_mark_present(const struct filter_options *options, bool present[SYSCALL_NUMBER_LIMIT])
{
	memset(present, 0, SYSCALL_NUMBER_LIMIT * sizeof(bool));
	for (size_t i = 0; i < allowed_syscall_count; i++)
		present[allowed_syscalls[i]] = true;
	for (size_t i = 0; i < refused_syscall_count; i++)
		present[refused_syscalls[i].number] = true;
	for (size_t i = 0; i < refused_syscall_count; i++)
		if (refusal_applies(&refused_syscalls[i], options) &&
		    refusal_is_absence(&refused_syscalls[i]))
			present[refused_syscalls[i].number] = false;
}
