/* Finds where a program or library keeps its TLS functions. The file is untrusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/tls_hooks.h"

/* Each may take an entry and a return probe. */
#define PLAN_PROBES_MAX 32
#define PLAN_REFUSAL_SIZE 160

struct planned_probe {
	/* In the file. */
	uint64_t offset;
	/* An enum tls_hook. */
	uint32_t hook;
	/* For tls_stack_name(). */
	uint32_t stack;
};

/* Plain data, so that it can be cached as it is. */
struct probe_plan {
	uint64_t count;
	struct planned_probe probes[PLAN_PROBES_MAX];
	/* Why a stack that the file seems to hold cannot be probed. Empty if there is no sign of one. */
	char refusal[PLAN_REFUSAL_SIZE];
};

/* A stack is planned whole or not at all. Returns 0, even with an empty plan, or -errno. */
int locate_tls(int fd, struct probe_plan *plan);
/* The same through `cache`, a file of LOCATE_CACHE_SIZE bytes that starts as zeros. Several processes
 * may use it at once. With a negative `cache`, nothing is kept. */
int locate_tls_cached(int cache, int fd, struct probe_plan *plan);
#define LOCATE_CACHE_SIZE (1 << 20)

/* As the record names it. */
const char *tls_stack_name(uint32_t stack);
bool plan_has_hook(const struct probe_plan *plan, uint32_t stack, enum tls_hook hook);

/* `agentjail-observer locate BINARY...`, given the words after "locate". Returns the exit status. */
int locate_command(int argc, char **argv);
