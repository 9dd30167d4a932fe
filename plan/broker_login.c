/* Keeps an agent's login file out of the jail. broker/login/stand_in.h says how, and why so. */
#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "plan/plan.h"
#include "policy/environment.h"
#include "policy/providers.h"

#define STORE_SIZE_MAX ((size_t)64 << 20)

/* Where the agents keep credentials in a way that the broker does not know. */
static const struct {
	const char *agent, *file;
	/* What the file holds if it has one. */
	const char *sign;
} other_stores[] = {
	{ "claude", ".claude.json", "\"primaryApiKey\"" },
	{ "claude", "settings.json", "\"ANTHROPIC_API_KEY\"" },
	{ "claude", "settings.json", "\"ANTHROPIC_AUTH_TOKEN\"" },
	{ "codex", ".env", "API_KEY" },
	{ "codex", "config.toml", "bearer_token =" },
	{ "gemini", ".env", "API_KEY" },
	{ "opencode", "auth.json", "\"type\"" },
	{ "pi", "auth.json", "\"type\"" },
	{ "qwen", "oauth_creds.json", "token" },
	{ "qwen", "settings.json", "API_KEY\":" },
	{ "copilot", "config.json", "copilot_tokens" },
	{ "cline", "data/secrets.json", "\":" },
	{ "cline", "data/settings/providers.json", "\"apiKey\"" },
};

static void warn_if_credential(struct plan *plan, const char *folder, const char *file, const char *sign)
{
	AUTO_FREE char *path = path_join(folder, file);
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(STORE_SIZE_MAX);

	if (policy_judge_path(&plan->policy, ACCESS_READ, path).allowed &&
	    read_file_at(AT_FDCWD, path, &text) == 0 && strstr(buffer_text(&text), sign))
		notes_add(&plan->notes, NOTE_WARNING,
		          "%s holds a credential that the broker cannot keep, and the jail can read it",
		          path);
}

static void warn_of_other_stores(struct plan *plan)
{
	const struct rule *rule;

	for (size_t i = 0; plan->agent && i < COUNT_OF(other_stores); i++) {
		if (!text_equals(other_stores[i].agent, plan->agent))
			continue;
		warn_if_credential(plan, plan->places.home, other_stores[i].file, other_stores[i].sign);
		FOR_EACH_RULE(rule, &plan->policy, KEY_STATE)
			warn_if_credential(plan, rule->value, other_stores[i].file, other_stores[i].sign);
	}
}

/* `subfolder` is appended to the variable's value. */
static char *find_folder(const struct plan *plan, const char *variable, const char *subfolder,
                         const char *usual)
{
	const char *moved = getenv(variable);
	AUTO_FREE char *written =
	        moved && *moved ? must_format("%s%s", moved, subfolder) : must_strdup(usual);
	AUTO_FREE char *absolute = places_absolute(&plan->places, written);

	return resolve_to_text(absolute);
}

static void close_second_folder(struct plan *plan, const struct login_format *format)
{
	AUTO_FREE char *usual = path_join(plan->places.config_home, format->second_folder);
	AUTO_FREE char *folder = find_folder(plan, format->second_variable, "", usual);

	if (access(folder, F_OK) < 0)
		return;
	policy_add_path(&plan->policy, KEY_HIDE, folder, "a login that the broker cannot keep")->optional =
	        true;
	notes_add(&plan->notes, NOTE_INFO,
	          "the broker cannot keep the login in %s, so the jail does without it", folder);
}

static void grant_entries(struct plan *plan, const struct login_format *format, const struct rule *model)
{
	AUTO_CLOSEDIR DIR *folder = opendir(model->value);
	struct stat status;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_FREE char *path = path_join(model->value, entry->d_name);

		if (lstat(path, &status) == 0 &&
		    login_stand_in_for(format, entry->d_name, status.st_mode) == STAND_IN_SHARED)
			policy_add_path_for(&plan->policy, KEY_STATE, path, model);
	}
	for (const char *const *name = format->lasting_folders; *name; name++) {
		AUTO_FREE char *path = path_join(model->value, *name);

		if (lstat(path, &status) < 0)
			policy_add_path_for(&plan->policy, KEY_STATE, path, model)->is_missing = true;
	}
}

static int close_real_file(struct plan *plan, const struct login_format *format, const char *folder,
                           struct error *error)
{
	AUTO_FREE char *file = path_join(folder, format->file);
	struct policy *policy = &plan->policy;
	struct stat status;

	for (size_t i = policy->count; i-- > 0;) {
		const struct rule *rule = policy->rules[i];

		if (rule->key == KEY_STATE && rule_is_built_in(rule) && text_equals(rule->value, folder)) {
			grant_entries(plan, format, rule);
			policy_remove(policy, i);
		}
	}

	const struct rule *grant = policy_find_grant(policy, ACCESS_READ, file);
	if (grant && grant->key != KEY_PRIVATE)
		return FAIL(error, EINVAL, "%s would stay in the jail's reach through %s (%s)", file,
		            grant->value, grant->origin);
	if (lstat(file, &status) == 0 && S_ISLNK(status.st_mode))
		return FAIL(error, ELOOP,
		            "%s is a symlink, which an agent could have made; put the file there", file);
	policy_add_path(policy, KEY_HIDE, file, "the broker keeps this login")->optional = true;
	return 0;
}

static void move_folder(struct plan *plan, const struct login_format *format, const char *real_folder)
{
	AUTO_FREE char *parent = path_join(plan->broker.folder, "agent"),
	               *root = path_join(parent, format->agent);
	AUTO_FREE char *databases = path_join(real_folder, LOGIN_DATABASE_FOLDER);

	plan->broker.login_folder = must_format("%s%s", root, format->subfolder);
	plan->broker.real_login_folder = must_strdup(real_folder);
	/* The agent makes its locks beside its folder. */
	policy_add_path(&plan->policy, KEY_STATE, parent, "the broker's stand-in")->is_missing = true;
	environment_set(&plan->environment, format->folder_variable, root);
	if (format->database_variable && !environment_get(plan->environment.items, format->database_variable))
		environment_set(&plan->environment, format->database_variable, databases);
}

int plan_broker_login(struct plan *plan, const struct rule *cause, struct error *error)
{
	const struct login_format *format = login_format_of(plan->agent);

	warn_of_other_stores(plan);
	if (!format)
		return 0;
	if (format->second_folder)
		close_second_folder(plan, format);

	AUTO_FREE char *usual = must_format("%s%s", plan->places.home, format->usual_folder);
	AUTO_FREE char *folder = find_folder(plan, format->folder_variable, format->subfolder, usual);
	bool is_moved = *(getenv(format->folder_variable) ?: "");
	AUTO_FREE char *moved_file =
	        format->moved_file ? path_join(is_moved ? folder : plan->places.home, format->moved_file)
	                           : NULL;
	struct broker_binding binding = { BINDING_LOGIN, format->agent, folder, NULL, moved_file };
	int r = close_real_file(plan, format, folder, error);
	for (size_t i = 0; r >= 0 && (binding.host = format->hosts[i]); i++)
		r = plan_bind(plan, cause, &binding, error);
	if (r >= 0)
		move_folder(plan, format, folder);
	return r;
}
