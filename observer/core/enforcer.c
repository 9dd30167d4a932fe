#include "observer/core/enforcer.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "observer/core/objects.h"
#include "observer/shared/rule_tables.h"

DECLARE_OBJECT(network);
DECLARE_OBJECT(lsm);

static void drop_links(struct enforcer *enforcer, size_t kept)
{
	while (enforcer->link_count > kept)
		close(enforcer->links[--enforcer->link_count]);
}

/* A cgroup's programs hold for all below it, and no program that is attached there can overrule them. */
static int load_and_link(struct enforcer *enforcer, struct bpf_object *object, int cgroup,
                         struct error *error)
{
	struct bpf_program *program;
	int r = object ? object_load(object, error) : -EINVAL;

	if (r < 0)
		return r;
	bpf_object__for_each_program(program, object) {
		int fd = bpf_program__fd(program);
		int link = cgroup < 0 ? bpf_raw_tracepoint_open(NULL, fd)
		                      : bpf_link_create(fd, cgroup,
		                                        bpf_program__expected_attach_type(program), NULL);

		if (link < 0)
			return FAIL_ERRNO(error, "cannot attach to %s", bpf_program__section_name(program));
		enforcer->links = must_resize(enforcer->links, enforcer->link_count + 1, sizeof(link));
		enforcer->links[enforcer->link_count++] = link;
	}
	return 0;
}

static void try_file_rules(struct enforcer *enforcer)
{
	struct error *why = &enforcer->lsm_missing;
	size_t network_links = enforcer->link_count;

	if (load_and_link(enforcer, object_open(OBJECT_BYTES(lsm), why), -1, why) == 0) {
		AUTO_CLOSE int any_file = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		enforcer->state->has_file_rules = any_file >= 0 && enforcer->state->lsm_runs;
		if (enforcer->state->has_file_rules)
			return;
		error_set(why, "the kernel was booted without 'bpf' in its lsm= list");
	}
	drop_links(enforcer, network_links);
}

int enforcer_attach(struct enforcer *enforcer, const struct cgroup *cgroup, bool wants_file_rules,
                    struct error *error)
{
	int r = load_and_link(enforcer, object_open(OBJECT_BYTES(network), error), cgroup->fd, error);

	if (r < 0)
		return r;
	enforcer->state = enforcement_map(object_map("enforcement"));
	if (!enforcer->state)
		return FAIL_ERRNO(error, "cannot map the rules' state");
	enforcer->state->cgroup = cgroup->id;
	enforcer->state->level = cgroup->level;
	if (wants_file_rules)
		try_file_rules(enforcer);
	return 0;
}

static int add_row(enum rule_table table, const void *key, const void *value)
{
	int map = object_map(table_shapes[table].map);
	union name_says sum;

	if (table == TABLE_HOSTS && bpf_map_lookup_elem(map, key, &sum) == 0) {
		for (size_t i = 0; i < sizeof(sum); i++)
			sum.by_class[i] |= ((const uint8_t *)value)[i];
		value = &sum;
	}
	return bpf_map_update_elem(map, key, value, BPF_ANY);
}

int enforcer_fill(struct cursor rows, struct error *error)
{
	while (rows.left > 0) {
		size_t table = cursor_big_endian(&rows, 1);

		if (table >= RULE_TABLES)
			return FAIL(error, EBADMSG, "the rules are not in the kernel's form");
		const void *key = cursor_bytes(&rows, table_shapes[table].key_size);
		const void *value = cursor_bytes(&rows, table_shapes[table].value_size);
		int r = rows.overrun ? -EBADMSG : add_row((enum rule_table)table, key, value);
		if (r == -E2BIG || r == -ENOSPC)
			return FAIL(error, E2BIG, "the rules need more than %d entries in %s",
			            RULE_ENTRIES_MAX, table_shapes[table].map);
		if (r < 0)
			return FAIL(error, -r, "cannot fill %s: %s", table_shapes[table].map, strerror(-r));
	}
	return 0;
}

int enforcer_start(struct enforcer *enforcer, enum enforcement_mode mode, bool stays, struct error *error)
{
	uint64_t cgroup = enforcer->state->cgroup;
	int r = pins_stage(cgroup, object_map("enforcement"), enforcer->links,
	                   stays ? enforcer->link_count : 0, error);

	if (r == 0) {
		enforcer->state->mode = mode;
		r = pins_commit(cgroup, error);
	}
	if (r < 0)
		pins_discard_staged(cgroup);
	return r;
}

void enforcer_close(struct enforcer *enforcer)
{
	drop_links(enforcer, 0);
	free(take_pointer(&enforcer->links));
	enforcement_unmap(&enforcer->state);
}
