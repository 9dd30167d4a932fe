/* The files, folders and programs that settings name. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/hint.h"
#include "policy/tools/secrets.h"

/* Of a folder such as git's hooks, the symlinks among this many entries are followed. */
#define ENTRY_COUNT_MAX 256
#define SEPARATORS " \t\n!=,;|&()"

char *absolute_setting_path(const struct plan *plan, const char *value)
{
	const char *in_home = text_after(value, "~/") ?: text_after(value, "%d/");

	if (*value == '$')
		return expand_place(plan, value, false, (char *[]){ NULL });
	return in_home ? path_join(plan->places.home, in_home) : *value == '/' ? must_strdup(value) : NULL;
}

static bool holds_token(const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SETTINGS_SIZE_MAX);

	(void)read_file_at(AT_FDCWD, path, &text);
	return script_holds_secret(buffer_text(&text));
}

/* Why the path is not opened, or NULL. */
static const char *find_objection(const struct source *source, const struct resolved *resolved,
                                  bool is_folder)
{
	const struct plan *plan = source->job->plan;
	const char *path = resolved->path, *home = plan->places.home;
	AUTO_FREE char *ssh = path_join(home, ".ssh"), *real_ssh = resolve_to_text(ssh);

	if (!source->is_trusted)
		return "an agent could have written that";
	if (plan_find_writable_link(plan, resolved))
		return "it leads through a symlink where an agent can write";
	if (is_folder)
		return path_is_within(home, path) || path_is_credential(path, home) ||
		                       path_holds_credential_place(path, home)
		               ? "it holds credentials"
		               : NULL;
	/* Public keys, signers and known hosts lie beside the private keys. */
	return (path_is_credential(path, home) && !path_is_beneath(path, real_ssh)) || holds_token(path)
	               ? "it holds a secret"
	               : NULL;
}

/* Returns true if it opened a folder. */
static bool grant(struct source *source, const char *key, const char *path)
{
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);
	struct plan *plan = source->job->plan;
	struct stat status;

	if (stat(resolved.path, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) ||
	    policy_find_covering(&plan->policy, KEY_HIDE, resolved.path))
		return false;
	bool is_open = home_is_granted(plan, resolved.path);
	const char *objection = is_open ? NULL : find_objection(source, &resolved, S_ISDIR(status.st_mode));

	if (objection) {
		AUTO_FREE char *hint = hint_for_path(ACCESS_READ, resolved.path, plan->places.home);
		AUTO_FREE char *shown = path_abbreviate(path, plan->places.home);

		notes_add(&plan->notes, NOTE_INFO, "%s: %s in %s names %s, which stays closed: %s%s%s",
		          source->job->tool->name, key, source->name, shown, objection,
		          hint ? "; to allow it, pass " : "", hint ?: "");
		return false;
	}
	plan_keep_links(plan, &resolved);
	if (is_open)
		return false;
	AUTO_FREE char *origin = must_format("%s in %s", key, source->name);
	policy_add_path(&plan->policy, KEY_READ, resolved.path, origin)->optional = true;
	return S_ISDIR(status.st_mode);
}

void grant_linked_entries(struct source *source, const char *key, const char *path)
{
	AUTO_CLOSEDIR DIR *folder = opendir(path);
	struct dirent *entry;

	for (size_t count = 0; folder && count < ENTRY_COUNT_MAX && (entry = readdir(folder)); count++) {
		AUTO_FREE char *link = entry->d_type == DT_LNK ? path_join(path, entry->d_name) : NULL;

		if (link)
			grant(source, key, link);
	}
}

static void add_if_path(struct strings *words, const char *word)
{
	if (strchr(word, '/') && !strings_contain(words, word))
		strings_add(words, word);
}

/* Both ways: quotes may hold a path with a blank, or a whole command line. */
static void split_words(const char *value, struct strings *words)
{
	AUTO_FREE char *copy = must_strdup(value), *unquoted = must_strdup(value);
	char *end = unquoted, quote = '\0';

	for (char *rest = copy, *word; (word = strsep(&rest, SEPARATORS "\"'"));)
		add_if_path(words, word);
	for (const char *at = value;; at++) {
		if (*at && (quote ? *at == quote : *at == '"' || *at == '\'')) {
			quote = quote ? '\0' : *at;
		} else if (*at && (quote || !strchr(SEPARATORS, *at))) {
			*end++ = *at;
		} else {
			*end = '\0';
			add_if_path(words, end = unquoted);
			if (!*at)
				break;
		}
	}
}

void grant_named_path(struct source *source, const char *key, const char *value)
{
	AUTO(strings_free) struct strings words = { 0 };
	AUTO_FREE char *whole =
	        absolute_setting_path(source->job->plan, text_after(value, ":(optional)") ?: value);

	if (whole && access(whole, F_OK) == 0) {
		if (source->is_trusted && key_matches(key, "*cafile *caFilePath *CAInfo *.cert") &&
		    !plan_is_agent_writable(source->job->plan, whole))
			strings_add(&source->job->plan->settings.authorities, whole);
		AUTO_FREE char *hooks = path_join(whole, "hooks");

		/* The latter for a template of repositories. */
		if (grant(source, key, whole)) {
			grant_linked_entries(source, key, whole);
			grant_linked_entries(source, key, hooks);
		}
		return;
	}
	split_words(value, &words);
	for (size_t i = 0; i < words.count; i++) {
		AUTO_FREE char *path = absolute_setting_path(source->job->plan, words.items[i]);

		if (path)
			grant(source, key, path);
	}
}

static bool is_program(const char *path)
{
	const char *ending = strrchr(path_name(path), '.');
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       ((status.st_mode & S_IXUSR) ||
	        (ending && key_matches(ending, "sh bash py js mjs rb pl awk sed jar ld")));
}

/* Editors, pagers, filters, drivers and aliases: too many keys to list, but a program shows what it is. */
static void grant_programs(struct source *source, const struct setting *setting)
{
	AUTO(strings_free) struct strings words = { 0 };

	strings_add(&words, setting->kept);
	split_words(setting->kept, &words);
	for (size_t i = 0; i < words.count; i++) {
		AUTO_FREE char *path = absolute_setting_path(source->job->plan, words.items[i]);

		if (path && is_program(path))
			grant(source, setting->key, path);
	}
}

/* Given the public half, ssh and ssh-keygen find the private one in the agent. */
static void grant_public_key(struct source *source, struct setting *setting)
{
	const char *value = setting->kept + (*setting->kept == '"');
	AUTO_FREE char *named = must_strndup(value, strcspn(value, "\""));
	AUTO_FREE char *path = absolute_setting_path(source->job->plan, named);
	AUTO_FREE char *public =
	        path ? must_format(text_ends_with(path, ".pub") ? "%s" : "%s.pub", path) : NULL;

	if (!public || access(public, F_OK) < 0)
		return;
	grant(source, setting->key, public);
	if (!text_equals(path, public) && !home_is_granted(source->job->plan, path)) {
		free(setting->kept);
		setting->kept = must_format(source->job->id == TOOL_SSH ? "\"%s\"" : "%s", public);
	}
}

static bool can_be_written(const struct plan *plan, const char *value)
{
	AUTO_FREE char *path = absolute_setting_path(plan, value),
	               *real = path ? resolve_to_text(path) : NULL;

	return !real || plan_is_writable_outside(plan, real);
}

static void grant_path_setting(struct source *source, struct setting *setting)
{
	AUTO_FREE char *path = absolute_setting_path(source->job->plan, setting->kept);

	/* Cargo starts from the folder above its file's, and the copy lies elsewhere. */
	if (!path && source->job->id == TOOL_CARGO && source->path) {
		AUTO_FREE char *folder = path_parent(source->path), *above = path_parent(folder);
		AUTO_FREE char *relative = setting->kept;

		setting->kept = path_join(above, relative);
	}
	/* Yarn starts from its file's own folder. */
	if (!path && source->job->id == TOOL_BERRY && source->path && text_after(setting->kept, ".")) {
		AUTO_FREE char *folder = path_parent(source->path), *relative = setting->kept;

		setting->kept = path_join(folder, relative);
	}
	/* git is silent about a missing one, but not if a folder on the way is closed. */
	if (path && key_matches(setting->key, "core.excludesFile core.attributesFile") &&
	    access(path, F_OK) < 0 && !plan_is_agent_writable(source->job->plan, path)) {
		free(setting->kept);
		setting->kept = must_strdup("/dev/null");
	}
	grant_named_path(source, setting->key, setting->kept);
}

void grant_for_setting(struct source *source, struct setting *setting)
{
	if (setting->role == ROLE_PATH)
		grant_path_setting(source, setting);
	else if (setting->role == ROLE_SSH_KEY)
		grant_public_key(source, setting);
	else if (setting->role == ROLE_OUTPUT && !can_be_written(source->job->plan, setting->kept))
		free(take_pointer(&setting->kept));
	else if ((setting->role == ROLE_NONE || setting->role == ROLE_PLAIN) && strchr(setting->kept, '/'))
		grant_programs(source, setting);
}
