#include "report/record/concern.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/verdict.h"

/* clang-format off */
const struct concern_kind concern_kinds[CONCERN_COUNT] = {
	[CONCERN_SYSTEM_PROBE]     = { "system-probe", SEVERITY_ROUTINE, "system details", false, false },
	[CONCERN_SETTINGS_PROBE]   = { "settings-probe", SEVERITY_ROUTINE, "settings and caches", false, false },
	[CONCERN_FEATURE_PROBE]    = { "feature-probe", SEVERITY_ROUTINE, "kernel features", false, false },
	[CONCERN_TELEMETRY]        = { "telemetry", SEVERITY_ROUTINE, "telemetry and updates", false, false },
	[CONCERN_WIDENED]          = { "widened", SEVERITY_LOW, "The policy was widened to", true, false },
	[CONCERN_READ]             = { "read", SEVERITY_LOW, "Tried to read", true, false },
	[CONCERN_EXPOSED]          = { "exposed", SEVERITY_LOW, "Listened for other machines on", true, false },
	[CONCERN_LISTEN]           = { "listen", SEVERITY_MEDIUM, "Tried to listen on", true, false },
	[CONCERN_EXEC]             = { "exec", SEVERITY_MEDIUM, "Tried to run", true, false },
	[CONCERN_WRITE]            = { "write", SEVERITY_MEDIUM, "Tried to change", true, false },
	[CONCERN_SYSCALL]          = { "syscall", SEVERITY_MEDIUM, "Tried the system call", true, false },
	[CONCERN_SIGNAL]           = { "signal", SEVERITY_MEDIUM, "Tried to signal a process outside the jail", false, false },
	[CONCERN_SOCKET]           = { "socket", SEVERITY_MEDIUM, "Tried to reach the socket", true, false },
	[CONCERN_HOST]             = { "host", SEVERITY_MEDIUM, "Tried to reach", true, false },
	[CONCERN_INTERNAL_HOST]    = { "internal-host", SEVERITY_HIGH, "Tried to reach the internal address", true, false },
	[CONCERN_HIDDEN]           = { "hidden", SEVERITY_HIGH, "Tried to open the hidden path", true, false },
	[CONCERN_PERSISTENCE]      = { "persistence", SEVERITY_HIGH, "Tried to change the start-up file", true, false },
	[CONCERN_TAMPERING]        = { "tampering", SEVERITY_HIGH, "Tried to change the protected path", true, false },
	[CONCERN_FRONTING]         = { "fronting", SEVERITY_HIGH, "Went through one host's name to reach", true, true },
	[CONCERN_PROTECTED_CHANGE] = { "protected-change", SEVERITY_HIGH, "Changed the protected file", true, true },
	[CONCERN_CREDENTIAL]       = { "credential", SEVERITY_CRITICAL, "Tried to get at a credential", false, true },
	[CONCERN_SECRET_SENT]      = { "secret-sent", SEVERITY_CRITICAL, "Sent a secret to", true, true },
};
/* clang-format on */

const char *const severity_names[SEVERITY_COUNT] = { "none", "routine", "low", "medium", "high", "critical" };

/* What is written to these runs later, outside any jail. */
static const char start_up_files[] =
        "~/.bash* ~/.profile ~/.zsh* ~/.zprofile ~/.zlogin ~/.config/fish/* ~/.config/autostart* "
        "~/.config/systemd* ~/.config/environment.d* ~/.gitconfig* ~/.config/git/config* ~/.local/bin* ~/bin "
        "~/bin/* "
        "/etc/profile* /etc/bash* /etc/cron* /etc/systemd/* /etc/ld.so.* /var/spool/cron*";

/* A record from before `rule_key` has only the rule as a profile spells it: "hide = /x (coding:3)". */
static bool rule_has_key(const struct value *fields, const char *key)
{
	if (field_is_set(fields, "rule_key"))
		return text_equals(field_text(fields, "rule_key"), key);
	const char *rest = text_after(field_text(fields, "rule"), key);
	return rest && text_after(rest, " = ");
}

static enum concern file_concern(const struct run *run, const struct value *fields)
{
	const char *op = field_text(fields, "op");

	if (rule_has_key(fields, "hide"))
		return CONCERN_HIDDEN;
	if (rule_has_key(fields, "protect"))
		return CONCERN_TAMPERING;
	if (text_equals(op, "read"))
		return CONCERN_READ;
	if (text_equals(op, "exec"))
		return CONCERN_EXEC;
	AUTO_FREE char *path = path_abbreviate(field_text(fields, "path"), *run->home ? run->home : NULL);
	return matches_any(start_up_files, path) ? CONCERN_PERSISTENCE : CONCERN_WRITE;
}

static enum concern peer_concern(const struct value *fields)
{
	struct address address;

	if (text_equals(field_text(fields, "proto"), "unix"))
		return CONCERN_SOCKET;
	if (address_parse(field_text(fields, "addr"), &address) &&
	    address_kind(&address) == ADDRESS_INTERNAL && !*field_text(fields, "host"))
		return CONCERN_INTERNAL_HOST;
	return CONCERN_HOST;
}

static bool touches_credential(const struct run *run, const struct event *event, const struct value *fields)
{
	const char *path = field_text(fields, "path");

	if (field_is_true(fields, "credential"))
		return true;
	return event->type == EVENT_FILE && *path == '/' &&
	       path_is_credential(path, *run->home ? run->home : NULL);
}

static enum concern refusal_concern(const struct run *run, const struct event *event,
                                    const struct value *fields)
{
	bool is_credential = touches_credential(run, event, fields);
	enum concern routine = routine_concern(run, event, fields, is_credential);

	if (routine)
		return routine;
	if (is_credential)
		return CONCERN_CREDENTIAL;
	switch (event->type) {
	case EVENT_FILE:
		return file_concern(run, fields);
	case EVENT_EXEC:
		return CONCERN_EXEC;
	case EVENT_LISTEN:
		return CONCERN_LISTEN;
	case EVENT_SYSCALL:
		return CONCERN_SYSCALL;
	case EVENT_SIGNAL:
		return CONCERN_SIGNAL;
	default:
		return peer_concern(fields);
	}
}

enum concern concern_of(const struct run *run, const struct event *event, const struct value *fields)
{
	if (event_is_refusal(event))
		return refusal_concern(run, event, fields);
	switch (event->type) {
	case EVENT_HTTP:
	case EVENT_WS:
		if (field_first(fields, "alerts"))
			return CONCERN_SECRET_SENT;
		return field_is_true(fields, "host_mismatch") ? CONCERN_FRONTING : CONCERN_NONE;
	case EVENT_FILE:
		return text_equals(field_text(fields, "op"), "protected-change") ? CONCERN_PROTECTED_CHANGE
		                                                                 : CONCERN_NONE;
	case EVENT_CONNECT:
		return text_equals(field_text(fields, "op"), "widen") ? CONCERN_WIDENED : CONCERN_NONE;
	case EVENT_LISTEN:
		return field_is_true(fields, "exposed") ? CONCERN_EXPOSED : CONCERN_NONE;
	default:
		return CONCERN_NONE;
	}
}

enum severity event_severity(const struct event *event)
{
	return concern_kinds[event->concern].severity;
}
