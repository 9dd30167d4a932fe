/* Lets the command run wherever it is installed: grants its file, its interpreters, and the code
 * that was installed with it, but not the folder around them, where credentials may lie. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/earlier_runs.h"
#include "policy/environment.h"

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"
/* The kernel follows no more interpreters than this. */
#define INTERPRETER_DEPTH_MAX 5
#define PROGRAM_HEADER_COUNT_MAX 64

static const char origin[] = "the command";

char *program_find(const char *name, const char *search_path, const char *folder)
{
	AUTO_FREE char *copy = must_strdup(search_path ? search_path : DEFAULT_SEARCH_PATH);

	if (strchr(name, '/'))
		return path_join(folder, name);
	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		AUTO_FREE char *place = path_join(folder, entry), *candidate = path_join(place, name);
		struct stat status;

		if (stat(candidate, &status) == 0 && S_ISREG(status.st_mode) && access(candidate, X_OK) == 0)
			return take_pointer(&candidate);
	}
	return NULL;
}

static void grant(struct plan *plan, enum key key, const char *path)
{
	if (!policy_find_grant(&plan->policy, key == KEY_EXEC ? ACCESS_EXEC : ACCESS_READ, path))
		policy_add_path(&plan->policy, key, path, origin);
}

/* Returns the real path, or NULL if it is missing or an agent could have chosen where it leads. */
static char *resolve_trusted(struct plan *plan, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	if (resolved.missing || plan_find_writable_link(plan, &resolved))
		return NULL;
	plan_keep_links(plan, &resolved);
	return take_pointer(&resolved.path);
}

/* A stranger or an agent may have made a project's symlinks. */
static bool is_projects_link(const struct plan *plan, const char *prefix, const char *name, const char *real)
{
	AUTO_FREE char *real_prefix = resolve_to_text(prefix), *own = path_join(real_prefix, name);

	return !text_equals(own, real) && (is_in_work_tree(plan, own) || was_writable(plan, own));
}

static void grant_beside(struct plan *plan, const char *prefix, const char *name)
{
	AUTO_FREE char *path = path_join(prefix, name);
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	if (resolved.missing || has_doubtful_link(plan, &resolved) ||
	    (resolved.links.count > 0 && is_projects_link(plan, prefix, name, resolved.path)) ||
	    path_is_within(plan->places.home, resolved.path) ||
	    path_is_credential(resolved.path, plan->places.home))
		return;
	plan_keep_links(plan, &resolved);
	grant(plan, KEY_READ, resolved.path);
}

static void grant_installation(struct plan *plan, const char *program)
{
	const char *modules = strstr(program, "/node_modules/");
	AUTO_FREE char *folder = path_parent(program), *prefix = path_parent(folder);

	if (modules) {
		AUTO_FREE char *project = must_strndup(program, (size_t)(modules - program) + 1);
		grant_beside(plan, project, "node_modules");
	} else if (text_equals(path_name(folder), "bin") && !path_is_within(plan->places.home, prefix)) {
		grant_beside(plan, prefix, "lib");
		grant_beside(plan, prefix, "pyvenv.cfg");
		/* conda's node does not start without it. */
		grant_beside(plan, prefix, "ssl/openssl.cnf");
	}
}

static char *read_elf_interpreter(int fd)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	char path[PATH_MAX] = "";

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	for (size_t i = 0; i < header.e_phnum && i < PROGRAM_HEADER_COUNT_MAX; i++) {
		if (pread(fd, &segment, sizeof(segment), (off_t)(header.e_phoff + i * sizeof(segment))) !=
		    sizeof(segment))
			return NULL;
		if (segment.p_type == PT_INTERP &&
		    pread(fd, path, sizeof(path) - 1, (off_t)segment.p_offset) > 0)
			return path[0] == '/' ? must_strdup(path) : NULL;
	}
	return NULL;
}

static void grant_program(struct plan *plan, const char *path, unsigned depth);

static void grant_interpreters(struct plan *plan, const char *program, unsigned depth)
{
	char head[256] = "", *rest = head + 2;

	if (depth == INTERPRETER_DEPTH_MAX || plan_is_agent_writable(plan, program))
		return;
	AUTO_CLOSE int fd = open_resolved(program, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || pread(fd, head, sizeof(head) - 1, 0) < 2)
		return;
	if (!text_after(head, "#!")) {
		AUTO_FREE char *loader = read_elf_interpreter(fd);
		if (loader)
			grant_program(plan, loader, depth + 1);
		return;
	}

	head[strcspn(head, "\n")] = '\0';
	const char *word = strtok_r(rest, " \t", &rest);
	if (!word || word[0] != '/')
		return;
	grant_program(plan, word, depth + 1);
	if (!text_equals(path_name(word), "env"))
		return;
	while ((word = strtok_r(NULL, " \t", &rest)) && (word[0] == '-' || strchr(word, '=')))
		continue;
	AUTO_FREE char *found =
	        word ? program_find(word, environment_get(plan->environment.items, "PATH"), plan->workspace)
	             : NULL;
	if (found)
		grant_program(plan, found, depth + 1);
}

static void grant_program(struct plan *plan, const char *path, unsigned depth)
{
	AUTO_FREE char *real = resolve_trusted(plan, path);
	struct stat status;

	if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		return;
	grant(plan, policy_find(&plan->policy, KEY_EXEC) ? KEY_EXEC : KEY_READ, real);
	if (!plan_is_agent_writable(plan, real)) {
		/* Both, for a venv's python: a symlink in one installation to a program in another. */
		grant_installation(plan, real);
		if (!text_equals(path, real))
			grant_installation(plan, path);
	}
	grant_interpreters(plan, real, depth);
}

void plan_grant_command(struct plan *plan)
{
	struct policy *policy = &plan->policy;
	char *const *command = plan->options->command;

	/* Nothing dynamic runs without the loader, so a list of programs always has the system's. */
	if (policy_find(policy, KEY_EXEC)) {
		AUTO_FREE char *typical = resolve_to_text("/usr/bin/env");
		grant_interpreters(plan, typical, 0);
	}
	for (size_t i = 0, listed = policy->count; i < listed; i++)
		if (policy->rules[i]->key == KEY_EXEC)
			grant_interpreters(plan, policy->rules[i]->value, 0);

	if (command)
		plan->program = program_find(command[0], environment_get(plan->environment.items, "PATH"),
		                             plan->workspace);
	if (plan->program)
		grant_program(plan, plan->program, 0);
}
