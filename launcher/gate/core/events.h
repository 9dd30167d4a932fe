/* Turns a decision into an event. */
#pragma once

#include "launcher/gate/core/caller.h"

struct decision {
	const char *type;
	/* NULL means "gate". */
	const char *source;
	struct identity *who;
	/* 0 means now. */
	int64_t time_us;
	/* The socket's cookie, or 0. */
	uint64_t conn;
	/* With neither a rule nor a reason, there was nothing to decide and the event has no verdict. */
	struct verdict verdict;
	/* Refused by the rules, and let through by --audit. */
	bool audited;
	/* The errno of an allowed call that failed. */
	int error;
	/* What was tried, for `learn`. A refusal with no `action` is one that programs take in their stride.
	 */
	const char *action;
	const char *target;
	const char *hint;
	bool is_credential;
};

/* For the fields that belong to the event's type. */
struct json_writer events_fields(const struct gate *gate);
/* Frees `fields`. It never blocks and never fails. */
void events_write(struct gate *gate, const struct decision *decision, struct json_writer *fields);
/* Refuses a call whose arguments could not be had, with an event if the caller is closed to the gate. */
__attribute__((nonnull)) int events_refuse_unread(struct call *call, const char *type, int error);
/* Whether --audit lets through what this verdict refuses. */
bool audit_lifts(const struct gate *gate, const struct verdict *verdict);
bool events_tick(struct gate *gate);
void events_close(struct gate *gate);
