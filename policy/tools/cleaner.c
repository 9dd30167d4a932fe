#include "policy/tools/cleaner.h"

#include <errno.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/environment.h"
#include "policy/tools/secrets.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool (*const readers[])(struct cleaner *, char *) = {
	[FORMAT_GIT] = clean_git,           [FORMAT_NPMRC] = clean_npmrc,
	[FORMAT_YARNRC] = clean_yarnrc,     [FORMAT_PIP] = clean_pip,
	[FORMAT_GO_ENV] = clean_go_env,     [FORMAT_PROPERTIES] = clean_properties,
	[FORMAT_KEYWORDS] = clean_keywords, [FORMAT_SCRIPT] = clean_script,
	[FORMAT_TOML] = clean_toml,         [FORMAT_YAML] = clean_yaml,
	[FORMAT_XML] = clean_xml,
};

static char *name_in_reference(const char *start)
{
	const char *inner = start + strlen(text_after(start, "${env.") ? "${env." : "${");

	return must_strndup(inner, strcspn(inner, "}?:-"));
}

/* Whether the value is just ${NAME}, and the user has given the jail that variable. A default could be a
 * secret of its own. */
static bool refers_to_passed(const struct cleaner *cleaner, const char *value)
{
	if (!cleaner->tool->expands || !text_after(value, "${") ||
	    !text_equals(value + strcspn(value, "}:-"), "}"))
		return false;
	AUTO_FREE char *name = name_in_reference(value);
	const char *inside = environment_get(cleaner->passed, name);
	const char *outside = environment_get(cleaner->variables, name);

	return inside && outside && text_equals(inside, outside);
}

/* ${NAME}, with npm's "?", Yarn's ":-DEFAULT" or Maven's "env.". One that is not set stays as written.
 * The values of secret variables are added to `secrets`. */
static char *expand(struct cleaner *cleaner, const char *value, struct strings *secrets)
{
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(SETTING_VALUE_MAX);
	const char *start, *end;

	while (cleaner->tool->expands && (start = strstr(value, "${")) && (end = strchr(start, '}'))) {
		AUTO_FREE char *name = name_in_reference(start);
		const char *found =
		        text_equals(name, "PWD") ? NULL : environment_get(cleaner->variables, name);

		buffer_append(&out, value, (size_t)((found ? start : end + 1) - value));
		buffer_append_text(&out, found ? found : "");
		if (found && *found && key_sounds_secret(name))
			strings_add(secrets, found);
		value = end + 1;
	}
	cleaner->is_over_limit |= !buffer_append_text(&out, value) || out.overflowed;
	return must_strdup(buffer_text(&out));
}

static bool is_switch(const char *value)
{
	return !*value || (strlen(value) <= strlen("false") && key_matches(value, "true false yes no"));
}

/* The value without its secrets, or NULL if nothing of it is safe. */
static char *without_secrets(const struct setting *setting, const char *name, const struct strings *secrets)
{
	const char *value = setting->value;

	if (is_switch(value))
		return must_strdup(value);
	if (setting->role == ROLE_SECRET || (setting->role == ROLE_NONE && key_sounds_secret(name)))
		return NULL;
	if (setting->role == ROLE_PROXY && !strstr(value, "://"))
		value += userinfo_length(value);

	AUTO_FREE char *plain = urls_without_logins(value);
	for (size_t i = 0; i < secrets->count; i++)
		if (strstr(plain, secrets->items[i]))
			return NULL;
	return value_holds_secret(plain) ? NULL : take_pointer(&plain);
}

static char *decide(struct cleaner *cleaner, struct setting *setting, const char *name,
                    const struct strings *secrets)
{
	if (setting->role == ROLE_REPLACED || (setting->role == ROLE_UNFIT && *setting->value))
		return NULL;
	char *kept = value_holds_secret(setting->key) ? NULL : without_secrets(setting, name, secrets);

	setting->has_secret = !kept || !text_equals(kept, setting->value);
	if (!kept && setting->role == ROLE_REGISTRY && !value_holds_secret(setting->key))
		return must_strdup(WITHHELD_REGISTRY);
	return !kept && key_matches(setting->key, cleaner->tool->required) ? must_strdup("") : kept;
}

const char *cleaner_judge_named(struct cleaner *cleaner, const char *key, const char *name, const char *value)
{
	AUTO(strings_free) struct strings secrets = { 0 };
	struct setting_list *list = &cleaner->settings;

	cleaner->is_over_limit |= list->count == SETTING_COUNT_MAX || strlen(key) > SETTING_KEY_MAX ||
	                          strlen(value) > SETTING_VALUE_MAX;
	if (cleaner->is_over_limit)
		return NULL;
	struct setting setting = {
		.key = urls_without_logins(key),
		.value = expand(cleaner, value, &secrets),
		.role = tool_role(cleaner->tool, key),
		.group = cleaner->group,
	};
	if (text_equals(setting.key, key))
		setting.kept = decide(cleaner, &setting, name, &secrets);
	else
		setting.has_secret = true;
	if (!setting.kept && setting.has_secret && text_equals(setting.key, key) &&
	    !value_holds_secret(key) && refers_to_passed(cleaner, value)) {
		setting.kept = must_strdup(value);
		setting.has_secret = false;
		*setting.value = '\0';
	}
	if (setting.kept && cleaner->adapt)
		cleaner->adapt(cleaner->context, &setting);
	list->items = must_grow(list->items, list->count, sizeof(setting));
	list->items[list->count++] = setting;
	if (setting.kept && text_equals(setting.kept, value))
		return value;
	cleaner->differs = true;
	return setting.kept;
}

const char *cleaner_judge(struct cleaner *cleaner, const char *key, const char *value)
{
	return cleaner_judge_named(cleaner, key, key, value);
}

static bool comments_mention_secret(const char *text)
{
	while ((text = strpbrk(text, "#;"))) {
		AUTO_FREE char *comment = must_strndup(text, strcspn(text, "\n"));

		text += strlen(comment);
		if (strlen(comment) > SETTING_VALUE_MAX || text_mentions_secret(comment))
			return true;
	}
	return false;
}

int cleaner_run(struct cleaner *cleaner, enum format format, const char *text, size_t length)
{
	cleaner->copy.limit = 8 * SETTINGS_SIZE_MAX;
	if (length > SETTINGS_SIZE_MAX)
		return -EFBIG;
	AUTO_FREE char *own = must_strndup(text, length);
	char *start = own + (text_after(own, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);

	if (strlen(own) < length) {
		for (cleaner->line = 1; (start = strchr(start, '\n')); start++)
			cleaner->line++;
		return -EINVAL;
	}
	cleaner->differs |= comments_mention_secret(start);
	bool is_understood = readers[format](cleaner, start);
	if (cleaner->is_over_limit || cleaner->copy.overflowed)
		return -EFBIG;
	cleaner->differs |= cleaner->skipped_line > 0;
	return is_understood ? 0 : -EINVAL;
}

void setting_list_free(struct setting_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].key);
		free(list->items[i].value);
		free(list->items[i].kept);
	}
	free(list->items);
	*list = (struct setting_list){ 0 };
}

void cleaner_free(struct cleaner *cleaner)
{
	buffer_free(&cleaner->copy);
	setting_list_free(&cleaner->settings);
}

void append_quoted(struct buffer *out, const char *text)
{
	buffer_append_char(out, '"');
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			buffer_printf(out, "\\u%04x", *text);
		else if (*text == '"' || *text == '\\')
			buffer_printf(out, "\\%c", *text);
		else
			buffer_append_char(out, *text);
	buffer_append_char(out, '"');
}

static bool append_code_point(struct buffer *out, const char **text, size_t digit_count)
{
	char digits[9] = "";

	if (strnlen(*text, digit_count) < digit_count ||
	    strspn(memcpy(digits, *text, digit_count), "0123456789abcdefABCDEF") < digit_count)
		return false;
	unsigned long code = strtoul(digits, NULL, 16);
	unsigned more = (unsigned)((code > 0x7f) + (code > 0x7ff) + (code > 0xffff));

	*text += digit_count;
	buffer_append_char(out, (char)((more ? 0xff80U >> more : 0) | code >> 6 * more));
	while (more-- > 0)
		buffer_append_char(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
	return code > 0 && code <= 0x10ffff;
}

bool append_unescaped(struct buffer *out, const char **text)
{
	static const char names[] = "btnfr\"\\/", meanings[] = "\b\t\n\f\r\"\\/";
	char byte = **text;
	const char *name = byte ? strchr(names, byte) : NULL;

	if (!name && byte != 'u' && byte != 'U')
		return false;
	++*text;
	return name ? buffer_append_char(out, meanings[name - names])
	            : append_code_point(out, text, byte == 'u' ? 4 : 8);
}
