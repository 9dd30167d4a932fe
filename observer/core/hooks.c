#include "observer/core/hooks.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <pthread.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/record.h"
#include "common/text.h"

#define SWEEP_INTERVAL_US 1000000
/* Runs often come one after another, and attaching can take longer than a short one does. */
#define LINGER_US 300000

DECLARE_OBJECT(process);
DECLARE_OBJECT(syscalls);
DECLARE_OBJECT(denials);

struct hook {
	struct bpf_program *program;
	struct bpf_link *link;
};

/* The ways to see a denial, best first: a section's prefix, and how BTF names what it attaches to. */
static const struct denial_source {
	const char *section;
	const char *type_prefix;
	unsigned type_kind;
} denial_sources[] = {
	{ "tp_btf/", "btf_trace_", BTF_KIND_TYPEDEF },
	{ "fexit/", "", BTF_KIND_FUNC },
};

static pthread_mutex_t hooks_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hook *hooks;
static size_t hook_count;
static bool attached;
static size_t holders;
static int64_t last_let_go_us;
static struct error denials_missing;

static pthread_mutex_t sweep_lock = PTHREAD_MUTEX_INITIALIZER;
static int sweep_program = -1;
static int64_t last_sweep_us;

void hooks_add_program(struct bpf_program *program)
{
	hooks = must_grow(hooks, hook_count, sizeof(*hooks));
	hooks[hook_count++] = (struct hook){ .program = program };
}

void hooks_add_object(struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		if (bpf_program__autoload(program) && strchr(bpf_program__section_name(program), '/'))
			hooks_add_program(program);
	}
}

static struct bpf_object *load_whole(const char *name, const char *start, const char *end,
                                     struct error *error)
{
	struct bpf_object *object = object_open(name, start, end, error);

	if (!object || object_load(object, error) < 0)
		return NULL;
	hooks_add_object(object);
	return object;
}

/* Switches on the programs of this source whose hooks the kernel has, and returns whether there are any. */
static bool choose_programs(struct bpf_object *object, const struct denial_source *source,
                            const struct btf *kernel)
{
	struct bpf_program *program;
	bool any = false;

	bpf_object__for_each_program(program, object) {
		const char *hook = text_after(bpf_program__section_name(program), source->section);

		if (!hook)
			continue;
		AUTO_FREE char *type = must_format("%s%s", source->type_prefix, hook);
		if (btf__find_by_name_kind(kernel, type, source->type_kind) > 0) {
			bpf_program__set_autoload(program, true);
			any = true;
		}
	}
	return any;
}

static void load_denials(void)
{
	struct btf *kernel = btf__load_vmlinux_btf();

	error_set(&denials_missing, "the kernel has neither Landlock's tracepoints nor its hook functions");
	for (size_t i = 0; kernel && i < COUNT_OF(denial_sources); i++) {
		struct bpf_object *object = object_open(OBJECT_BYTES(denials), &denials_missing);

		if (object && choose_programs(object, &denial_sources[i], kernel) &&
		    object_load(object, &denials_missing) == 0) {
			hooks_add_object(object);
			denials_missing.text[0] = '\0';
			break;
		}
		bpf_object__close(object);
	}
	btf__free(kernel);
}

int hooks_load(struct error *error)
{
	if (!load_whole(OBJECT_BYTES(process), error))
		return -EINVAL;
	struct bpf_object *syscalls = load_whole(OBJECT_BYTES(syscalls), error);
	if (!syscalls)
		return -EINVAL;
	sweep_program = bpf_program__fd(bpf_object__find_program_by_name(syscalls, "sweep"));
	load_denials();
	return 0;
}

const char *hooks_denials_missing(void)
{
	return denials_missing.text[0] ? denials_missing.text : NULL;
}

static void detach_all(void)
{
	for (size_t i = 0; i < hook_count; i++)
		bpf_link__destroy(take_pointer(&hooks[i].link));
	attached = false;
}

static int attach_all(struct error *error)
{
	for (size_t i = 0; i < hook_count; i++) {
		hooks[i].link = bpf_program__attach(hooks[i].program);
		if (hooks[i].link)
			continue;
		int r = FAIL_ERRNO(error, "cannot attach to %s", bpf_program__section_name(hooks[i].program));
		detach_all();
		return r;
	}
	attached = true;
	return 0;
}

int hooks_hold(struct error *error)
{
	pthread_mutex_lock(&hooks_lock);
	int r = attached ? 0 : attach_all(error);
	if (r == 0)
		holders++;
	pthread_mutex_unlock(&hooks_lock);
	return r;
}

void hooks_let_go(void)
{
	pthread_mutex_lock(&hooks_lock);
	holders--;
	last_let_go_us = time_monotonic_us();
	pthread_mutex_unlock(&hooks_lock);
}

void hooks_sweep_run(uint64_t serial)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &serial, .ctx_size_in = sizeof(serial));

	/* The program has one draft for each CPU, and can be preempted. */
	pthread_mutex_lock(&sweep_lock);
	(void)bpf_prog_test_run_opts(sweep_program, &options);
	pthread_mutex_unlock(&sweep_lock);
}

bool hooks_tend(void)
{
	pthread_mutex_lock(&hooks_lock);
	if (attached && holders == 0 && time_monotonic_us() - last_let_go_us >= LINGER_US)
		detach_all();
	bool needs_tending = attached;
	pthread_mutex_unlock(&hooks_lock);
	if (needs_tending && time_monotonic_us() - last_sweep_us >= SWEEP_INTERVAL_US) {
		hooks_sweep_run(0);
		last_sweep_us = time_monotonic_us();
	}
	return needs_tending;
}
