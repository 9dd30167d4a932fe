#include "policy/keys.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "common/units.h"
#include "policy/request.h"

/* clang-format off */
const struct key_info key_table[KEY_COUNT] = {
	[KEY_EXTENDS]        = { "profile", "extends",        VALUE_PROFILE,         NULL,           false },
	[KEY_ALONE]          = { "profile", "alone",          VALUE_PROFILE,         NULL,           false },
	[KEY_REQUIRE]        = { "profile", "require",        VALUE_LAYER,           "require",      false },
	[KEY_IGNORE_PROJECT] = { "profile", "ignore-project", VALUE_SWITCH,          NULL,           true },
	[KEY_READ]           = { "fs",      "read",           VALUE_PATH,            "read",         false },
	[KEY_WRITE]          = { "fs",      "write",          VALUE_PATH,            "write",        false },
	[KEY_STATE]          = { "fs",      "state",          VALUE_PATH,            "state",        false },
	[KEY_STATE_JSON]     = { "fs",      "state-json",     VALUE_PATH,            NULL,           false },
	[KEY_DEVICE]         = { "fs",      "device",         VALUE_PATH,            NULL,           false },
	[KEY_MKDIR]          = { "fs",      "mkdir",          VALUE_PATH,            NULL,           false },
	[KEY_EXEC]           = { "fs",      "exec",           VALUE_PATH,            "allow-exec",   false },
	[KEY_HIDE]           = { "fs",      "hide",           VALUE_PATH,            "hide",         true },
	[KEY_PROTECT]        = { "fs",      "protect",        VALUE_PATH,            "protect",      true },
	[KEY_WATCH]          = { "fs",      "watch",          VALUE_PATH,            NULL,           true },
	[KEY_INERT]          = { "fs",      "inert",          VALUE_TEXT,            NULL,           false },
	[KEY_READONLY]       = { "fs",      "readonly",       VALUE_SWITCH,          NULL,           true },
	[KEY_FRESH_HOME]     = { "fs",      "fresh-home",     VALUE_SWITCH,          NULL,           true },
	[KEY_KEEP_HARD_LINKS] = { "fs",     "keep-hard-links", VALUE_SWITCH,         NULL,           false },
	[KEY_PRIVATE]        = { "mounts",  "private",        VALUE_PATH,            NULL,           false },
	[KEY_CLOSED]         = { "mounts",  "closed",         VALUE_PATH,            NULL,           false },
	[KEY_COPY]           = { "mounts",  "copy",           VALUE_PATH,            NULL,           true },
	[KEY_HOST]           = { "net",     "host",           VALUE_HOST,            "allow-host",   false },
	[KEY_DENY_HOST]      = { "net",     "deny-host",      VALUE_HOST,            "deny-host",    true },
	[KEY_ONLY_HOST]      = { "net",     "only-host",      VALUE_HOST,            NULL,           true },
	[KEY_PORT]           = { "net",     "port",           VALUE_PORT,            "allow-port",   false },
	[KEY_LISTEN]         = { "net",     "listen",         VALUE_PORT,            "allow-listen", false },
	[KEY_SOCKET]         = { "net",     "socket",         VALUE_SOCKET,          "allow-socket", false },
	[KEY_URL]            = { "net",     "url",            VALUE_URL,             NULL,           false },
	[KEY_PROXY]          = { "net",     "proxy",          VALUE_URL,             NULL,           false },
	[KEY_PROVIDER]       = { "net",     "provider",       VALUE_HOST,            NULL,           false },
	[KEY_PROVIDER_URL]   = { "net",     "provider-url",   VALUE_URL,             NULL,           false },
	[KEY_ALLOW_PROVIDER] = { "net",     "allow-provider", VALUE_PROVIDER_SWITCH, NULL,           false },
	[KEY_UDP]            = { "net",     "udp",            VALUE_SWITCH,          NULL,           false },
	[KEY_OFFLINE]        = { "net",     "offline",        VALUE_SWITCH,          NULL,           true },
	[KEY_REQUEST]        = { "net",     "request",        VALUE_REQUEST,         "allow-request", false },
	[KEY_GIT]            = { "net",     "git",            VALUE_REPOSITORY,      "allow-git",    false },
	[KEY_BROKER]         = { "broker",  "agent",          VALUE_SWITCH,          "broker",       false },
	[KEY_BROKER_ENV]     = { "broker",  "env",            VALUE_BINDING,         "broker-env",   false },
	[KEY_BROKER_HOST]    = { "broker",  "host",           VALUE_HOST_NAME,       NULL,           false },
	[KEY_PTRACE]         = { "process", "ptrace",         VALUE_SWITCH,          NULL,           false },
	[KEY_IPC]            = { "process", "ipc",            VALUE_SWITCH,          NULL,           false },
	[KEY_PASS]           = { "env",     "pass",           VALUE_VARIABLE,        NULL,           false },
	[KEY_SET]            = { "env",     "set",            VALUE_ASSIGNMENT,      NULL,           false },
	[KEY_SECRET]         = { "env",     "secret",         VALUE_VARIABLE,        NULL,           false },
	[KEY_MEMORY]         = { "limits",  "memory",         VALUE_SIZE,            "memory",       true },
	[KEY_CPUS]           = { "limits",  "cpus",           VALUE_CPUS,            "cpus",         true },
	[KEY_PIDS]           = { "limits",  "pids",           VALUE_COUNT,           "pids",         true },
	[KEY_TIMEOUT]        = { "limits",  "timeout",        VALUE_DURATION,        "timeout",      true },
	[KEY_OBSERVE]        = { "record",  "observe",        VALUE_SWITCH,          NULL,           true },
	[KEY_LABEL]          = { "record",  "label",          VALUE_LABEL,           NULL,           true },
	[KEY_NOTIFY]         = { "record",  "notify",         VALUE_TEXT,            NULL,           false },
	[KEY_MAX_TOKENS]     = { "limits",  "tokens",         VALUE_TOKENS,          "max-tokens",   true },
	[KEY_CHECKPOINT]     = { "record",  "checkpoint",     VALUE_SWITCH,          NULL,           false },
	[KEY_METADATA_ONLY]  = { "record",  "metadata-only",  VALUE_SWITCH,          NULL,           true },
	[KEY_SECRET_FILE]    = { "record",  "secret-file",    VALUE_PATH,            "secret-file",  false },
	[KEY_FIXTURE]        = { "record",  "fixture",        VALUE_PATH,            NULL,           false },
	[KEY_STOP_ON]        = { "record",  "stop-on",        VALUE_ALERT,           "stop-on",      true },
	[KEY_PACKAGE]        = { "agent",   "package",        VALUE_TEXT,            NULL,           false },
	[KEY_NOTICE]         = { "agent",   "notice",         VALUE_TEXT,            NULL,           false },
	[KEY_SUBCOMMAND]     = { "agent",   "subcommands",    VALUE_TEXT,            NULL,           false },
	[KEY_SANDBOX_FLAG]   = { "agent",   "sandbox-flags",  VALUE_TEXT,            NULL,           false },
	[KEY_PROVIDER_FLAGS] = { "agent",   "provider-flags", VALUE_TEXT,            NULL,           false },
	[KEY_MODEL_PROVIDER] = { "agent",   "model-provider", VALUE_TEXT,            NULL,           false },
	[KEY_MCP]            = { "agent",   "mcp",            VALUE_TEXT,            NULL,           false },
};
/* clang-format on */

const char *const layer_names[LAYER_COUNT] = { "landlock", "seccomp", "gate", "cgroup", "mounts" };

/* The kernel's own ceiling on process ids. */
#define PIDS_MAX 4194304
#define CPUS_MAX 4096

static inline int fold(char byte)
{
	return byte == '_' ? '-' : byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static inline bool same_word(const char *typed, const char *known)
{
	for (; *typed && *known; typed++, known++)
		if (fold(*typed) != *known)
			return false;
	return *typed == *known;
}

static bool is_internal(enum key key)
{
	return key >= KEY_PRIVATE && key <= KEY_COPY;
}

int key_find(const char *section, const char *name, enum key *key, struct error *error)
{
	AUTO(buffer_free) struct buffer choices = BUFFER_UP_TO(512);
	const struct key_info *meant = NULL;

	for (*key = 0; *key < KEY_COUNT; (*key)++)
		if (same_word(name, key_table[*key].name) && same_word(section, key_table[*key].section) &&
		    !is_internal(*key))
			return 0;
	for (const struct key_info *info = key_table; info < key_table + KEY_COUNT; info++)
		if (!is_internal((enum key)(info - key_table)) &&
		    (same_word(name, info->name) || (info->flag && same_word(name, info->flag))))
			meant = info;
	if (meant)
		return FAIL(error, EINVAL, "unknown key '%s' %s%s%s; '%s' belongs in [%s]", name,
		            *section ? "in [" : "outside any section", section, *section ? "]" : "",
		            meant->name, meant->section);
	for (enum key each = 0; each < KEY_COUNT; each++)
		if (!is_internal(each) && same_word(section, key_table[each].section))
			buffer_printf(&choices, "%s%s", choices.length ? ", " : "", key_table[each].name);
	if (choices.length == 0)
		return FAIL(error, EINVAL,
		            "key '%s' is in none of [profile], [fs], [net], [broker], [process], [env], "
		            "[limits], "
		            "[record], [agent]",
		            name);
	return FAIL(error, EINVAL, "unknown key '%s' in [%s], which takes: %s", name, section, choices.data);
}

/* One `exec` rule refuses all other programs, one `request` all others to its host, and a bound variable
 * is usable only at its hosts. */
static bool grants_and_restricts(enum key key)
{
	return key == KEY_EXEC || key == KEY_REQUEST || key == KEY_BROKER_ENV;
}

bool key_can_restrict(enum key key)
{
	return key_table[key].restricts || key == KEY_REQUIRE || key == KEY_SECRET || key == KEY_BROKER ||
	       grants_and_restricts(key);
}

bool key_can_grant(enum key key)
{
	return !key_can_restrict(key) || grants_and_restricts(key);
}

bool rule_names_path(const struct rule *rule)
{
	enum value_type type = key_table[rule->key].type;

	return type == VALUE_PATH || (type == VALUE_SOCKET && rule->value[0] != '@');
}

static bool parse_word(const char *value, const char *const *words, size_t count, uint64_t *index)
{
	for (*index = 0; *index < count; (*index)++)
		if (strcasecmp(value, words[*index]) == 0)
			return true;
	return false;
}

static bool parse_switch(const char *value, uint64_t *on)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	bool known = parse_word(value, words, COUNT_OF(words), on);

	*on %= 2;
	return known;
}

static bool parse_provider_switch(const char *value, uint64_t *extent)
{
	if (same_word(value, "base-url")) {
		*extent = PROVIDER_BASE_URL;
		return true;
	}
	bool known = parse_switch(value, extent);
	*extent = *extent ? PROVIDER_ALL : PROVIDER_NONE;
	return known;
}

static size_t variable_name_length(const char *text, bool may_be_pattern)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_' ||
	       (may_be_pattern && text[length] == '*'))
		length++;
	return length;
}

/* Returns what the value should have been, or NULL if it is fine. */
static const char *check_value(enum value_type type, const char *value, uint64_t *number)
{
	size_t length;

	switch (type) {
	case VALUE_SOCKET:
	case VALUE_PATH:
		if (strlen(value) >= PATH_MAX)
			return "a path of under 4096 bytes";
		if (value[0] == '/' || (type == VALUE_SOCKET && value[0] == '@'))
			return NULL;
		return "a path that starts with /, ~/ or a variable such as $WORKSPACE";
	case VALUE_PORT:
		if (text_equals(value, "*") || (parse_number(value, UINT16_MAX, number) && *number > 0))
			return NULL;
		return "a port from 1 to 65535, or *";
	case VALUE_SWITCH:
		return parse_switch(value, number) ? NULL : "yes or no";
	case VALUE_PROVIDER_SWITCH:
		return parse_provider_switch(value, number) ? NULL : "yes, no or base-url";
	case VALUE_VARIABLE:
		return value[variable_name_length(value, true)] == '\0' ? NULL : "the name of one variable";
	case VALUE_ASSIGNMENT:
		length = variable_name_length(value, false);
		return length > 0 && value[length] == '=' ? NULL : "NAME=VALUE";
	case VALUE_LABEL:
		return value[0] != '=' && strchr(value, '=') ? NULL : "KEY=VALUE";
	case VALUE_SIZE:
		return parse_size(value, number) && *number >= 1 << 20 ? NULL
		                                                       : "a size of 1M or more, such as 4G";
	case VALUE_CPUS:
		if (parse_thousandths(value, number) && *number >= 10 && *number / 1000 <= CPUS_MAX)
			return NULL;
		return "a number of CPUs from 0.01 to 4096";
	case VALUE_COUNT:
		return parse_number(value, PIDS_MAX, number) && *number > 0 ? NULL
		                                                            : "a number from 1 to 4194304";
	case VALUE_TOKENS:
		return parse_count(value, number) && *number > 0 ? NULL
		                                                 : "a number such as 500000, 500k or 2M";
	case VALUE_DURATION:
		return parse_duration(value, number) && *number > 0 ? NULL
		                                                    : "a duration such as 90s, 30m or 1h30m";
	case VALUE_ALERT:
		return same_word(value, "alert") ? NULL : "the word alert";
	case VALUE_LAYER:
		if (parse_word(value, layer_names, LAYER_COUNT, number))
			return NULL;
		return "one of landlock, seccomp, gate, cgroup and mounts";
	default:
		return NULL;
	}
}

int rule_parse_value(struct rule *rule, const char *value, struct error *error)
{
	enum value_type type = key_table[rule->key].type;

	if (value[0] == '\0')
		return FAIL(error, EINVAL, "the value is empty");
	if (type == VALUE_REQUEST)
		return request_rule_parse(rule, value, error);
	if (type == VALUE_REPOSITORY)
		return git_rule_parse(rule, value, error);
	if (type == VALUE_BINDING)
		return binding_rule_parse(rule, value, error);
	if (type == VALUE_HOST_NAME)
		return broker_host_rule_parse(rule, value, error);
	if (type == VALUE_HOST || type == VALUE_URL) {
		rule->host = must_calloc(1, sizeof(*rule->host));
		int r = (type == VALUE_URL ? host_pattern_parse_url : host_pattern_parse)(value, rule->host,
		                                                                          error);
		if (r >= 0)
			rule->value = host_pattern_format(rule->host);
		return r;
	}
	const char *expected = check_value(type, value, &rule->number);
	if (expected)
		return FAIL(error, EINVAL, "'%.200s' is not %s", value, expected);
	rule->value = must_strdup(value);
	return 0;
}
