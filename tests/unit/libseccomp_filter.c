#include "tests/unit/libseccomp_filter.h"

#include <assert.h>
#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* seccomp_release leaves some nodes of libseccomp's rule tree behind. zmalloc is its allocator. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:^zmalloc$\nleak:libseccomp.so\n";
}

static struct scmp_arg_cmp comparison(const struct argument_test *test)
{
	if (test->kind == TEST_MASKED)
		return SCMP_CMP(test->index, SCMP_CMP_MASKED_EQ, test->mask, test->value);
	return SCMP_CMP(test->index, test->kind == TEST_NOT ? SCMP_CMP_NE : SCMP_CMP_GT, test->value, 0);
}

static void add_row(scmp_filter_ctx context, uint32_t action, int number, const struct argument_test *tests,
                    size_t most)
{
	struct scmp_arg_cmp comparisons[2];
	unsigned count = 0;

	for (; count < most && tests[count].kind != TEST_NONE; count++)
		comparisons[count] = comparison(&tests[count]);
	int r = seccomp_rule_add_exact_array(context, action, number, count, comparisons);
	assert(r == 0 || r == -EEXIST);
}

static scmp_filter_ctx begin(uint32_t otherwise)
{
	scmp_filter_ctx context = seccomp_init(otherwise);

	seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
	/* A binary search, which also loads sooner than a list. */
	seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
	return context;
}

static struct sock_fprog export(scmp_filter_ctx context)
{
	int file = memfd_create("filter", MFD_CLOEXEC);
	int r = seccomp_export_bpf(context, file);
	size_t size = lseek(file, 0, SEEK_CUR);
	struct sock_fprog program = { size / sizeof(struct sock_filter), malloc(size) };

	assert(r == 0 && pread(file, program.filter, size, 0) == (ssize_t)size);
	seccomp_release(context);
	close(file);
	return program;
}

struct libseccomp_programs libseccomp_compile(const struct filter_options *options,
                                              const struct trapped_calls *traps)
{
	bool present[SYSCALL_NUMBER_LIMIT];

	/* Whatever this kernel, or the emulator, can do: the programs need not be loaded. */
	seccomp_api_set(6);
	scmp_filter_ctx allowlist = begin(SCMP_ACT_ERRNO(ENOSYS)), refusals = begin(SCMP_ACT_ALLOW);
	syscalls_mark_present(options, present);
	for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
		if (present[number])
			add_row(allowlist, SCMP_ACT_ALLOW, number, NULL, 0);
	for (size_t i = 0; i < refused_syscall_count; i++) {
		const struct refusal *row = &refused_syscalls[i];

		if (refusal_applies(row, options) && present[row->number])
			add_row(refusals,
			        options->holds[WHEN_GATED] && row->error ? SCMP_ACT_NOTIFY
			                                                 : SCMP_ACT_ERRNO(row->error),
			        row->number, row->tests, 2);
	}
	for (size_t i = 0; i < traps->count; i++)
		add_row(refusals, SCMP_ACT_NOTIFY, traps->items[i].number, &traps->items[i].test, 1);
	return (struct libseccomp_programs){ export(allowlist), export(refusals) };
}

void libseccomp_programs_free(struct libseccomp_programs *programs)
{
	free(programs->allowlist.filter);
	free(programs->refusals.filter);
}
