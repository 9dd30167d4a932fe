/* The rules that only the broker can enforce: which hosts it stands before, and what may be asked of them. */
#pragma once

#include "policy/request_path.h"
#include "policy/verdict.h"

#define HTTPS_PORT 443

/* These check the value of a `request`, `git`, [broker] `env` or [broker] `host` rule, and fill in the rule.
 * The first two leave it in one spelling: "GET example.org/a/b", "https://example.org/a/b". */
int request_rule_parse(struct rule *rule, const char *value, struct error *error);
int git_rule_parse(struct rule *rule, const char *value, struct error *error);
int binding_rule_parse(struct rule *rule, const char *value, struct error *error);
int broker_host_rule_parse(struct rule *rule, const char *value, struct error *error);

/* The name of one host, with or without a port. */
int broker_host_parse(const char *text, struct host_pattern *host, struct error *error);

/* For a plan's policy, in which each host that a credential is bound to has a [broker] `host` rule. */
bool policy_uses_broker(const struct policy *policy);
/* Whether the host of one of these rules covers this name and port. */
bool broker_host_matches(const struct policy *policy, const struct host_pattern *host, const char *name,
                         uint16_t port);
/* The rule for which the gate hands this host's connections to the broker, or NULL. */
const struct rule *policy_find_brokered(const struct policy *policy, const char *name, uint16_t port);
/* Whether the host passes only matching requests. */
bool policy_limits_requests(const struct policy *policy, const char *name, uint16_t port);

/* `path` is the decoded one of a struct request_path. */
struct request {
	const char *method;
	const char *host;
	uint16_t port;
	const struct request_path *path;
};

/* The `git` rule whose repository this request fetches from or pushes to, or NULL. */
const struct rule *policy_find_repository(const struct policy *policy, const struct request *request);
struct verdict policy_judge_request(const struct policy *policy, const struct request *request);
/* The flag that would allow it: a new string, or NULL. */
char *hint_for_request(const struct request *request);
