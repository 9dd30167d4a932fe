/* Finding a tool's files, and leading the tool to the copies. */
#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/settings/job.h"
#include "policy/environment.h"
#include "policy/expand.h"

/* npm takes its variables in either case. It exports them in lower case, as the project's .npmrc has them. */
static const char *variable_value(const char *name)
{
	AUTO_FREE char *upper = must_strdup(name);

	for (char *letter = upper; *letter; letter++)
		*letter = (char)toupper(*letter);
	const char *value = getenv("npm_execpath") ? getenv(upper) : getenv(name) ?: getenv(upper);
	return value && *value ? value : NULL;
}

char *expand_place(const struct plan *plan, const char *text, bool as_pattern, char *const *environment)
{
	AUTO(buffer_free) struct buffer path = BUFFER_UP_TO(PATH_MAX);
	AUTO_FREE char *home = must_join((const char *[]){ "HOME=", plan->places.home, NULL });
	AUTO_FREE char *config =
	        must_join((const char *[]){ "XDG_CONFIG_HOME=", plan->places.config_home, NULL });
	AUTO_FREE char *data = must_join((const char *[]){ "XDG_DATA_HOME=", plan->places.data_home, NULL });
	const struct variables variables = { (char *[]){ home, config, data, NULL }, environment };
	struct error unused;

	if (expand_variables(text, &variables, as_pattern, &path, &unused) < 0 || *buffer_text(&path) != '/')
		return NULL;
	return take_pointer(&path.data);
}

static char *expand_path(const struct plan *plan, const struct tool_file *file, char *const *environment)
{
	return expand_place(plan, file->path, strchr(file->path, '*'), environment);
}

/* At the top of the workspace or one folder down, as in a repository of several projects. */
static bool workspace_has(const struct plan *plan, const char *name)
{
	AUTO_FREE char *top = path_join(plan->workspace, name);

	if (access(top, F_OK) == 0)
		return true;
	AUTO_CLOSEDIR DIR *folder = opendir(plan->workspace);
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
		AUTO_FREE char *path =
		        may_be_folder && *entry->d_name != '.' ? path_join(entry->d_name, name) : NULL;

		if (path && faccessat(dirfd(folder), path, F_OK, 0) == 0)
			return true;
	}
	return false;
}

/* Serving a copy slows every open in the jail, so it is only done where the reader is likely to run. */
static bool is_reader_in_use(const struct plan *plan, enum settings_reader reader)
{
	if (reader == READER_CARGO)
		return workspace_has(plan, "Cargo.toml");
	if (reader != READER_YARN)
		return reader == READER_ALWAYS;
	if (workspace_has(plan, "yarn.lock") ||
	    (plan->program && text_after(path_name(plan->program), "yarn")))
		return true;
	AUTO_FREE char *yarn = program_find("yarn", getenv("PATH"), plan->workspace);
	return yarn && workspace_has(plan, "package.json") && !workspace_has(plan, "package-lock.json") &&
	       !workspace_has(plan, "pnpm-lock.yaml");
}

static void lead_by_variable(struct source *source, const struct tool_file *file)
{
	struct job *job = source->job;

	if (file->format == FORMAT_GIT && !file->is_only_read) {
		job->variable = file->variable;
		if (source->is_read_in_place) {
			buffer_append_text(&job->joined, "[include] path = ");
			append_quoted(&job->joined, source->resolved.path);
			buffer_append_char(&job->joined, '\n');
		} else {
			buffer_append_text(&job->joined, buffer_text(&source->cleaner.copy));
		}
	} else if (source->is_read_in_place) {
		environment_set(&job->plan->environment, file->variable, source->resolved.path);
	} else {
		const struct buffer *copy = &source->cleaner.copy;
		AUTO_FREE char *path =
		        home_store_copy(job->plan, file->variable, buffer_text(copy), copy->length);

		environment_set(&job->plan->environment, file->variable, path);
	}
}

static void lead_by_link(struct source *source, const struct tool_file *file)
{
	struct plan *plan = source->job->plan;
	const struct buffer *copy = &source->cleaner.copy;
	AUTO_FREE char *name = must_format("%s%s", file->moved, path_name(source->path));
	AUTO_FREE char *target = source->is_read_in_place
	                                 ? must_strdup(source->resolved.path)
	                                 : home_store_copy(plan, name, buffer_text(copy), copy->length);

	if (plan_is_writable_outside(plan, plan->home.cache))
		home_link_in_cache(plan, name, target);
}

/* Whether the jail's home has a place of its own at the path where the tool looks by default. */
static bool is_at_home(const struct plan *plan, const char *usual)
{
	const char *home = plan->places.home;

	return plan->home.folder && usual && path_is_beneath(usual, home) && usual[strlen(home) + 1] == '.';
}

/* With mounts the copy covers the file. Without, the rule that hides it must stay if it has a secret. */
static void deliver_in_toolchain(struct source *source)
{
	struct plan *plan = source->job->plan;
	const struct rule *hide = policy_find_covering(&plan->policy, KEY_HIDE, source->resolved.path);

	if (hide && text_equals(hide->value, source->resolved.path) &&
	    (plan->layers[LAYER_MOUNTS] || !source->cleaner.differs))
		withdraw_rule(&plan->policy, hide);
	source_cover(source, source->resolved.path, true);
}

static void deliver(struct source *source, const struct tool_file *file, bool is_named)
{
	struct plan *plan = source->job->plan;
	struct cleaner *cleaner = &source->cleaner;
	AUTO_FREE char *usual = expand_path(plan, file, (char *[]){ NULL });
	bool stays = is_at_home(plan, usual) && !source->job->tool->is_always_moved;

	if (is_named || (!stays && file->variable && !file->moved))
		lead_by_variable(source, file);
	else if (file->moved && (!stays || (source->is_read_in_place && !text_equals(usual, source->path))))
		lead_by_link(source, file);

	if (source->is_read_in_place || is_named)
		return;
	if (stays) {
		source_cover(source, usual, true);
	} else if (!plan->layers[LAYER_MOUNTS] && file->reader != READER_NONE && !source->reader) {
		/* Cargo also looks in every folder above the project, and would join each array to itself. */
		bool is_read_twice = source->job->id == TOOL_CARGO;
		bool wants_copy =
		        file->takes_logins || (is_read_twice && strstr(buffer_text(&cleaner->copy), "= ["));
		bool is_needed = (cleaner->differs || wants_copy) && is_reader_in_use(plan, file->reader);

		cleaner->differs |= file->takes_logins || is_needed;
		if (is_read_twice)
			buffer_truncate(&cleaner->copy, 0);
		source_cover(source, source->path, is_needed);
	}
}

/* Says why, if the file must not be read on the jail's behalf. */
static bool is_off_limits(const struct source *source)
{
	struct plan *plan = source->job->plan;
	bool is_hidden = is_hidden_by_user(plan, source->resolved.path);

	if (is_hidden)
		notes_add(&plan->notes, NOTE_INFO, "%s is hidden, so %s goes without it", source->name,
		          source->job->tool->name);
	else if (!source->is_trusted && !source->reader)
		notes_add(
		        &plan->notes, NOTE_WARNING,
		        "%s is withheld, so %s may fail: it leads through a symlink where an agent can write",
		        source->name, source->job->tool->name);
	return is_hidden || (!source->is_trusted && !source->reader);
}

static void apply_file(struct job *job, const struct tool_file *file, const char *path, bool is_named)
{
	AUTO(source_free) struct source source = { 0 };
	struct buffer *copy = &source.cleaner.copy;

	if (!source_find(&source, job, path)) {
		/* Such as /dev/null, which switches the usual file off. */
		if (is_named)
			environment_set(&job->plan->environment, file->variable, path);
		return;
	}
	if (file->is_in_project && !source.reader)
		return;
	source.is_trusted &= !file->is_in_project;
	source_withdraw_grant(&source);
	bool gets_copy = is_named || !file->is_only_read;
	source.is_read_in_place = !gets_copy || (source.reader && !rule_is_built_in(source.reader));
	/* A later run would take what this one writes there for the user's own. */
	if (!source.is_trusted && source.reader)
		policy_add_path(&job->plan->policy, KEY_WATCH, source.resolved.path, "your settings")
		        ->optional = true;

	copy->limit = SETTINGS_SIZE_MAX;
	buffer_append_text(copy, file->preamble ?: "");
	if ((gets_copy && is_off_limits(&source)) || !source_clean(&source, file->format)) {
		if (is_hidden_by_user(job->plan, source.resolved.path))
			return;
		buffer_truncate(copy, 0);
		buffer_append_text(copy, file->stop ?: WITHHELD_FILE);
		source.cleaner.differs = true;
	}
	/* Whatever this file is, an empty copy would only keep an attempt on it out of the record. */
	bool has_no_settings = source.cleaner.skipped_line && source.cleaner.settings.count == 0;

	if (file->is_in_toolchain && !is_named && !has_no_settings && !source.is_read_in_place)
		deliver_in_toolchain(&source);
	else if (gets_copy && !has_no_settings && (is_named || !file->is_in_toolchain))
		deliver(&source, file, is_named);
	source_finish(&source);
}

void find_matches(const char *pattern, struct strings *paths)
{
	glob_t found = { 0 };

	(void)glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		strings_add(paths, found.gl_pathv[i]);
	globfree(&found);
}

static void apply_row(struct job *job, const struct tool_file *file)
{
	AUTO(strings_free) struct strings paths = { 0 };
	AUTO_FREE char *path = expand_path(job->plan, file, environ);

	if (path && strchr(file->path, '*'))
		find_matches(path, &paths);
	else if (path)
		strings_add(&paths, path);
	for (size_t i = 0; i < paths.count; i++)
		apply_file(job, file, paths.items[i], false);
}

/* A `set` rule for the variable is the user's word on what the jail reads. */
static bool is_set_by_rule(const struct plan *plan, const char *variable)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_SET)
		if (environment_get((char *[]){ rule->value, NULL }, variable))
			return true;
	return false;
}

const char *find_trusted(const struct job *job, const char *patterns)
{
	for (size_t i = job->trusted.count; i-- > 0;)
		if (key_matches(job->trusted.items[i].key, patterns))
			return job->trusted.items[i].value;
	return NULL;
}

/* `npm config set prefix` also moves npm's global settings, and any private registry in them. */
static void apply_moved_npmrc(struct job *job)
{
	const struct tool_file *file = tool_files;

	while (!file->is_in_toolchain)
		file++;
	const char *named = find_trusted(job, "globalconfig");
	const char *prefix = variable_value("npm_config_prefix") ?: find_trusted(job, "prefix");
	AUTO_FREE char *spelled = named ? must_strdup(named) : prefix ? path_join(prefix, "etc/npmrc") : NULL;
	AUTO_FREE char *path = spelled ? absolute_setting_path(job->plan, spelled) : NULL;

	if (path && access(path, F_OK) == 0 && !variable_value(file->variable) &&
	    !is_set_by_rule(job->plan, file->variable))
		apply_file(job, file, path, true);
}

void apply_files(struct job *job)
{
	const char *done = "";

	for (const struct tool_file *file = tool_files; file < tool_files + tool_file_count; file++) {
		if (file->tool != job->id || (file->variable && (text_equals(file->variable, done) ||
		                                                 is_set_by_rule(job->plan, file->variable))))
			continue;
		const char *named = file->variable ? variable_value(file->variable) : NULL;
		/* Go's way to say that there is no file. */
		if (named && text_equals(named, "off")) {
			environment_set(&job->plan->environment, file->variable, named);
		} else if (named) {
			AUTO_FREE char *path = places_absolute(&job->plan->places, named);

			apply_file(job, file, path, true);
			done = file->variable;
		} else {
			apply_row(job, file);
		}
	}
	if (job->id == TOOL_NPM)
		apply_moved_npmrc(job);
	if (job->variable) {
		AUTO_FREE char *path = home_store_copy(job->plan, job->variable, buffer_text(&job->joined),
		                                       job->joined.length);

		environment_set(&job->plan->environment, job->variable, path);
	}
}
