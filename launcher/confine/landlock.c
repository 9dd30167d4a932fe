/* Turns the policy into a Landlock ruleset.
 *
 * Landlock can only grant, and a grant covers a whole tree. So where no mount covers a hidden path,
 * the tree that holds it is carved: its other entries are granted one by one. That is sound only for
 * trees that the jail cannot write; the plan refuses the others. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/landlock_abi.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/confine/confine.h"

static const uint64_t rights_of_access[] = {
	[ACCESS_READ] = RIGHT_READ_FILE | RIGHT_READ_DIR,
	[ACCESS_WRITE] = RIGHT_WRITE_FILE | RIGHT_TRUNCATE | RIGHT_IOCTL_DEV | RIGHT_REMOVE_FILE |
	                 RIGHT_MAKE_REG | RIGHT_MAKE_SOCK | RIGHT_MAKE_FIFO | RIGHT_MAKE_SYM | RIGHT_REFER,
	[ACCESS_EXEC] = RIGHT_EXECUTE,
	[ACCESS_MKDIR] = RIGHT_MAKE_DIR | RIGHT_REMOVE_DIR,
};

struct ruleset {
	int fd;
	struct ruleset_attributes handled;
	const struct plan *plan;
};

int landlock_abi(void)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, CREATE_RULESET_VERSION);

	return abi < 0 ? 0 : (int)abi;
}

static struct ruleset_attributes choose_handled(const struct plan *plan)
{
	const struct policy *policy = &plan->policy;
	struct ruleset_attributes handled = { .handled_files = RIGHT_REFER - 1 };
	int abi = plan->landlock_abi;

	handled.handled_files |= abi >= LANDLOCK_ABI_REFER ? RIGHT_REFER : 0;
	handled.handled_files |= abi >= LANDLOCK_ABI_TRUNCATE ? RIGHT_TRUNCATE : 0;
	handled.handled_files |= abi >= LANDLOCK_ABI_IOCTL ? RIGHT_IOCTL_DEV : 0;
	handled.handled_files |= abi >= LANDLOCK_ABI_UNIX ? RIGHT_RESOLVE_UNIX : 0;
	handled.scoped = abi >= LANDLOCK_ABI_SCOPES ? SCOPE_ABSTRACT_SOCKET | SCOPE_SIGNAL : 0;
	if (abi < LANDLOCK_ABI_TCP)
		return handled;

	if (plan->layers[LAYER_GATE]) {
		/* No port is granted, as a backstop: only the gate dials. It also guards listen(). */
		handled.handled_network = RIGHT_CONNECT_TCP;
		if (abi >= LANDLOCK_ABI_UDP && !policy_find(policy, KEY_UDP))
			handled.handled_network |= RIGHT_BIND_UDP | RIGHT_SEND_UDP;
	} else {
		handled.handled_network |=
		        policy_judge_port(policy, PORT_ANY).allowed ? 0 : RIGHT_CONNECT_TCP;
		handled.handled_network |= policy_judge_listen(policy, PORT_ANY).allowed ? 0 : RIGHT_BIND_TCP;
	}
	return handled;
}

static int grant_fd(const struct ruleset *ruleset, int fd, uint64_t rights)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return negative_errno();
	struct path_attributes rule = { .allowed = rights & ruleset->handled.handled_files, .fd = fd };
	if (!S_ISDIR(status.st_mode))
		rule.allowed &= RIGHTS_ON_FILES;
	if (rule.allowed == 0 || S_ISLNK(status.st_mode))
		return 0;
	return syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PATH_BENEATH, &rule, 0) < 0 ? negative_errno()
	                                                                                    : 0;
}

static int grant_tree(const struct ruleset *ruleset, int fd, const char *path, uint64_t rights);

static int grant_entries(const struct ruleset *ruleset, int fd, const char *path, uint64_t rights)
{
	AUTO_CLOSEDIR DIR *stream = fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	int r = 0;

	/* What cannot be listed is simply not granted. */
	for (struct dirent *entry; stream && r >= 0 && (entry = readdir(stream));) {
		if (path_is_dot_entry(entry->d_name) || entry->d_type == DT_LNK)
			continue;
		AUTO_FREE char *child = path_join(path, entry->d_name);
		AUTO_CLOSE int child_fd = openat(fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (child_fd >= 0)
			r = grant_tree(ruleset, child_fd, child, rights);
	}
	return r;
}

static int grant_tree(const struct ruleset *ruleset, int fd, const char *path, uint64_t rights)
{
	const struct plan *plan = ruleset->plan;
	bool holds_hidden = false, may_list = true;

	for (size_t i = 0; !plan->layers[LAYER_MOUNTS] && i < plan->hidden_count; i++) {
		const struct hidden *hidden = &plan->hidden[i];

		if (text_equals(hidden->rule->value, path))
			return 0;
		if (path_is_within(hidden->rule->value, path)) {
			holds_hidden = true;
			may_list &= !hidden->has_secret_names;
		}
	}
	if (!holds_hidden)
		return grant_fd(ruleset, fd, rights);

	int r = may_list ? grant_fd(ruleset, fd, rights & RIGHT_READ_DIR) : 0;
	return r < 0 ? r : grant_entries(ruleset, fd, path, rights);
}

static uint64_t rights_of_rule(const struct plan *plan, const struct grants *grants, const struct rule *rule)
{
	uint64_t rights = 0;

	if (rule->key == KEY_SOCKET && rule_names_path(rule) && !plan->layers[LAYER_GATE])
		return RIGHT_RESOLVE_UNIX;
	/* By now the copy covers the host's file, so the rule holds for the copy alone. */
	if (rule->key == KEY_COPY && !policy_find_covering(&plan->policy, KEY_PRIVATE, rule->value))
		return RIGHT_READ_FILE;
	for (size_t access = 0; access < COUNT_OF(rights_of_access); access++)
		if (grants->by_key[rule->key] & ACCESS_BIT(access))
			rights |= rights_of_access[access];
	return rights;
}

static bool lies_in_private_home(const struct plan *plan, const char *path)
{
	return plan->home.folder && path_is_beneath(path, plan->places.home);
}

/* Either the rules whose paths lie in the private home, or all others. */
static int grant_paths(const struct ruleset *ruleset, bool in_home, struct error *error)
{
	const struct policy *policy = &ruleset->plan->policy;
	struct grants grants = policy_grants(policy);
	uint64_t inherited =
	        in_home ? rights_of_rule(ruleset->plan, &grants, &(struct rule){ .key = KEY_PRIVATE }) : 0;
	const char *granted = NULL;
	uint64_t granted_rights = 0;

	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];
		uint64_t rights = rights_of_rule(ruleset->plan, &grants, rule);

		if ((rights & ~inherited) == 0 ||
		    lies_in_private_home(ruleset->plan, rule->value) != in_home ||
		    policy_find_covering(policy, KEY_HIDE, rule->value))
			continue;
		/* As with /usr/bin after /usr. Without mounts, the outer tree may have been carved. */
		if (rule_is_built_in(rule) && rights == granted_rights &&
		    ruleset->plan->layers[LAYER_MOUNTS] && path_is_within(rule->value, granted))
			continue;
		AUTO_CLOSE int fd = open_resolved(rule->value, O_PATH);
		int r = fd < 0 ? fd : grant_tree(ruleset, fd, rule->value, rights);
		if (r < 0 && !(fd < 0 && rule->optional))
			return FAIL(error, EPERM, "%s: cannot grant %s: %s", rule->origin, rule->value,
			            strerror(-r));
		granted = rule->value;
		granted_rights = r < 0 ? 0 : rights;
	}
	return 0;
}

/* Opening /dev/stderr opens the file anew, so it needs a rule: for as much as the descriptor allows. */
static void grant_standard_streams(const struct ruleset *ruleset)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		int flags = fcntl(fd, F_GETFL);
		uint64_t rights = isatty(fd) ? RIGHT_IOCTL_DEV : 0;

		if (flags < 0 || (flags & O_PATH))
			continue;
		rights |= (flags & O_ACCMODE) != O_WRONLY ? RIGHT_READ_FILE : 0;
		rights |= (flags & O_ACCMODE) != O_RDONLY ? RIGHT_WRITE_FILE | RIGHT_TRUNCATE : 0;
		/* This fails for pipes and sockets, which Landlock does not restrict. */
		(void)grant_fd(ruleset, fd, rights);
	}
	/* With a private /dev/pts the terminal is /dev/console, which ttyname(3) finds by listing /dev. */
	if (ruleset->plan->layers[LAYER_MOUNTS]) {
		AUTO_CLOSE int devices = open("/dev", O_PATH | O_CLOEXEC);
		(void)grant_fd(ruleset, devices, RIGHT_READ_DIR);
	}
}

static int grant_ports(const struct ruleset *ruleset, enum key key, uint64_t right, struct error *error)
{
	const struct policy *policy = &ruleset->plan->policy;
	const struct rule *rule;

	if (!(ruleset->handled.handled_network & right) || ruleset->plan->layers[LAYER_GATE] ||
	    policy_find(policy, KEY_OFFLINE))
		return 0;
	FOR_EACH_RULE(rule, policy, key) {
		struct port_attributes port = { .allowed = right, .port = rule->number };

		if (syscall(SYS_landlock_add_rule, ruleset->fd, RULE_NET_PORT, &port, 0) < 0)
			return FAIL_ERRNO(error, "%s: cannot grant port %s", rule->origin, rule->value);
	}
	return 0;
}

/* A folder that a `socket` rule names is not mounted in the home, but only the sockets in it. */
static void grant_carried_sockets(const struct ruleset *ruleset)
{
	const struct plan *plan = ruleset->plan;

	for (size_t i = 0; !plan->layers[LAYER_GATE] && i < plan->home.placements.count; i++) {
		const struct placement *placement = &plan->home.placements.items[i];

		if (placement->kind != PLACE_GRANT ||
		    !policy_judge_socket(&plan->policy, placement->path).allowed)
			continue;
		AUTO_CLOSE int fd = open_resolved(placement->path, O_PATH);
		(void)grant_fd(ruleset, fd, RIGHT_RESOLVE_UNIX);
	}
}

/* Once the private home is mounted, another jail that shares it could lead a rule to a file of its choice. */
int landlock_begin(struct confinement *confinement, struct error *error)
{
	struct ruleset ruleset = { .handled = choose_handled(confinement->plan), .plan = confinement->plan };

	ruleset.fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset.handled, sizeof(ruleset.handled), 0);
	if (ruleset.fd < 0)
		return FAIL_ERRNO(error, "cannot make a Landlock ruleset");
	confinement->ruleset = ruleset.fd;
	grant_carried_sockets(&ruleset);
	return grant_paths(&ruleset, true, error);
}

int landlock_enforce(struct confinement *confinement, struct error *error)
{
	AUTO_CLOSE int fd = take_fd(&confinement->ruleset);
	struct ruleset ruleset = { .fd = fd,
		                   .handled = choose_handled(confinement->plan),
		                   .plan = confinement->plan };

	grant_standard_streams(&ruleset);

	int r = grant_paths(&ruleset, false, error);
	if (r >= 0)
		r = grant_ports(&ruleset, KEY_PORT, RIGHT_CONNECT_TCP, error);
	if (r >= 0)
		r = grant_ports(&ruleset, KEY_LISTEN, RIGHT_BIND_TCP, error);
	if (r >= 0 && syscall(SYS_landlock_restrict_self, fd, 0) < 0)
		return FAIL_ERRNO(error, "cannot enforce the Landlock ruleset");
	return r;
}
