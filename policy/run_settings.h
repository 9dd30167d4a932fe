/* What the launcher tells an observer's worker, or the broker, about its run. common/observer_protocol.h has
 * the format. */
#pragma once

#include "common/redact.h"
#include "policy/policy.h"

struct run_settings {
	char *home;
	struct strings environment;
	struct redactor redactor;
	struct policy policy;
	struct strings provider_hosts;
	/* Pairs: a name, then a value. */
	struct strings facts;
};

int run_settings_parse(struct run_settings *settings, const char *bytes, size_t length, struct error *error);
void run_settings_free(struct run_settings *settings);
