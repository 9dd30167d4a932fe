/* Refuses network rules that this run could not enforce, and notes those that do nothing. */
#include "common/landlock_abi.h"
#include "common/memory.h"
#include "common/text.h"
#include "plan/plan.h"

static bool needs_gate(const struct plan *plan, const struct rule *rule)
{
	if (rule->key == KEY_REQUIRE)
		return rule->number == LAYER_GATE;
	if (rule->key == KEY_SOCKET)
		return !rule_names_path(rule) || plan->landlock_abi < LANDLOCK_ABI_UNIX;
	/* --no-gate is the user's word to do without the built-in lists of hosts, and locks. */
	return (rule->host || rule->key == KEY_MKDIR) && !rule_is_built_in(rule);
}

static int check_without_gate(struct plan *plan, struct error *error)
{
	const struct policy *policy = &plan->policy;
	bool is_offline = policy_find(policy, KEY_OFFLINE);

	if (plan->options->audit || plan->options->trace)
		return FAIL(error, EINVAL, "--%s needs the gate; leave out --no-gate",
		            plan->options->audit ? "audit" : "trace");
	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];

		if (needs_gate(plan, rule) && !(is_offline && rule->host))
			return FAIL(error, ENOTSUP,
			            "%s: '%s = %s' is unsupported without the gate; leave out --no-gate",
			            rule->origin, key_table[rule->key].name, rule->value);
	}
	if (plan->will_run && !is_offline && plan->landlock_abi < LANDLOCK_ABI_TCP &&
	    !policy_judge_port(policy, PORT_ANY).allowed)
		return FAIL(
		        error, ENOTSUP,
		        "this kernel's Landlock (ABI %d) has no port rules; use the gate, or -p offline, or "
		        "--allow-port '*' to leave TCP open",
		        plan->landlock_abi);
	notes_add(&plan->notes, NOTE_INFO, "%s",
	          is_offline ? "no gate: file modes are not limited"
	                     : "no gate: TCP is limited by port alone; hosts, UDP and file modes are not");
	if (policy_find(policy, KEY_MKDIR))
		notes_add(&plan->notes, NOTE_INFO,
		          "no gate: the agent cannot make its lock folders in your home, so it may fail to "
		          "renew its login");
	return 0;
}

static void note_idle_hosts(struct plan *plan)
{
	const struct rule *offline = policy_find(&plan->policy, KEY_OFFLINE), *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_HOST) {
		if (rule->origin_kind != ORIGIN_FLAG)
			continue;
		if (offline)
			notes_add(&plan->notes, NOTE_INFO, "%s: %s stays refused (%s)", rule->origin,
			          rule->value, offline->origin);
		else if (!rule->host->port && !policy_find(&plan->policy, KEY_PORT))
			notes_add(&plan->notes, NOTE_INFO,
			          "%s: no profile opens a port for %s; name one, as in :443", rule->origin,
			          rule->value);
	}
}

int plan_check_network(struct plan *plan, struct error *error)
{
	const struct policy *policy = &plan->policy;

	if (plan->will_run && !plan->layers[LAYER_LANDLOCK])
		return FAIL(error, ENOTSUP,
		            "this kernel has no Landlock, so nothing can be confined; see agentjail doctor");
	if (!plan->layers[LAYER_GATE])
		return check_without_gate(plan, error);
	note_idle_hosts(plan);
	if (policy_find(policy, KEY_UDP) && !policy_find(policy, KEY_OFFLINE))
		notes_add(&plan->notes, NOTE_INFO,
		          "udp = yes: datagrams can reach and come from any host, unchecked");
	if (policy_find(policy, KEY_ALLOW_PROVIDER) && !policy_allows_some_host(policy) &&
	    !policy_find(policy, KEY_OFFLINE))
		notes_add(&plan->notes, NOTE_INFO,
		          "no host is allowed; set the agent's base-URL variable, or pass --allow-host");
	return 0;
}
