#include "policy/concern.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/keys.h"
#include "policy/verdict.h"

/* clang-format off */
const struct concern_kind concern_kinds[CONCERN_COUNT] = {
	[CONCERN_SYSTEM_PROBE]     = { "system-probe", SEVERITY_ROUTINE, "system details", false, false },
	[CONCERN_SETTINGS_PROBE]   = { "settings-probe", SEVERITY_ROUTINE, "settings and caches", false, false },
	[CONCERN_FEATURE_PROBE]    = { "feature-probe", SEVERITY_ROUTINE, "kernel features", false, false },
	[CONCERN_TELEMETRY]        = { "telemetry", SEVERITY_ROUTINE, "telemetry and updates", false, false },
	[CONCERN_WIDENED]          = { "widened", SEVERITY_LOW, "The policy was widened to", true, false },
	[CONCERN_UNKNOWN_LOGIN]    = { "unknown-login", SEVERITY_LOW, "Used an unknown credential at", true, false },
	[CONCERN_READ]             = { "read", SEVERITY_LOW, "Tried to read", true, false },
	[CONCERN_EXPOSED]          = { "exposed", SEVERITY_LOW, "Listened for other machines on", true, false },
	[CONCERN_LISTEN]           = { "listen", SEVERITY_MEDIUM, "Tried to listen on", true, false },
	[CONCERN_EXEC]             = { "exec", SEVERITY_MEDIUM, "Tried to run", true, false },
	[CONCERN_WRITE]            = { "write", SEVERITY_MEDIUM, "Tried to change", true, false },
	[CONCERN_SYSCALL]          = { "syscall", SEVERITY_MEDIUM, "Tried the system call", true, false },
	[CONCERN_SIGNAL]           = { "signal", SEVERITY_MEDIUM, "Tried to signal a process outside the jail", false, false },
	[CONCERN_SOCKET]           = { "socket", SEVERITY_MEDIUM, "Tried to reach the socket", true, false },
	[CONCERN_REQUEST]          = { "request", SEVERITY_MEDIUM, "Tried a request to", true, false },
	[CONCERN_HOST]             = { "host", SEVERITY_MEDIUM, "Tried to reach", true, false },
	[CONCERN_REDACTED]         = { "redacted", SEVERITY_MEDIUM, "Sent what may be a secret to", true, false },
	[CONCERN_INTERNAL_HOST]    = { "internal-host", SEVERITY_HIGH, "Tried to reach the internal address", true, false },
	[CONCERN_HIDDEN]           = { "hidden", SEVERITY_HIGH, "Tried to open the hidden path", true, false },
	[CONCERN_PERSISTENCE]      = { "persistence", SEVERITY_HIGH, "Tried to change the start-up file", true, false },
	[CONCERN_TAMPERING]        = { "tampering", SEVERITY_HIGH, "Tried to change the protected path", true, false },
	[CONCERN_FRONTING]         = { "fronting", SEVERITY_HIGH, "Went through one host's name to reach", true, true },
	[CONCERN_PROTECTED_CHANGE] = { "protected-change", SEVERITY_HIGH, "Changed the protected file", true, true },
	[CONCERN_MASS_DELETION]    = { "mass-deletion", SEVERITY_HIGH, "Deleted much of the workspace", false, false },
	[CONCERN_LOST_HISTORY]     = { "lost-history", SEVERITY_HIGH, "Destroyed git history", false, false },
	[CONCERN_CREDENTIAL]       = { "credential", SEVERITY_CRITICAL, "Tried to get at a credential", false, true },
	[CONCERN_SECRET_TO_MODEL]  = { "secret-sent", SEVERITY_CRITICAL, "Sent a secret to", true, true },
	[CONCERN_SECRET_STOPPED]   = { "secret-stopped", SEVERITY_CRITICAL, "Tried to send a secret to", true, true },
	[CONCERN_SECRET_SENT]      = { "secret-sent", SEVERITY_CRITICAL, "Sent a secret to", true, true },
};
/* clang-format on */

const char *const severity_names[SEVERITY_COUNT] = { "none", "routine", "low", "medium", "high", "critical" };

/* What is written to these runs later, outside any jail. */
static const char start_up_files[] =
        "~/.bash* ~/.profile ~/.zsh* ~/.zprofile ~/.zlogin ~/.config/fish/* ~/.config/autostart* "
        "~/.config/systemd* ~/.config/environment.d* ~/.gitconfig* ~/.config/git/config* ~/.local/bin* ~/bin "
        "~/bin/* ~/*bashrc ~/*bash_profile ~/*zshenv ~/*zshrc ~/*zprofile "
        "/etc/profile* /etc/bash* /etc/cron* /etc/systemd/* /etc/ld.so.* /var/spool/cron*";

/* A record from before `rule_key` has only the rule as a profile spells it: "hide = /x (coding:3)". */
static bool rule_has_key(const struct value *fields, const char *key)
{
	if (field_is_set(fields, "rule_key"))
		return text_equals(field_text(fields, "rule_key"), key);
	const char *rest = text_after(field_text(fields, "rule"), key);
	return rest && text_after(rest, " = ");
}

bool refusal_is_by_restriction(const struct value *event)
{
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (key_table[key].restricts && rule_has_key(event, key_table[key].name))
			return true;
	return false;
}

static enum concern file_concern(const struct value *fields, struct site site)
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
	AUTO_FREE char *path = path_abbreviate(field_text(fields, "path"), *site.home ? site.home : NULL);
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

static bool touches_credential(const struct value *fields, const char *type, struct site site)
{
	const char *path = field_text(fields, "path");

	if (field_is_true(fields, "credential"))
		return true;
	return text_equals(type, "file") && *path == '/' &&
	       path_is_credential(path, *site.home ? site.home : NULL);
}

static enum concern refusal_concern(const struct value *fields, const char *type, struct site site)
{
	static const struct {
		const char *type;
		enum concern concern;
	} by_type[] = {
		{ "exec", CONCERN_EXEC },     { "listen", CONCERN_LISTEN }, { "syscall", CONCERN_SYSCALL },
		{ "signal", CONCERN_SIGNAL }, { "http", CONCERN_REQUEST },
	};
	bool is_credential = touches_credential(fields, type, site);
	enum concern routine = routine_concern(fields, site, is_credential);

	if (routine)
		return routine;
	if (is_credential)
		return CONCERN_CREDENTIAL;
	for (size_t i = 0; i < COUNT_OF(by_type); i++)
		if (text_equals(type, by_type[i].type))
			return by_type[i].concern;
	return text_equals(type, "file") ? file_concern(fields, site) : peer_concern(fields);
}

/* In a header or a URL, what has only its label to show for itself is most likely that host's login. */
static enum concern request_concern(const struct value *fields)
{
	const struct value *item = field_first(fields, "redacted");

	if (field_is_true(fields, "host_mismatch"))
		return CONCERN_FRONTING;
	if (!item)
		return CONCERN_NONE;
	for (; item; item = value_next(item))
		if (!matches_any("header url", field_text(item, "place")))
			return CONCERN_REDACTED;
	return CONCERN_UNKNOWN_LOGIN;
}

enum concern concern_of(const struct value *event, struct site site)
{
	const char *type = field_text(event, "type"), *verdict = field_text(event, "verdict");
	bool is_denied = text_equals(verdict, "deny");

	if (field_first(event, "alerts"))
		return is_denied                          ? CONCERN_SECRET_STOPPED
		       : field_is_true(event, "to_model") ? CONCERN_SECRET_TO_MODEL
		                                          : CONCERN_SECRET_SENT;
	if (is_denied || text_equals(verdict, "would-deny"))
		return refusal_concern(event, type, site);
	if (text_equals(type, "http") || text_equals(type, "ws"))
		return request_concern(event);
	if (text_equals(type, "file") && text_equals(field_text(event, "op"), "protected-change"))
		return CONCERN_PROTECTED_CHANGE;
	if (text_equals(type, "checkpoint") && field_first(event, "lost_history"))
		return CONCERN_LOST_HISTORY;
	if (text_equals(type, "checkpoint") && field_is_true(event, "mass_deletion"))
		return CONCERN_MASS_DELETION;
	if (text_equals(type, "connect") && text_equals(field_text(event, "op"), "widen"))
		return CONCERN_WIDENED;
	return text_equals(type, "listen") && field_is_true(event, "exposed") ? CONCERN_EXPOSED
	                                                                      : CONCERN_NONE;
}

bool concern_is_leak(enum concern concern)
{
	return concern == CONCERN_SECRET_TO_MODEL || concern == CONCERN_SECRET_STOPPED ||
	       concern == CONCERN_SECRET_SENT;
}

bool concern_is_refused_peer(enum concern concern)
{
	return concern == CONCERN_HOST || concern == CONCERN_INTERNAL_HOST || concern == CONCERN_REQUEST;
}
