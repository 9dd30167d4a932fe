/* How each key is spelled in a profile and on the command line, and what it takes. */
#pragma once

#include "policy/policy.h"

enum value_type {
	VALUE_PROFILE,
	VALUE_PATH,
	/* A path, or "@name". */
	VALUE_SOCKET,
	VALUE_HOST,
	VALUE_URL,
	VALUE_REQUEST,
	VALUE_REPOSITORY,
	/* NAME=HOST[,HOST] */
	VALUE_BINDING,
	VALUE_HOST_NAME,
	VALUE_PORT,
	VALUE_SWITCH,
	VALUE_PROVIDER_SWITCH,
	VALUE_VARIABLE,
	VALUE_ASSIGNMENT,
	VALUE_LABEL,
	VALUE_TEXT,
	VALUE_SIZE,
	VALUE_CPUS,
	VALUE_COUNT,
	VALUE_TOKENS,
	VALUE_DURATION,
	VALUE_LAYER,
	/* The word "alert". */
	VALUE_ALERT,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of the table's columns. */
struct key_info {
	const char *section;
	const char *name;
	enum value_type type;
	/* The long option that adds such a rule, or NULL. */
	const char *flag;
	/* It takes access away, and wins over every grant. */
	bool restricts;
};

extern const struct key_info key_table[KEY_COUNT];

enum layer {
	LAYER_LANDLOCK,
	LAYER_SECCOMP,
	LAYER_GATE,
	LAYER_CGROUP,
	LAYER_MOUNTS,
	LAYER_COUNT
};
extern const char *const layer_names[LAYER_COUNT];

/* Letter case, and '_' for '-', make no difference. The error suggests what may have been meant. */
int key_find(const char *section, const char *name, enum key *key, struct error *error);
/* Whether a rule with the key can take something from a jail, or give it something. A few do both. */
bool key_can_restrict(enum key key);
bool key_can_grant(enum key key);
/* Whether the rule's value is a path in the file system. */
bool rule_names_path(const struct rule *rule);
/* Checks the value, and fills in the rule's `value`, `number` and `host`. */
int rule_parse_value(struct rule *rule, const char *value, struct error *error);
