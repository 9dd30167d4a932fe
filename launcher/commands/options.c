/* getopt_long() accepts abbreviations, so any new flag could break a script. This parser does not. */
#include "launcher/commands/options.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/keys.h"

enum flag_type {
	FLAG_SWITCH,
	FLAG_TEXT,
	FLAG_LIST,
	FLAG_ENV,
	FLAG_RULE
};

struct flag {
	const char *name;
	char letter;
	enum flag_type type;
	/* An offset in struct options; for FLAG_RULE, the key. */
	size_t target;
};

/* The flags that add one rule are in the policy's key table. */
static const struct flag flags[] = {
	{ "profile", 'p', FLAG_LIST, offsetof(struct options, profiles) },
	{ "label", 0, FLAG_LIST, offsetof(struct options, labels) },
	{ "agent", 0, FLAG_TEXT, offsetof(struct options, agent) },
	{ "workspace", 'C', FLAG_TEXT, offsetof(struct options, workspace) },
	{ "record", 0, FLAG_TEXT, offsetof(struct options, record) },
	{ "output", 'o', FLAG_TEXT, offsetof(struct options, output) },
	{ "env", 0, FLAG_ENV, 0 },
	{ "observe", 0, FLAG_SWITCH, offsetof(struct options, observe) },
	{ "trace", 0, FLAG_SWITCH, offsetof(struct options, trace) },
	{ "audit", 0, FLAG_SWITCH, offsetof(struct options, audit) },
	{ "no-gate", 0, FLAG_SWITCH, offsetof(struct options, no_gate) },
	{ "no-notice", 0, FLAG_SWITCH, offsetof(struct options, no_notice) },
	{ "save", 0, FLAG_SWITCH, offsetof(struct options, save) },
	{ "dismiss", 0, FLAG_SWITCH, offsetof(struct options, dismiss) },
	{ "revoke", 0, FLAG_SWITCH, offsetof(struct options, revoke) },
	{ "yes", 0, FLAG_SWITCH, offsetof(struct options, yes) },
	{ "checkpoint", 0, FLAG_SWITCH, offsetof(struct options, checkpoint) },
	{ "no-checkpoint", 0, FLAG_SWITCH, offsetof(struct options, no_checkpoint) },
	{ "quiet", 'q', FLAG_SWITCH, offsetof(struct options, quiet) },
	{ "json", 0, FLAG_SWITCH, offsetof(struct options, json) },
	{ "help", 'h', FLAG_SWITCH, offsetof(struct options, help) },
	{ "version", 0, FLAG_SWITCH, offsetof(struct options, version) },
};

/* Sets *attached to the value in "--name=VALUE" or "-pVALUE", or to NULL. */
static bool find_flag(const char *word, struct flag *found, const char **attached)
{
	bool is_long = word[1] == '-';
	AUTO_FREE char *name = must_strndup(word + 2, strcspn(word + 2, "="));
	const char *rest = is_long ? word + 2 + strlen(name) : word + 2;

	*attached = *rest ? rest + is_long : NULL;
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		*found = flags[i];
		if (is_long ? text_equals(name, found->name) : word[1] == found->letter)
			return true;
	}
	for (enum key key = 0; is_long && key < KEY_COUNT; key++) {
		*found = (struct flag){ key_table[key].flag, 0, FLAG_RULE, key };
		if (found->name && text_equals(name, found->name))
			return true;
	}
	return false;
}

static void add_rule(struct options *options, enum key key, const char *flag, const char *value,
                     size_t length)
{
	options->rules = must_grow(options->rules, options->rule_count, sizeof(*options->rules));
	options->rules[options->rule_count++] = (struct flag_rule){ key, flag, must_strndup(value, length) };
}

static void apply_flag(struct options *options, const struct flag *flag, const char *value)
{
	void *field = (char *)options + flag->target;

	switch (flag->type) {
	case FLAG_TEXT:
		*(const char **)field = value;
		break;
	case FLAG_LIST:
		strings_add(field, value);
		break;
	case FLAG_ENV:
		add_rule(options, strchr(value, '=') ? KEY_SET : KEY_PASS, flag->name, value, strlen(value));
		break;
	default:
		for (const char *comma; flag->target == KEY_REQUIRE && (comma = strchr(value, ','));
		     value = comma + 1)
			add_rule(options, KEY_REQUIRE, flag->name, value, (size_t)(comma - value));
		add_rule(options, (enum key)flag->target, flag->name, value, strlen(value));
	}
}

static int check_labels(const struct strings *labels, struct error *error)
{
	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i][0] == '=' || !strchr(labels->items[i], '='))
			return FAIL(error, EINVAL, "--label: '%s' is not KEY=VALUE", labels->items[i]);
	return 0;
}

int options_parse(char *const *argv, struct options *options, struct error *error)
{
	*options = (struct options){ .argv = argv };
	for (char *const *next = argv + 1; *next && !options->command; next++) {
		const char *word = *next, *value;
		struct flag flag;

		if (text_equals(word, "--")) {
			options->command = next + 1;
		} else if (word[0] != '-' || word[1] == '\0') {
			strings_add(&options->words, word);
		} else if (!find_flag(word, &flag, &value)) {
			return FAIL(error, EINVAL,
			            "unknown option %.*s; a command and its own options go after --",
			            (int)strcspn(word, "="), word);
		} else if (flag.type == FLAG_SWITCH) {
			if (value)
				return FAIL(error, EINVAL, "--%s takes no value", flag.name);
			*(bool *)((char *)options + flag.target) = true;
			strings_add(&options->flag_words, word);
		} else if (flag.type == FLAG_RULE && key_table[flag.target].type == VALUE_SWITCH) {
			if (value)
				return FAIL(error, EINVAL, "--%s takes no value", flag.name);
			apply_flag(options, &flag, "yes");
			strings_add(&options->flag_words, word);
		} else {
			if (!value && next[1] && !text_equals(next[1], "--"))
				value = *++next;
			if (!value || !*value)
				return FAIL(error, EINVAL, "--%s needs a value", flag.name);
			apply_flag(options, &flag, value);
			strings_add(&options->flag_words, word);
			if (value == *next)
				strings_add(&options->flag_words, value);
		}
	}
	if (options->command && !options->command[0])
		return FAIL(error, EINVAL, "no command follows --");
	return check_labels(&options->labels, error);
}

void options_free(struct options *options)
{
	for (size_t i = 0; i < options->rule_count; i++)
		free(options->rules[i].value);
	free(options->rules);
	strings_free(&options->words);
	strings_free(&options->flag_words);
	strings_free(&options->profiles);
	strings_free(&options->labels);
}
