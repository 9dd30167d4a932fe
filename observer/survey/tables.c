#include "observer/survey/tables.h"

#include <limits.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/keys.h"

void tables_add_row(struct buffer *rows, enum rule_table table, const void *key, const void *value)
{
	buffer_append_char(rows, (char)table);
	buffer_append(rows, key, table_shapes[table].key_size);
	buffer_append(rows, value, table_shapes[table].value_size);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_make_set(struct strings *list)
{
	AUTO(strings_free) struct strings all = *list;

	*list = (struct strings){ 0 };
	if (all.count > 0)
		qsort(all.items, all.count, sizeof(*all.items), compare_texts);
	for (size_t i = 0; i < all.count; i++)
		if (i == 0 || !text_equals(all.items[i], all.items[i - 1]))
			strings_add(list, all.items[i]);
}

static bool holds_restriction(const struct policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];

		if ((rule->key == KEY_HIDE || rule->key == KEY_PROTECT) && path_is_beneath(rule->value, path))
			return true;
	}
	return false;
}

static uint16_t rights_of(const struct policy *policy, const char *path)
{
	return (policy_judge_path(policy, ACCESS_READ, path).allowed ? MAY_READ : 0) |
	       (policy_judge_path(policy, ACCESS_WRITE, path).allowed ? MAY_WRITE : 0) |
	       (policy_judge_path(policy, ACCESS_EXEC, path).allowed ? MAY_EXEC : 0) |
	       (policy_judge_path(policy, ACCESS_MKDIR, path).allowed ? MAY_MKDIR : 0) |
	       (policy_judge_mode_change(policy, path).allowed ? MAY_CHANGE_MODE : 0) |
	       (policy_judge_socket(policy, path).allowed ? MAY_CONNECT : 0) |
	       (holds_restriction(policy, path) ? 0 : MAY_MOVE);
}

static uint16_t rights_beneath(const struct policy *policy, const char *path)
{
	/* No rule can name this child, so it stands for all those that none does. */
	AUTO_FREE char *child = must_format("%s/.", text_equals(path, "/") ? "" : path);
	AUTO_FREE char *lock = must_format("%s/" LOCK_ENDING, child);
	uint16_t rights = rights_of(policy, child);

	if (!(rights & MAY_MKDIR) && policy_judge_path(policy, ACCESS_MKDIR, lock).allowed)
		rights |= MAY_LOCK;
	return rights;
}

static void add_path_row(struct buffer *rows, uint32_t parent, const char *name, struct path_entry entry)
{
	struct path_key key = { .parent = parent };

	memcpy(key.name, name, strnlen(name, sizeof(key.name) - 1));
	tables_add_row(rows, TABLE_PATHS, &key, &entry);
}

static int list_with_ancestors(const struct rule *rule, struct strings *paths, struct error *error)
{
	AUTO_FREE char *path = must_strdup(rule->value);
	size_t depth = 0;

	for (char *slash; (slash = strrchr(path, '/')) && slash[1]; *slash = '\0') {
		if (++depth >= RULE_DEPTH_MAX || strlen(slash + 1) > NAME_MAX)
			return FAIL(error, E2BIG,
			            "%s: a path may be %d levels deep, with names of %d bytes, and this is "
			            "not: %s",
			            rule->origin, RULE_DEPTH_MAX - 1, NAME_MAX, rule->value);
		strings_add(paths, path);
	}
	return 0;
}

static uint32_t id_of(const struct strings *paths, const char *path)
{
	char **found = bsearch(&path, paths->items, paths->count, sizeof(*paths->items), compare_texts);

	return PARENT_FIRST_FREE + (uint32_t)(found - paths->items);
}

int tables_compile_paths(const struct policy *policy, struct buffer *rows, struct error *error)
{
	AUTO(strings_free) struct strings paths = { 0 };

	strings_add(&paths, "/");
	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];

		if (rule_names_path(rule) && list_with_ancestors(rule, &paths, error) < 0)
			return -E2BIG;
		if (rule->key == KEY_SOCKET && !rule_names_path(rule))
			add_path_row(rows, PARENT_OF_ABSTRACT_SOCKETS, rule->value + 1,
			             (struct path_entry){ .rights = MAY_CONNECT });
	}
	strings_make_set(&paths);
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = paths.items[i];
		bool is_root = text_equals(path, "/");
		AUTO_FREE char *parent = path_parent(path);

		add_path_row(rows, is_root ? PARENT_OF_ROOT : id_of(&paths, parent),
		             is_root ? "" : path_name(path),
		             (struct path_entry){ id_of(&paths, path), rights_of(policy, path),
		                                  rights_beneath(policy, path) });
	}
	/* Any program could be copied into a memory file. */
	uint16_t nameless =
	        MAY_READ | MAY_WRITE | MAY_CHANGE_MODE | (policy_find(policy, KEY_EXEC) ? 0 : MAY_EXEC);
	add_path_row(rows, PARENT_OF_NAMELESS, "", (struct path_entry){ .rights = nameless });
	return 0;
}
