#include "policy/hint.h"

#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/dns.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/keys.h"

/* It serves everyone's buckets, so it has an add-on of its own, whose text says so. */
#define STORAGE_HOST "storage.googleapis.com"
#define STORAGE_HINT "--profile go-storage"

char *shell_quote(const char *word)
{
	static const char plain[] =
	        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
	const char *rest = word[0] == '~' && word[1] == '/' ? word + 1 : word;
	struct buffer quoted = BUFFER_UP_TO(4 * strlen(word) + 2);

	if (*rest && rest[strspn(rest, plain)] == '\0')
		return must_strdup(word);
	buffer_append_char(&quoted, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buffer_append_text(&quoted, "'\\''");
		else
			buffer_append_char(&quoted, *word);
	}
	buffer_append_char(&quoted, '\'');
	return quoted.data;
}

static char *flag_with(const char *flag, const char *value)
{
	AUTO_FREE char *quoted = shell_quote(value);

	return must_format("--%s %s", flag, quoted);
}

char *hint_for_peer(const struct policy *policy, const struct peer *peer)
{
	struct host_pattern pattern = { .kind = HOST_NAME, .prefix = 128 };

	/* A resolver would carry any name out, unrecorded. */
	if (peer->port == DNS_PORT || peer->port == DNS_OVER_TLS_PORT)
		return NULL;
	if (peer->name)
		snprintf(pattern.name, sizeof(pattern.name), "%s", peer->name);
	else if (address_kind(peer->address) == ADDRESS_LOOPBACK)
		snprintf(pattern.name, sizeof(pattern.name), "localhost");
	else
		pattern = (struct host_pattern){ .kind = HOST_NETWORK,
			                         .network = *peer->address,
			                         .prefix = 128 };
	bool is_web_port = peer->port == 443 || peer->port == 80;
	if (!peer->name || !is_web_port || !policy_judge_port(policy, peer->port).allowed)
		pattern.port = peer->port;

	AUTO_FREE char *text = host_pattern_format(&pattern);
	return text_equals(text, STORAGE_HOST) ? must_strdup(STORAGE_HINT) : flag_with("allow-host", text);
}

char *hint_for_port(uint16_t port)
{
	return must_format("--allow-port %u", port);
}

char *hint_for_listen(uint16_t port)
{
	return must_format("--allow-listen %u", port);
}

char *hint_for_socket(const char *path)
{
	return flag_with("allow-socket", path);
}

char *hint_for_path(enum access access, const char *path, const char *home)
{
	if (path_is_credential(path, home) || (home && path_holds_credential_place(path, home)))
		return NULL;

	AUTO_FREE char *shown = path_abbreviate(path, home);
	return flag_with(access == ACCESS_READ   ? "read"
	                 : access == ACCESS_EXEC ? "allow-exec"
	                                         : "write",
	                 shown);
}

enum access access_to_hint_at(const struct policy *policy, enum access refused)
{
	return refused == ACCESS_EXEC && !policy_find(policy, KEY_EXEC) ? ACCESS_READ : refused;
}

bool is_place_for_state(const char *folder, const char *home)
{
	static const char *const places[] = { "",        "/.config",      "/.cache",
		                              "/.local", "/.local/share", "/.local/state" };
	const char *rest = home ? text_after(folder, home) : NULL;

	for (size_t i = 0; rest && i < COUNT_OF(places); i++)
		if (text_equals(rest, places[i]))
			return true;
	return false;
}

char *hint_for_entry(enum access access, const char *path, const char *home)
{
	AUTO_FREE char *folder = path_parent(path), *shown = path_abbreviate(path, home);
	AUTO_FREE char *hint = access == ACCESS_MKDIR && is_place_for_state(folder, home)
	                               ? NULL
	                               : hint_for_path(access, folder, home);

	if (hint || access != ACCESS_MKDIR)
		return take_pointer(&hint);
	hint = hint_for_path(access, path, home);
	return hint ? flag_with("state", shown) : NULL;
}

static char *shell_unquote(const char *word)
{
	char *text = must_strdup(word), *end = text;

	for (const char *at = word; *at; at++) {
		if (text_after(at, "'\\''")) {
			*end++ = '\'';
			at += 3;
		} else if (*at != '\'') {
			*end++ = *at;
		}
	}
	*end = '\0';
	return text;
}

char *hint_parse(const char *hint, enum key *key)
{
	AUTO_FREE char *value = strchr(hint, ' ') ? shell_unquote(strchr(hint, ' ') + 1) : NULL;

	*key = KEY_HOST;
	if (text_equals(hint, STORAGE_HINT))
		return must_strdup(STORAGE_HOST);
	for (*key = 0; value && *key < KEY_COUNT; (*key)++) {
		AUTO_FREE char *again = key_table[*key].flag ? flag_with(key_table[*key].flag, value) : NULL;

		if (again && text_equals(again, hint))
			return take_pointer(&value);
	}
	return NULL;
}

static void append_word(struct buffer *line, const char *word)
{
	AUTO_FREE char *quoted = shell_quote(word);

	/* Quoted, a tilde is a name like any other, as it was to the first command. */
	buffer_printf(line, quoted[0] == '~' ? " \\%s" : " %s", quoted);
}

char *hint_command(char *const *argv, const struct strings *hints)
{
	struct buffer line = BUFFER_UP_TO(SIZE_MAX / 2);
	char *const *word = argv + 1;

	buffer_append_text(&line, "agentjail");
	for (; *word && !text_equals(*word, "--"); word++) {
		/* Each run needs a folder of its own. */
		if (text_equals(*word, "--record"))
			word++;
		else if (!text_after(*word, "--record="))
			append_word(&line, *word);
	}
	for (size_t i = 0; i < hints->count; i++)
		if (!strings_contain(&(struct strings){ hints->items, i }, hints->items[i]))
			buffer_printf(&line, " %s", hints->items[i]);
	for (; *word; word++)
		append_word(&line, *word);
	return line.data;
}
