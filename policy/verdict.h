/* The one evaluator. Enforcement, `why`, `show`, `learn` and hints all ask here. */
#pragma once

#include "policy/policy.h"

struct verdict {
	bool allowed;
	/* The rule that decided, or NULL if none did: then `reason` says why. */
	const struct rule *rule;
	const char *reason;
};

/* For the `rule` field of an event: "host = *.example.org (team.ini:3)", or the reason. A new string. */
char *verdict_describe(const struct verdict *verdict);
/* Writes that as `rule`, and the deciding rule's key as `rule_key`, which is left out if no rule decided. */
void verdict_put_json(const struct verdict *verdict, struct json_writer *json);
/* False if a restriction refused: no flag can lift that, and --audit does not either. */
bool verdict_is_grantable(const struct verdict *verdict);

/* A `mkdir` rule covers only the folders whose names end so. */
#define LOCK_ENDING ".lock"

enum access {
	ACCESS_READ,
	ACCESS_WRITE,
	ACCESS_EXEC,
	ACCESS_MKDIR
};

#define ACCESS_BIT(access) (1U << (access))

/* What a rule of each key grants under this policy, as ACCESS_BITs; 0 for a key that grants no path. */
struct grants {
	unsigned by_key[KEY_COUNT];
};
struct grants policy_grants(const struct policy *policy);
/* The first rule that grants `access` to `path`, whatever restrictions say. */
const struct rule *policy_find_grant(const struct policy *policy, enum access access, const char *path);
/* The first rule with this key whose tree holds `path`. */
const struct rule *policy_find_covering(const struct policy *policy, enum key key, const char *path);

/* `path` is absolute and free of symlinks. */
struct verdict policy_judge_path(const struct policy *policy, enum access access, const char *path);
/* chmod, chown and xattr changes: allowed in writable trees, but not on a shared device. */
struct verdict policy_judge_mode_change(const struct policy *policy, const char *path);

/* What a connection reaches for. At least one of `name` and `address` is set. */
struct peer {
	/* Normalized: the name that resolved to the address, or that an SNI, Host or CONNECT gave. */
	const char *name;
	const struct address *address;
	uint16_t port;
	/* The address belongs to one of this machine's interfaces. */
	bool is_own_address;
};

/* May this name be looked up? True if it may be reached on some port. */
struct verdict policy_judge_lookup(const struct policy *policy, const char *name);
/* When allowed, rule->host->kind tells whether by name or by address, and rule->key whether as a proxy. */
struct verdict policy_judge_peer(const struct policy *policy, const struct peer *peer);
/* For a typical host of the pattern, on the first of its ports that is allowed. */
struct verdict policy_judge_pattern(const struct policy *policy, const struct host_pattern *host);
bool policy_allows_some_host(const struct policy *policy);
/* Without the gate: a TCP port, on any host. */
struct verdict policy_judge_port(const struct policy *policy, uint16_t port);
/* May a listener on this port be reached from other machines? */
struct verdict policy_judge_listen(const struct policy *policy, uint16_t port);
/* A unix socket outside the jail: a path free of symlinks, or "@name" for an abstract one. */
struct verdict policy_judge_socket(const struct policy *policy, const char *path);

/* Relative to the home, up to a NULL. Only a last name may be a pattern. */
extern const char *const credential_places[];
/* Whether a file of this name holds keys or tokens wherever it lies. */
bool name_is_credential(const char *name);
/* Whether the path is, or lies in, a well-known place for keys and tokens. `home` may be NULL. */
bool path_is_credential(const char *path, const char *home);
/* Whether such a place lies beneath the folder, as ~/.config/gh does beneath ~/.config. */
bool path_holds_credential_place(const char *folder, const char *home);
