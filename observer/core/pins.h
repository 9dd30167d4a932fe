/* What outlives an observer: the links that keep a cgroup's programs attached, and their state.
 *
 * They are pinned in a folder named by the cgroup's id. A new set is completed beside the old one before that
 * goes, so that there is no moment without rules. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/rules.h"
#include "common/error.h"

/* Fails if there is nowhere to pin. */
int pins_check(struct error *error);
int pins_stage(uint64_t cgroup, int state, const int *links, size_t link_count, struct error *error);
/* Puts the staged set in the old one's place. */
int pins_commit(uint64_t cgroup, struct error *error);
/* Both switch the rules off at once: the kernel takes its time to detach. */
void pins_discard_staged(uint64_t cgroup);
void pins_remove(uint64_t cgroup);
bool pins_hold_links(uint64_t cgroup);
bool pins_are_enforcing(uint64_t cgroup);

/* Both give NULL if there is none. */
volatile struct enforcement *enforcement_map(int state);
volatile struct enforcement *pins_open_state(uint64_t cgroup);
void enforcement_unmap(volatile struct enforcement **state);
