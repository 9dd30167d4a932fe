#include "plan/home.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"
#include "plan/plan.h"

/* How deep sockets are looked for in a folder that a `socket` rule names. */
#define SOCKET_DEPTH_MAX 4

/* The profiles were read with the lasting $JAIL_CACHE, since it is they that ask for a fresh one. */
static struct workspace_key move_cache(struct plan *plan, const char *run_id)
{
	AUTO_FREE char *name = must_format("%s %s", plan->workspace, run_id);
	AUTO_FREE char *lasting = must_format("/agentjail/%s", store_workspace_key(plan->workspace).text);
	struct workspace_key key = store_workspace_key(name);

	for (size_t i = 0; i < plan->policy.count; i++)
		for (char *at = plan->policy.rules[i]->value; (at = strstr(at, lasting)); at++)
			memcpy(at + strlen("/agentjail/"), key.text, sizeof(key.text) - 1);
	return key;
}

void home_name_folders(struct plan *plan, const char *run_id)
{
	plan->home.is_fresh = policy_find(&plan->policy, KEY_FRESH_HOME);

	struct workspace_key key =
	        plan->home.is_fresh ? move_cache(plan, run_id ?: "") : store_workspace_key(plan->workspace);
	AUTO_FREE char *homes = store_part_path(&plan->places, STORE_HOMES, NULL);
	AUTO_FREE char *caches = path_join(plan->places.cache_home, "agentjail");
	AUTO_FREE char *real_homes = resolve_to_text(homes), *real_caches = resolve_to_text(caches);

	plan->home.store = path_join(real_homes, key.text);
	plan->home.cache = path_join(real_caches, key.text);
	plan->home.copies = must_join((const char *[]){ plan->home.cache, CACHE_COPIES_ENDING, NULL });
}

bool home_is_granted(const struct plan *plan, const char *path)
{
	const struct rule *grant = policy_find_grant(&plan->policy, ACCESS_READ, path);

	return grant && grant->key != KEY_PRIVATE;
}

void home_substitute(struct plan *plan, const char *path, const void *bytes, size_t length,
                     const char *origin)
{
	placement_set_content(placements_add(&plan->home.substitutes, PLACE_COPY, path, origin), bytes,
	                      length);
}

static struct placement *add_extra(struct plan *plan, enum placement_kind kind, const char *folder,
                                   const char *name)
{
	AUTO_FREE char *path = path_join(folder, name);
	struct placement *extra = placements_add(&plan->home.extras, kind, path, NULL);

	extra->ground = GROUND_DISK;
	extra->disk_path = take_pointer(&path);
	extra->trusted_length = (size_t)(path_name(folder) - folder) - 1;
	return extra;
}

char *home_store_copy(struct plan *plan, const char *name, const void *bytes, size_t length)
{
	struct placement *copy = add_extra(plan, PLACE_STUB, plan->home.copies, name);

	copy->mode = S_IFREG | S_IRUSR;
	placement_set_content(copy, bytes, length);
	if (!home_is_granted(plan, plan->home.copies))
		policy_add_path(&plan->policy, KEY_READ, plan->home.copies, "copies of your settings");
	return must_strdup(copy->path);
}

void home_folder_in_cache(struct plan *plan, const char *name)
{
	add_extra(plan, PLACE_STUB, plan->home.cache, name)->mode = S_IFDIR | S_IRWXU;
}

void home_link_in_cache(struct plan *plan, const char *name, const char *target)
{
	placement_set_content(add_extra(plan, PLACE_LINK, plan->home.cache, name), target, strlen(target));
}

/* A rule that opens the whole home means the real one. A policy that gives tools no cache, such as `base`
 * alone, means the jail to keep nothing. */
void home_make_private(struct plan *plan)
{
	const char *home = plan->places.home;
	const struct rule *grant = policy_find_grant(&plan->policy, ACCESS_READ, home);
	struct stat status;

	if (!plan->layers[LAYER_MOUNTS] || !plan_is_writable_outside(plan, plan->home.cache) ||
	    text_equals(home, "/") || stat(home, &status) < 0 || !S_ISDIR(status.st_mode) ||
	    policy_find_covering(&plan->policy, KEY_HIDE, home) ||
	    (grant && (grant->key != KEY_PRIVATE || text_equals(grant->value, home))))
		return;
	plan->home.folder = path_join(plan->home.store, HOME_FOLDER);

	AUTO_FREE char *origin = must_format("the jail's home, kept in %s", plan->home.folder);
	policy_add_path(&plan->policy, KEY_PRIVATE, home, origin);
}

static void place_grant(struct plan *plan, const char *path)
{
	const struct rule *writer = policy_find_grant(&plan->policy, ACCESS_WRITE, path);

	placements_add(&plan->home.placements, PLACE_GRANT, path, NULL)->is_read_only =
	        !writer || writer->key == KEY_PRIVATE;
}

/* The files beside a socket would be readable if its folder were mounted in the home. */
static void place_sockets(struct plan *plan, const char *path)
{
	char *roots[] = { (char *)path, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	for (FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_level == SOCKET_DEPTH_MAX)
			fts_set(walk, entry, FTS_SKIP);
		if (entry->fts_info == FTS_DEFAULT && S_ISSOCK(entry->fts_statp->st_mode) &&
		    !policy_find_covering(&plan->policy, KEY_HIDE, entry->fts_path))
			place_grant(plan, entry->fts_path);
	}
	if (walk)
		fts_close(walk);
}

static bool is_in_private_home(const struct plan *plan, const char *path)
{
	return plan->home.folder && path_is_within(path, plan->places.home);
}

/* access(2) knows nothing of Landlock, so a tool that asks first would go on to a write that is refused. */
static bool looks_writable(const struct rule *rule)
{
	static const char *const system_trees[] = { "/dev", "/etc", "/proc", "/sys", "/usr" };

	for (size_t i = 0; i < COUNT_OF(system_trees); i++)
		if (path_is_within(rule->value, system_trees[i]))
			return false;
	return rule->key == KEY_READ && !text_equals(rule->value, "/") && access(rule->value, W_OK) == 0 &&
	       geteuid() != 0;
}

static void place_rules(struct plan *plan)
{
	const struct policy *policy = &plan->policy;
	struct grants grants = policy_grants(policy);

	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];
		bool is_socket = rule->key == KEY_SOCKET && rule_names_path(rule);
		const char *path = rule->value;

		if ((!grants.by_key[rule->key] && !is_socket) || policy_find_covering(policy, KEY_HIDE, path))
			continue;
		if (rule->key == KEY_PRIVATE) {
			placements_add(&plan->home.placements,
			               is_in_private_home(plan, path) ? PLACE_OWN : PLACE_TEMPORARY, path,
			               NULL)
			        ->mode = S_IFDIR;
		} else if (is_socket && is_in_private_home(plan, path)) {
			place_sockets(plan, path);
		} else if (policy_find_covering(policy, KEY_PRIVATE, path) ||
		           (grants.by_key[rule->key] & ACCESS_BIT(ACCESS_WRITE)) || looks_writable(rule)) {
			place_grant(plan, path);
		}
	}
}

char *home_respell(const struct plan *plan, const char *path)
{
	const char *spelled = getenv("HOME");
	size_t length = spelled ? strlen(spelled) : 0;

	while (length > 0 && spelled[length - 1] == '/')
		length--;
	if (length == 0 || strncmp(path, spelled, length) != 0 || path[length] != '/')
		return must_strdup(path);
	return path_join(plan->places.home, path + length + strspn(path + length, "/"));
}

/* In the private home a copy lies where the tool looks. Elsewhere it covers the file that is found there. */
static char *find_place_for_copy(const struct plan *plan, const char *wanted)
{
	AUTO_FREE char *path = home_respell(plan, wanted), *parent = path_parent(path);
	AUTO_FREE char *real_parent = resolve_to_text(parent);
	struct stat status;

	if (is_in_private_home(plan, path) && path[strlen(plan->places.home) + 1] == '.' &&
	    !strstr(path, "/../") && !strstr(path, "/./") && !strstr(path, "//") &&
	    !home_is_granted(plan, real_parent))
		return take_pointer(&path);

	AUTO_FREE char *real = resolve_to_text(path), *folder = path_parent(real);
	bool can_be_made =
	        policy_find_covering(&plan->policy, KEY_PRIVATE, folder) && !home_is_granted(plan, folder);
	return can_be_made || (stat(real, &status) == 0 && S_ISREG(status.st_mode)) ? take_pointer(&real)
	                                                                            : NULL;
}

static void place_substitutes(struct plan *plan)
{
	struct home *home = &plan->home;

	for (size_t i = 0; i < home->substitutes.count; i++) {
		const struct placement *wanted = &home->substitutes.items[i];
		AUTO_FREE char *path = find_place_for_copy(plan, wanted->path);

		if (!path || policy_find_covering(&plan->policy, KEY_HIDE, path))
			continue;
		struct placement *copy = placements_add(&home->placements, PLACE_COPY, path, wanted->origin);
		copy->mode = S_IFREG;
		placement_set_content(copy, wanted->content, wanted->length);
	}
}

/* So that every verdict on a path knows of what was placed. */
static void add_rules(struct plan *plan)
{
	for (size_t i = 0; i < plan->home.placements.count; i++) {
		const struct placement *placement = &plan->home.placements.items[i];
		bool is_readable = placement->kind == PLACE_COPY ||
		                   (placement->kind == PLACE_STUB && S_ISREG(placement->mode));

		if (placement->origin && (is_readable || placement->ground != GROUND_PASSAGE))
			policy_add_path(&plan->policy, is_readable ? KEY_COPY : KEY_CLOSED, placement->path,
			                placement->origin);
	}
}

void home_arrange(struct plan *plan)
{
	if (!plan->layers[LAYER_MOUNTS])
		return;
	place_rules(plan);
	place_substitutes(plan);
	if (plan->home.folder)
		home_close_the_users_own(plan);
	else
		home_restore_links(plan);
	placements_arrange(&plan->home.placements, plan->places.home, plan->home.folder);
	add_rules(plan);
	if (plan->home.folder) {
		AUTO_FREE char *itself = path_join(plan->places.home, ".");

		policy_add_path(&plan->policy, KEY_CLOSED, itself, "its list has the names of your files");
	}
}

void home_free(struct home *home)
{
	free(home->folder);
	free(home->store);
	free(home->cache);
	free(home->copies);
	placements_free(&home->placements);
	placements_free(&home->extras);
	placements_free(&home->substitutes);
}
