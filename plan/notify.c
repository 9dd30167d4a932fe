#include "plan/notify.h"

#include <ctype.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "policy/environment.h"

#define WORD_ENDS " \t\"'`;&|<>()=@:,"
#define COMMAND_LENGTH_MAX 8192
#define EXPANDED_LENGTH_MAX ((size_t)1 << 20)

static bool is_written(const struct plan *plan, const char *path)
{
	const struct rule *grant = policy_find_grant(&plan->policy, ACCESS_WRITE, path);

	return path_is_within(path, plan->workspace) || plan_is_agent_writable(plan, path) ||
	       (plan_is_writable_outside(plan, path) && grant->key != KEY_DEVICE);
}

static bool leads_through_writable(const struct plan *plan, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);

	for (size_t i = 0; i < resolved.links.count; i += 2)
		if (is_written(plan, resolved.links.items[i]))
			return true;
	return is_written(plan, resolved.path);
}

/* The first path in the text that the jail can steer, as a new string; or NULL. It is not parsed as a shell
 * would: a path may end at any place where a word could, so one with spaces is seen however it is quoted. */
static char *find_writable(const struct plan *plan, const char *text)
{
	for (const char *start = text; *start; start++) {
		bool follows_flag = start >= text + 2 && start[-2] == '-';

		if ((*start != '/' && !text_after(start, "~/")) ||
		    (start > text && !strchr(WORD_ENDS, start[-1]) && !follows_flag))
			continue;
		const char ends[] = { start > text && strchr("\"'", start[-1]) ? start[-1] : ':', '\0' };
		const size_t lengths[] = { strcspn(start, WORD_ENDS), strcspn(start, ends) };

		for (size_t i = 0; i < COUNT_OF(lengths); i++) {
			AUTO_FREE char *word = must_strndup(start, lengths[i]),
			               *path = places_absolute(&plan->places, word);

			if (leads_through_writable(plan, path))
				return take_pointer(&path);
		}
	}
	return NULL;
}

/* As find_writable(), in what the shell makes of $NAME, ${NAME} and quotes. */
static char *find_writable_once_expanded(const struct plan *plan, const char *command)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(EXPANDED_LENGTH_MAX);

	for (const char *at = command; *at;) {
		if (*at != '$') {
			buffer_append(&text, at, !strchr("\"'", *at));
			at++;
			continue;
		}
		bool is_braced = at[1] == '{';
		const char *start = at += 1 + is_braced;

		while (isalnum((unsigned char)*at) || *at == '_')
			at++;
		AUTO_FREE char *name = must_strndup(start, (size_t)(at - start));
		/* A list such as PATH is cleaned or withheld by notify_environment(). */
		const char *value = getenv(name) ?: "";
		buffer_append_text(&text, strchr(value, ':') ? "_" : value);
		at += is_braced && *at == '}';
	}
	return find_writable(plan, buffer_text(&text));
}

static char *safe_search_path(const struct plan *plan)
{
	AUTO_FREE char *copy = must_strdup(getenv("PATH") ?: "");
	AUTO(buffer_free) struct buffer kept = BUFFER_UP_TO(strlen(copy) + 1);

	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));)
		if (entry[0] == '/' && !leads_through_writable(plan, entry))
			buffer_printf(&kept, ":%s", entry);
	return must_strdup(kept.length > 0 ? kept.data + 1 : "/usr/bin:/bin");
}

static int check_command(const struct plan *plan, const struct rule *rule, struct error *error)
{
	AUTO_FREE char *name = must_strndup(rule->value, strcspn(rule->value, WORD_ENDS));
	AUTO_FREE char *search_path = safe_search_path(plan);

	if (strlen(rule->value) > COMMAND_LENGTH_MAX)
		return FAIL(error, E2BIG, "%s: notify: the command is over %d bytes; put it in a script",
		            rule->origin, COMMAND_LENGTH_MAX);
	if (strchr(name, '/') && name[0] != '/' && name[0] != '~')
		return FAIL(error, EINVAL,
		            "%s: notify: give the whole path of %s; it does not run in the workspace",
		            rule->origin, name);

	AUTO_FREE char *program = strchr(name, '/') ? NULL : program_find(name, search_path, "/") ?: program_find(name, getenv("PATH"), plan->workspace);
	AUTO_FREE char *path = program && leads_through_writable(plan, program)
	                               ? take_pointer(&program)
	                               : find_writable(plan, rule->value) ?: find_writable_once_expanded(plan, rule->value);
	if (path)
		return FAIL(error, EPERM,
		            "%s: notify runs outside the jail, so it must not use %s, which the jail can "
		            "write; move that elsewhere",
		            rule->origin, path);
	return 0;
}

int plan_check_notify(const struct plan *plan, struct error *error)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_NOTIFY)
		if (!plan->options->learning && check_command(plan, rule, error) < 0)
			return -EPERM;
	return 0;
}

void notify_environment(const struct plan *plan, struct strings *environment)
{
	AUTO_FREE char *search_path = safe_search_path(plan);

	for (char **variable = environ; *variable; variable++) {
		AUTO_FREE char *path = find_writable(plan, *variable);

		if (!path)
			strings_add(environment, *variable);
	}
	environment_set(environment, "PATH", search_path);
}
