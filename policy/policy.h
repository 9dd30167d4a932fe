/* A policy is a flat list of rules, each remembering where it came from. Order never matters to a
 * verdict. policy/keys.c says how each key is spelled, and agentjail-profile(5) what it means. */
#pragma once

#include "common/json.h"
#include "common/memory.h"
#include "policy/host.h"

enum key {
	KEY_EXTENDS,
	KEY_ALONE,
	KEY_REQUIRE,
	KEY_READ,
	KEY_WRITE,
	KEY_STATE,
	KEY_STATE_JSON,
	KEY_DEVICE,
	KEY_MKDIR,
	KEY_EXEC,
	KEY_HIDE,
	KEY_PROTECT,
	KEY_WATCH,
	KEY_READONLY,
	/* A folder that the mounts layer replaces with an empty one. Only agentjail adds this. */
	KEY_PRIVATE,
	KEY_HOST,
	KEY_DENY_HOST,
	KEY_PORT,
	KEY_LISTEN,
	KEY_SOCKET,
	KEY_PROXY,
	KEY_PROVIDER,
	KEY_PROVIDER_URL,
	KEY_ALLOW_PROVIDER,
	KEY_URL,
	KEY_UDP,
	KEY_OFFLINE,
	KEY_PTRACE,
	KEY_IPC,
	KEY_PASS,
	KEY_SET,
	KEY_SECRET,
	KEY_MEMORY,
	KEY_CPUS,
	KEY_PIDS,
	KEY_TIMEOUT,
	KEY_METADATA_ONLY,
	KEY_COUNT,
};

/* The number of `port = *` and `listen = *`. */
#define PORT_ANY 0

/* The number of `allow-provider`. */
enum {
	PROVIDER_NONE,
	PROVIDER_BASE_URL,
	PROVIDER_ALL
};

struct rule {
	enum key key;
	/* With variables expanded. A path is free of symlinks once the policy has been resolved. */
	char *value;
	/* "coding:12", "/home/me/team.ini:3", "--read", or why agentjail added the rule. */
	char *origin;
	/* Written with "?": dropped if its path or variable is missing. */
	bool optional;
	/* The path is a glob(3) pattern, until the policy is resolved. */
	bool is_pattern;
	/* From a built-in profile or from agentjail itself, not from the user. */
	bool built_in;
	/* A port, a limit, or 1 for a switch that is on. */
	uint64_t number;
	/* For keys that name a host. */
	struct host_pattern *host;
};

struct policy {
	/* Each rule is allocated on its own, so a verdict's pointer outlives additions. */
	struct rule **rules;
	size_t count;
	/* For each key, a stretch of `rules` that holds all with that key. It only shortens searches. */
	struct stretch {
		size_t start, end;
	} stretches[KEY_COUNT];
	/* The same for the rules that name a host, which every connect searches. */
	struct stretch hosts;
	/* The profiles that were read, by name or path. */
	struct strings profiles;
};

/* Parses `value`, which is already expanded, and adds the rule. `added` may be NULL. */
int policy_add(struct policy *policy, enum key key, const char *value, const char *origin,
               struct rule **added, struct error *error);
/* For a path that agentjail itself supplies. */
struct rule *policy_add_path(struct policy *policy, enum key key, const char *path, const char *origin);
/* For a policy that borrows its rules from another, and frees only its list of them. */
struct rule *policy_append(struct policy *policy, struct rule *rule);
void policy_change_key(struct policy *policy, struct rule *rule, enum key key);
void policy_remove(struct policy *policy, size_t index);
void policy_free(struct policy *policy);

/* The next rule with this key from *index on, or NULL. */
const struct rule *policy_next(const struct policy *policy, enum key key, size_t *index);
#define FOR_EACH_RULE(variable, policy, key)                                                                 \
	for (size_t variable##_index = 0; ((variable) = policy_next(policy, key, &variable##_index));)

/* The first rule with this key; for a switch, the first that turns it on. NULL if there is none. */
const struct rule *policy_find(const struct policy *policy, enum key key);
/* The lowest value given for a limit, or NULL. */
const struct rule *policy_limit(const struct policy *policy, enum key key);

/* {"profiles": [...], "rules": [{"section", "key", "value", "origin"}, ...]} */
void policy_put_json(const struct policy *policy, struct json_writer *json, const char *key);
