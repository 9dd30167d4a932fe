/* From thousands of paths to a few rules. */
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/commands/learn_needs.h"

/* With this many rules for its entries, a folder gets one rule instead. */
#define FOLD_AT 4

static const char origin[] = "learned";

/* As strcmp(), but '/' sorts first, so that all that is in a folder follows it directly. */
static int compare_paths(const void *left, const void *right)
{
	const unsigned char *a = *(const unsigned char *const *)left,
	                    *b = *(const unsigned char *const *)right;

	while (*a && *a == *b)
		a++, b++;
	return (*a == '/' ? 1 : *a ? *a + 1 : 0) - (*b == '/' ? 1 : *b ? *b + 1 : 0);
}

static void sort_paths(struct strings *paths)
{
	if (paths->count > 0)
		qsort(paths->items, paths->count, sizeof(char *), compare_paths);
}

static bool sorted_contain(const struct strings *paths, const char *path)
{
	return paths->count > 0 && bsearch(&path, paths->items, paths->count, sizeof(char *), compare_paths);
}

static void drop_covered(struct strings *paths)
{
	struct strings kept = { 0 };

	sort_paths(paths);
	for (size_t i = 0; i < paths->count; i++)
		if (kept.count == 0 || !path_is_within(paths->items[i], kept.items[kept.count - 1]))
			strings_add(&kept, paths->items[i]);
	strings_free(paths);
	*paths = kept;
}

/* A folder where unrelated programs keep their things. */
static bool is_common_ground(const struct places *places, const char *folder)
{
	const char *common[] = { places->home,       places->config_home, places->data_home,
		                 places->state_home, places->cache_home,  "/var/lib",
		                 "/var/tmp" };

	for (size_t i = 0; i < COUNT_OF(common); i++)
		if (path_is_within(common[i], folder))
			return true;
	return !strchr(folder + 1, '/');
}

bool folder_holds_credential(const char *folder, const char *home)
{
	AUTO_CLOSEDIR DIR *stream = opendir(folder);

	for (struct dirent *entry; stream && (entry = readdir(stream));) {
		AUTO_FREE char *path = path_join(folder, entry->d_name);

		if (!path_is_dot_entry(entry->d_name) && path_is_credential(path, home))
			return true;
	}
	return false;
}

static bool fold_once(const struct places *places, struct strings *paths)
{
	AUTO(strings_free) struct strings parents = { 0 };
	size_t before = paths->count;

	for (size_t i = 0; i < before; i++)
		strings_add_owned(&parents, path_parent(paths->items[i]));
	sort_paths(&parents);
	for (size_t i = 0, end; i < before; i = end) {
		const char *folder = parents.items[i];

		for (end = i; end < before && text_equals(parents.items[end], folder);)
			end++;
		if (end - i >= FOLD_AT && !is_common_ground(places, folder) &&
		    !path_is_credential(folder, places->home) &&
		    !folder_holds_credential(folder, places->home))
			strings_add(paths, folder);
	}
	drop_covered(paths);
	return paths->count < before;
}

/* The outermost part of the path that the command made, or NULL if it was all there before. */
static char *find_made_root(const struct needs *needs, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		AUTO_FREE char *prefix = must_strndup(path, (size_t)(end - path));

		if (sorted_contain(&needs->made, prefix))
			return take_pointer(&prefix);
	}
	return NULL;
}

/* Making or removing an entry takes its folder. In $HOME and the like that is too much, and what the
 * command made there and left will exist next time, so that is granted instead. */
static char *place_to_write(const struct needs *needs, const char *path, bool changes_entry)
{
	AUTO_FREE char *made = find_made_root(needs, path);

	if (!made)
		return changes_entry ? path_parent(path) : must_strdup(path);
	AUTO_FREE char *parent = path_parent(made);
	bool stays = !sorted_contain(&needs->removed, made) && access(made, F_OK) == 0;
	bool is_temporary = text_equals(parent, "/tmp");
	return take_pointer(stays && !is_temporary && is_common_ground(&needs->baseline->places, parent)
	                            ? &made
	                            : &parent);
}

static void want(const struct needs *needs, enum access access_wanted, const char *path,
                 struct strings *wanted)
{
	struct verdict verdict = policy_judge_path(&needs->baseline->policy, access_wanted, path);
	/* A file of the host's /tmp is not in the private one. */
	bool is_shadowed = verdict.allowed && verdict.rule->key == KEY_PRIVATE &&
	                   path_is_beneath(path, verdict.rule->value);

	if ((is_shadowed || (!verdict.allowed && verdict_is_grantable(&verdict))) &&
	    access(path, F_OK) == 0 && !path_is_within(path, "/dev/pts"))
		strings_add(wanted, path);
}

static void want_writes(const struct needs *needs, const struct strings *paths, bool changes_entry,
                        struct strings *wanted)
{
	for (size_t i = 0; i < paths->count; i++) {
		AUTO_FREE char *place = place_to_write(needs, paths->items[i], changes_entry);
		bool is_lock_folder =
		        changes_entry && access(paths->items[i], F_OK) < 0 &&
		        policy_judge_path(&needs->baseline->policy, ACCESS_MKDIR, paths->items[i]).allowed;

		if (!is_lock_folder)
			want(needs, ACCESS_WRITE, place, wanted);
	}
}

static void want_reads(const struct needs *needs, enum access access_wanted, const struct strings *paths,
                       const struct policy *learned, struct strings *wanted)
{
	for (size_t i = 0; i < paths->count; i++) {
		AUTO_FREE char *made = find_made_root(needs, paths->items[i]);

		if (access_wanted == ACCESS_EXEC ||
		    (!made && !policy_find_covering(learned, KEY_WRITE, paths->items[i])))
			want(needs, access_wanted, paths->items[i], wanted);
	}
}

static void add_rules(struct policy *learned, enum key key, struct strings *paths)
{
	drop_covered(paths);
	for (size_t i = 0; i < paths->count; i++)
		policy_add_path(learned, key, paths->items[i], origin);
}

/* A folder that the command made may be gone before the next run, and `state` makes it again. */
static void keep_made_folders(const struct needs *needs, struct policy *learned)
{
	struct stat status;

	for (size_t i = 0; i < learned->count; i++) {
		struct rule *rule = learned->rules[i];

		if (rule->key == KEY_WRITE && sorted_contain(&needs->made, rule->value) &&
		    stat(rule->value, &status) == 0 && S_ISDIR(status.st_mode))
			policy_change_key(learned, rule, KEY_STATE);
	}
}

static void reduce_files(struct needs *needs, struct policy *learned)
{
	AUTO(strings_free) struct strings writes = { 0 }, reads = { 0 }, programs = { 0 };

	sort_paths(&needs->made);
	sort_paths(&needs->removed);
	want_writes(needs, &needs->written, false, &writes);
	want_writes(needs, &needs->made, true, &writes);
	want_writes(needs, &needs->removed, true, &writes);
	add_rules(learned, KEY_WRITE, &writes);

	if (policy_find(&needs->baseline->policy, KEY_EXEC))
		want_reads(needs, ACCESS_EXEC, &needs->executed, learned, &programs);
	else
		want_reads(needs, ACCESS_READ, &needs->executed, learned, &reads);
	add_rules(learned, KEY_EXEC, &programs);

	want_reads(needs, ACCESS_READ, &needs->read, learned, &reads);
	drop_covered(&reads);
	while (fold_once(&needs->baseline->places, &reads))
		continue;
	add_rules(learned, KEY_READ, &reads);
	keep_made_folders(needs, learned);
}

static void reduce_network(struct needs *needs, struct policy *learned)
{
	struct error unused;

	sort_paths(&needs->hosts);
	for (size_t i = 0; i < needs->hosts.count; i++) {
		struct host_pattern host;

		if (host_pattern_parse(needs->hosts.items[i], &host, &unused) < 0)
			continue;
		/* A name is all that a client of a local server may have asked for; either family will do. */
		if (host.kind == HOST_NETWORK && address_kind(&host.network) == ADDRESS_LOOPBACK)
			host = (struct host_pattern){ .kind = HOST_LOCALHOST,
				                      .name = "localhost",
				                      .port = host.port };
		AUTO_FREE char *text = host_pattern_format(&host);
		(void)policy_add(learned, KEY_HOST, text, ORIGIN_AGENTJAIL, origin, NULL, &unused);
	}
	for (size_t i = 0; i < needs->names.count; i++)
		if (!policy_judge_lookup(learned, needs->names.items[i]).allowed)
			(void)policy_add(learned, KEY_HOST, needs->names.items[i], ORIGIN_AGENTJAIL, origin,
			                 NULL, &unused);
	for (size_t i = 0; i < needs->sockets.count; i++)
		if (!policy_judge_socket(&needs->baseline->policy, needs->sockets.items[i]).allowed)
			policy_add_path(learned, KEY_SOCKET, needs->sockets.items[i], origin);
}

void needs_reduce(struct needs *needs, struct policy *learned)
{
	reduce_files(needs, learned);
	reduce_network(needs, learned);
}
