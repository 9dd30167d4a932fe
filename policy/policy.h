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
	KEY_IGNORE_PROJECT,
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
	KEY_INERT,
	KEY_READONLY,
	KEY_FRESH_HOME,
	KEY_KEEP_HARD_LINKS,
	/* Only agentjail adds these three. A folder that the mounts layer replaces with one of the jail's
	 * own: */
	KEY_PRIVATE,
	/* A path in such a folder that is refused all the same, unless it is granted. */
	KEY_CLOSED,
	/* A file in whose place the jail finds a read-only one of agentjail's making. */
	KEY_COPY,
	KEY_HOST,
	KEY_DENY_HOST,
	KEY_ONLY_HOST,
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
	KEY_REQUEST,
	KEY_GIT,
	KEY_BROKER,
	KEY_BROKER_ENV,
	KEY_BROKER_HOST,
	KEY_PTRACE,
	KEY_IPC,
	KEY_PASS,
	KEY_SET,
	KEY_SECRET,
	KEY_MEMORY,
	KEY_CPUS,
	KEY_PIDS,
	KEY_TIMEOUT,
	KEY_MAX_TOKENS,
	KEY_OBSERVE,
	KEY_LABEL,
	KEY_NOTIFY,
	KEY_METADATA_ONLY,
	KEY_CHECKPOINT,
	KEY_SECRET_FILE,
	KEY_FIXTURE,
	KEY_STOP_ON,
	KEY_PACKAGE,
	KEY_NOTICE,
	KEY_SUBCOMMAND,
	KEY_SANDBOX_FLAG,
	KEY_PROVIDER_FLAGS,
	KEY_MODEL_PROVIDER,
	KEY_MCP,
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

enum origin_kind {
	/* agentjail added it: to keep its own files closed, say, or to let the command start. */
	ORIGIN_AGENTJAIL,
	ORIGIN_BUILT_IN_PROFILE,
	ORIGIN_PROFILE_FILE,
	ORIGIN_FLAG,
	/* `agentjail allow`, while the run was live. */
	ORIGIN_ALLOW,
};

struct rule {
	enum key key;
	/* With variables expanded. A path is free of symlinks once the policy has been resolved. */
	char *value;
	enum origin_kind origin_kind;
	/* For people: "coding:12", "/home/me/team.ini:3", "--read", or why agentjail added the rule. */
	char *origin;
	/* The item of the policy's `profiles` that has the rule, or NULL. */
	const char *profile;
	/* Written with "?": dropped if its path or variable is missing. */
	bool optional;
	/* The path is a glob(3) pattern, until the policy is resolved. */
	bool is_pattern;
	/* A folder of state or of agentjail's own that was not there yet when the policy was resolved. */
	bool is_missing;
	/* Why the value looks mistyped, or NULL. That is an error unless it names a file as it stands. */
	const char *doubt;
	/* Only among a policy's `skipped`: why the rule does nothing. */
	const char *skip_reason;
	/* A port, a limit, or 1 for a switch that is on. */
	uint64_t number;
	/* For keys that name a host. */
	struct host_pattern *host;
};

/* From a built-in profile or from agentjail itself, not from the user. */
static inline bool rule_is_built_in(const struct rule *rule)
{
	return rule->origin_kind == ORIGIN_AGENTJAIL || rule->origin_kind == ORIGIN_BUILT_IN_PROFILE;
}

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
	/* Rules that were written but do nothing here, for `show` to list. No verdict looks at them. */
	struct rule **skipped;
	size_t skipped_count;
};

/* Parses `value`, which is already expanded, and adds the rule. `added` may be NULL. */
int policy_add(struct policy *policy, enum key key, const char *value, enum origin_kind kind,
               const char *origin, struct rule **added, struct error *error);
/* For a path that agentjail itself supplies. */
struct rule *policy_add_path(struct policy *policy, enum key key, const char *path, const char *origin);
/* For a path that stands for `model`, as a match does for its pattern. The new rule is optional. */
struct rule *policy_add_path_for(struct policy *policy, enum key key, const char *path,
                                 const struct rule *model);
/* For a policy that borrows its rules from another, and frees only its list of them. */
struct rule *policy_append(struct policy *policy, struct rule *rule);
void policy_change_key(struct policy *policy, struct rule *rule, enum key key);
void policy_remove(struct policy *policy, size_t index);
/* Moves the rule to `skipped`. `reason` must outlive the policy. */
void policy_skip(struct policy *policy, size_t index, const char *reason);
void policy_free(struct policy *policy);

/* The next rule with this key from *index on, or NULL. */
const struct rule *policy_next(const struct policy *policy, enum key key, size_t *index);
#define FOR_EACH_RULE(variable, policy, key)                                                                 \
	for (size_t variable##_index = 0; ((variable) = policy_next(policy, key, &variable##_index));)

/* The first rule with this key; for a switch, the first that turns it on. NULL if there is none. */
const struct rule *policy_find(const struct policy *policy, enum key key);
/* The lowest value given for a limit, or NULL. */
const struct rule *policy_limit(const struct policy *policy, enum key key);

/* [{"section", "key", "value", "origin"}, ...], and a "reason" for each that was skipped. */
void policy_put_rules(const struct policy *policy, struct rule *const *rules, size_t count,
                      struct json_writer *json, const char *key);
/* {"profiles": [...], "rules": [...]} */
void policy_put_json(const struct policy *policy, struct json_writer *json, const char *key);
