/* The broker's part of a plan: which credentials stay outside, and which hosts it stands before. */
#pragma once

#include "common/broker_protocol.h"
#include "policy/policy.h"
#include "policy/tools/logins.h"

struct plan;

struct broker_plan {
	/* As BROKER_FD_BINDINGS has them. They hold the real values. */
	struct buffer bindings;
	/* It lasts as long as the run. NULL if no rule is the broker's. */
	char *folder;
	/* Both lie in that. NULL if no broker is needed, and if there is no login to keep. */
	char *trust_folder, *login_folder;
	/* What login_folder stands in for, whose entries are granted one by one. */
	char *real_login_folder;
};

/* Steps of plan_make(): once the jail's environment is made, and once the user's tool settings are read. */
int plan_broker(struct plan *plan, const char *run_id, struct error *error);
int plan_finish_broker(struct plan *plan, struct error *error);
void broker_plan_free(struct broker_plan *broker);

bool plan_brokers_registry(const struct plan *plan, const struct registry_credential *login);

/* For those steps. plan_bind() has the gate hand over that host, and tells the broker of the credential. */
int plan_bind(struct plan *plan, const struct rule *cause, const struct broker_binding *binding,
              struct error *error);
int plan_broker_login(struct plan *plan, const struct rule *cause, struct error *error);
