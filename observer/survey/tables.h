/* Turns a policy into the kernel's tables.
 *
 * No rule is interpreted here. The rules only tell where a verdict can change: at which prefixes, names,
 * ports and paths. The evaluator is then asked about one member of each class that they leave. */
#pragma once

#include "observer/shared/rule_tables.h"
#include "policy/verdict.h"

void tables_add_row(struct buffer *rows, enum rule_table table, const void *key, const void *value);

/* What else decides how the workload's traffic is judged. */
struct network_facts {
	/* Addresses and CIDRs. */
	struct strings resolvers;
	struct strings own_addresses;
	/* The domains that its resolver library tries after a name. */
	struct strings search_domains;
	/* Pairs: an address, then a name. */
	struct strings hosts;
};

void network_facts_free(struct network_facts *facts);

int tables_compile_network(const struct policy *policy, const struct network_facts *facts,
                           struct buffer *rows, struct error *error);
/* The policy's paths have been resolved. */
int tables_compile_paths(const struct policy *policy, struct buffer *rows, struct error *error);
/* Sorts the list, and leaves each string once. */
void strings_make_set(struct strings *list);
