#include "policy/merge.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/keys.h"
#include "policy/mistype.h"
#include "policy/profile.h"

#define EXTENDS_DEPTH_MAX 32
#define PROFILE_COUNT_MAX 1024
/* The kernel's limit for one string of an environment. */
#define VALUE_LENGTH_MAX ((size_t)128 << 10)

struct merger {
	struct policy *policy;
	const struct profile_source *source;
	struct error *error;
	/* The profiles being read, outermost first. */
	const char *chain[EXTENDS_DEPTH_MAX];
	size_t depth;
};

/* The profiles that one command line, or one profile's `extends` lines, name. */
struct group {
	/* What the first add-on among them wants when it stands alone. */
	char *alone;
	bool has_whole_profile;
};

static int merge_profile(struct merger *merger, const char *reference, const char *origin,
                         struct group *group);

static void profile_text_free(struct profile_text *profile)
{
	free(profile->identity);
	buffer_free(&profile->text);
}

static void group_free(struct group *group)
{
	free(group->alone);
}

static int complete_group(struct merger *merger, struct group *group, const char *origin)
{
	if (group->has_whole_profile || !group->alone)
		return 0;
	AUTO(group_free) struct group rest = { 0 };
	return merge_profile(merger, group->alone, origin, &rest);
}

static void describe_source(struct rule *rule, const struct merger *merger, const struct profile_entry *entry,
                            enum origin_kind kind)
{
	rule->origin_kind = kind;
	rule->profile = merger->chain[merger->depth - 1];
	rule->optional = entry->optional;
}

static int merge_entry(struct merger *merger, const struct profile_text *profile,
                       const struct profile_entry *entry, struct group *parents)
{
	AUTO_FREE char *origin = must_format("%s:%u", profile->identity, entry->line);
	AUTO(buffer_free) struct buffer value = BUFFER_UP_TO(VALUE_LENGTH_MAX);
	const struct key_info *key = &key_table[entry->key];
	enum origin_kind kind = profile->built_in ? ORIGIN_BUILT_IN_PROFILE : ORIGIN_PROFILE_FILE;
	bool is_path = key->type == VALUE_PATH, is_pattern = is_path && strchr(entry->value, '*');
	const char *doubt = is_path && key->restricts && !profile->built_in
	                            ? mistype_in_path(entry->value, entry->is_quoted)
	                            : NULL;
	struct policy *policy = merger->policy;
	struct rule *rule = NULL;

	int r = expand_variables(entry->value, &merger->source->variables, is_pattern, &value, merger->error);
	bool is_unset = r == -ENOENT;
	if (is_unset && key->restricts && !profile->built_in && !doubt)
		doubt = mistype_in_variable(entry->value);
	if (r >= 0 && entry->key == KEY_EXTENDS && value.length > 0)
		return merge_profile(merger, buffer_text(&value), origin, parents);
	if (r >= 0)
		r = policy_add(policy, entry->key, buffer_text(&value), kind, origin, &rule, merger->error);
	/* A built-in grant that rests on some tool's variable must not stop a run when that holds nonsense.
	 */
	if (r < 0 && entry->optional && !doubt && (is_unset || (profile->built_in && is_path))) {
		describe_source(policy_add_path(policy, entry->key, entry->value, origin), merger, entry,
		                kind);
		policy_skip(policy, policy->count - 1,
		            is_unset ? "a variable in it is not set" : "a variable in it holds no path");
		return 0;
	}
	if (r < 0) {
		if (is_unset && doubt && entry->optional)
			error_set(merger->error, "%s: %s", entry->value, doubt);
		if (key->type == VALUE_URL && entry->value[0] == '$')
			error_prefix(merger->error, "%s", entry->value);
		error_prefix(merger->error, "%s: %s", origin, key->name);
		return r;
	}
	describe_source(rule, merger, entry, kind);
	rule->is_pattern = is_pattern;
	rule->doubt = doubt;
	return 0;
}

static int check_for_cycle(struct merger *merger, const char *identity)
{
	AUTO(buffer_free) struct buffer cycle = BUFFER_UP_TO(sizeof(merger->error->text));

	for (size_t i = 0; i < merger->depth; i++)
		if (cycle.length > 0 || text_equals(merger->chain[i], identity))
			buffer_printf(&cycle, "%s -> ", merger->chain[i]);
	if (cycle.length > 0)
		return FAIL(merger->error, ELOOP, "a cycle of extends: %s%s", cycle.data, identity);
	if (merger->depth == EXTENDS_DEPTH_MAX || merger->policy->profiles.count == PROFILE_COUNT_MAX)
		return FAIL(merger->error, ELOOP, "more than %d profiles, or more than %d deep",
		            PROFILE_COUNT_MAX, EXTENDS_DEPTH_MAX);
	return 0;
}

static void join_group(struct group *group, const struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++) {
		if (entries->items[i].key != KEY_ALONE)
			continue;
		if (!group->alone)
			group->alone = must_strdup(entries->items[i].value);
		return;
	}
	group->has_whole_profile = true;
}

static int merge_profile(struct merger *merger, const char *reference, const char *origin,
                         struct group *group)
{
	AUTO(profile_text_free) struct profile_text profile = { .text = BUFFER_UP_TO(PROFILE_SIZE_MAX + 1) };
	AUTO(entries_free) struct entries entries = { 0 };
	AUTO(group_free) struct group parents = { 0 }, own = { 0 };
	const char *referrer = merger->depth > 0 ? merger->chain[merger->depth - 1] : NULL;

	int r = merger->source->find(merger->source->context, reference, referrer, &profile, merger->error);
	if (r >= 0)
		r = check_for_cycle(merger, profile.identity);
	if (r < 0) {
		if (origin)
			error_prefix(merger->error, "%s", origin);
		return r;
	}
	r = profile_parse(profile.identity, buffer_text(&profile.text), profile.text.length, &entries,
	                  merger->error);
	if (r < 0)
		return r;
	/* What a failed download or generator leaves. The restrictions meant to be there would be lost. */
	if (profile.text.length == 0)
		return FAIL(merger->error, EINVAL, "%s:1: the profile is empty", profile.identity);
	join_group(group, &entries);
	if (strings_contain(&merger->policy->profiles, profile.identity))
		return 0;
	strings_add(&merger->policy->profiles, profile.identity);

	merger->chain[merger->depth++] = merger->policy->profiles.items[merger->policy->profiles.count - 1];
	for (size_t i = 0; r >= 0 && i < entries.count; i++)
		if (entries.items[i].key != KEY_ALONE)
			r = merge_entry(merger, &profile, &entries.items[i], &parents);
	/* An add-on that extends others is still an add-on: whoever names it decides what it joins. */
	join_group(&own, &entries);
	if (r >= 0 && own.has_whole_profile)
		r = complete_group(merger, &parents, profile.identity);
	merger->depth--;
	return r;
}

int policy_merge_profiles(struct policy *policy, const struct strings *references,
                          const struct profile_source *source, struct error *error)
{
	struct merger merger = { .policy = policy, .source = source, .error = error };
	AUTO(group_free) struct group group = { 0 };

	for (size_t i = 0; i < references->count; i++) {
		int r = merge_profile(&merger, references->items[i], NULL, &group);

		if (r < 0)
			return r;
	}
	return complete_group(&merger, &group, NULL);
}

int policy_merge_addon(struct policy *policy, const char *reference, const struct profile_source *source,
                       struct error *error)
{
	struct merger merger = { .policy = policy, .source = source, .error = error };
	AUTO(group_free) struct group group = { 0 };

	return merge_profile(&merger, reference, NULL, &group);
}

struct given_text {
	const struct buffer *text;
	const struct profile_source *source;
};

static int find_given(void *context, const char *reference, const char *referrer, struct profile_text *found,
                      struct error *error)
{
	const struct given_text *given = context;

	if (referrer)
		return given->source->find(given->source->context, reference, referrer, found, error);
	found->identity = must_strdup(reference);
	buffer_append(&found->text, buffer_text(given->text), given->text->length);
	buffer_append_text(&found->text, "\n[profile]\nalone = base\n");
	return found->text.overflowed ? FAIL(error, EFBIG, "%s passes its limit of 1 MiB", reference) : 0;
}

int policy_merge_text(struct policy *policy, const char *identity, const struct buffer *text,
                      const struct profile_source *source, struct error *error)
{
	struct given_text given = { text, source };

	return policy_merge_addon(policy, identity,
	                          &(struct profile_source){ find_given, &given, source->variables }, error);
}
