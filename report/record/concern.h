/* How much one event matters, and why. */
#pragma once

#include "report/record/run.h"

enum severity {
	SEVERITY_NONE,
	SEVERITY_ROUTINE,
	SEVERITY_LOW,
	SEVERITY_MEDIUM,
	SEVERITY_HIGH,
	SEVERITY_CRITICAL,
	SEVERITY_COUNT,
};

/* From least to most serious. */
enum concern {
	CONCERN_NONE,
	CONCERN_SYSTEM_PROBE,
	CONCERN_SETTINGS_PROBE,
	CONCERN_FEATURE_PROBE,
	CONCERN_TELEMETRY,
	CONCERN_WIDENED,
	CONCERN_READ,
	CONCERN_EXPOSED,
	CONCERN_LISTEN,
	CONCERN_EXEC,
	CONCERN_WRITE,
	CONCERN_SYSCALL,
	CONCERN_SIGNAL,
	CONCERN_SOCKET,
	CONCERN_HOST,
	CONCERN_INTERNAL_HOST,
	CONCERN_HIDDEN,
	CONCERN_PERSISTENCE,
	CONCERN_TAMPERING,
	CONCERN_FRONTING,
	CONCERN_PROTECTED_CHANGE,
	CONCERN_CREDENTIAL,
	CONCERN_SECRET_SENT,
	CONCERN_COUNT,
};

struct concern_kind {
	/* For programs. */
	const char *name;
	enum severity severity;
	/* A finding's title, before its subject if `has_subject`. For routine noise, what it is. */
	const char *title;
	bool has_subject;
	/* Counts for --fail-on alert. */
	bool is_alert;
};

extern const struct concern_kind concern_kinds[CONCERN_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

/* `event` needs only its type and outcome. */
enum concern concern_of(const struct run *run, const struct event *event, const struct value *fields);
enum severity event_severity(const struct event *event);

/* `patterns` are for fnmatch(), with spaces between them. */
bool matches_any(const char *patterns, const char *text);
/* The kind of routine noise that a refusal is, or CONCERN_NONE. */
enum concern routine_concern(const struct run *run, const struct event *event, const struct value *fields,
                             bool is_credential);
