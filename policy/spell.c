#include "policy/spell.h"

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/keys.h"
#include "policy/profile.h"
#include "policy/verdict.h"

char *rule_spell(const struct rule *rule, const char *workspace, const char *home)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	AUTO(buffer_free) struct buffer visible = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	const char *rest = rule->value;
	bool is_path = rule_names_path(rule);

	if (is_path && path_is_within(rest, workspace)) {
		buffer_append_text(&text, "$WORKSPACE");
		rest += strlen(workspace);
	} else if (is_path && path_is_within(rest, home) && home[1]) {
		buffer_append_char(&text, '~');
		rest += strlen(home);
	}
	text_append_visible(&visible, rest, strlen(rest));
	if (visible.length != strlen(rest) || (is_path && strchr(rest, '*')) ||
	    (strchr(rest, '"') && strchr(rest, '\'')))
		return NULL;
	bool needs_quotes = strpbrk(rest, " ;#\"'");
	const char *quote = !needs_quotes ? "" : strchr(rest, '"') ? "'" : "\"";
	for (; *rest; rest++)
		buffer_append(&text, *rest == '$' ? "$$" : rest, *rest == '$' ? 2 : 1);
	return must_format("%s%s%s", quote, buffer_text(&text), quote);
}

const char *rule_danger(const struct rule *rule, const char *home)
{
	if (!key_can_grant(rule->key))
		return NULL;
	if (rule->host && rule->host->kind == HOST_ANY)
		return "opens every host";
	if (rule->key == KEY_UDP)
		return "lets datagrams reach any host, unchecked";
	if (rule->key == KEY_SOCKET)
		return "lets the jail use whatever serves this socket";
	if (!rule_names_path(rule))
		return NULL;
	if (path_is_within(home, rule->value))
		return "opens all of your home folder; narrow it if you can";
	if (path_is_credential(rule->value, home))
		return "is a credential";
	return path_holds_credential_place(rule->value, home) ? "may hold credentials" : NULL;
}
