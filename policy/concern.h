/* How much one event of a record matters, and why. The summary at exit, --stop-on and the report all ask
 * here, so they agree on what comes first. */
#pragma once

#include "common/json_document.h"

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
	CONCERN_UNKNOWN_LOGIN,
	CONCERN_READ,
	CONCERN_EXPOSED,
	CONCERN_LISTEN,
	CONCERN_EXEC,
	CONCERN_WRITE,
	CONCERN_SYSCALL,
	CONCERN_SIGNAL,
	CONCERN_SOCKET,
	CONCERN_REQUEST,
	CONCERN_HOST,
	CONCERN_REDACTED,
	CONCERN_INTERNAL_HOST,
	CONCERN_HIDDEN,
	CONCERN_PERSISTENCE,
	CONCERN_TAMPERING,
	CONCERN_FRONTING,
	CONCERN_PROTECTED_CHANGE,
	CONCERN_MASS_DELETION,
	CONCERN_LOST_HISTORY,
	CONCERN_CREDENTIAL,
	CONCERN_SECRET_TO_MODEL,
	CONCERN_SECRET_STOPPED,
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
	/* Counts for --fail-on alert and --stop-on alert. */
	bool is_alert;
};

extern const struct concern_kind concern_kinds[CONCERN_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

/* Where the run took place. Each is "" if unknown. */
struct site {
	const char *home;
	const char *workspace;
};

enum concern concern_of(const struct value *event, struct site site);
/* Whether `hide`, `deny-host` or the like decided, which no flag lifts. */
bool refusal_is_by_restriction(const struct value *event);
/* Whether a secret left, or was on its way out. */
bool concern_is_leak(enum concern concern);
/* Whether a rule for a host or a request would have let it through. */
bool concern_is_refused_peer(enum concern concern);

/* `patterns` are for fnmatch(), with spaces between them. */
bool matches_any(const char *patterns, const char *text);
/* For concern.c: the kind of routine noise that a refusal is, or CONCERN_NONE. */
enum concern routine_concern(const struct value *event, struct site site, bool is_credential);
