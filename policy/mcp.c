#include "policy/mcp.h"

#include "common/cleanup.h"
#include "common/json_document.h"
#include "common/text.h"
#include "policy/toml.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const char *const word_keys[] = { "command", "args", "url", "httpUrl", "serverUrl", "cwd" };

static struct mcp_server *add_server(struct mcp_servers *servers, const char *name)
{
	servers->items = must_grow(servers->items, servers->count, sizeof(*servers->items));
	servers->items[servers->count] = (struct mcp_server){ .name = must_strdup(name) };
	return &servers->items[servers->count++];
}

static void add_word(struct mcp_server *server, const char *key, const char *word)
{
	if (!server->command && text_equals(key, "command"))
		server->command = must_strdup(word);
	else if (server->words.count < MCP_WORDS_MAX)
		strings_add(&server->words, word);
}

/* $NAME, ${NAME} and {env:NAME}. */
static void add_variables(struct mcp_server *server, struct excerpt source)
{
	AUTO_FREE char *text = must_strndup(source.bytes, source.length);

	for (const char *at = text; (at = strpbrk(at, "${")) && server->variables.count < MCP_WORDS_MAX;
	     at++) {
		const char *name = text_after(at, "${") ?: text_after(at, "$") ?: text_after(at, "{env:");

		if (name && strspn(name, NAME_CHARACTERS) > 0)
			strings_add_owned(&server->variables,
			                  must_strndup(name, strspn(name, NAME_CHARACTERS)));
	}
}

static void read_json_list(const struct value *list, struct mcp_servers *servers)
{
	for (const struct value *each = value_first(list); each && servers->count < MCP_SERVERS_MAX;
	     each = value_next(each)) {
		if (list->type != VALUE_OBJECT || each->type != VALUE_OBJECT ||
		    field_is_true(each, "disabled") ||
		    (value_get(each, "enabled") && !field_is_true(each, "enabled")))
			continue;
		struct mcp_server *server = add_server(servers, each->key);

		for (size_t i = 0; i < COUNT_OF(word_keys); i++) {
			const struct value *field =
			        value_get(each, word_keys[i])
			                ?: value_get(value_get(each, "transport"), word_keys[i]);

			if (*value_text(field))
				add_word(server, word_keys[i], value_text(field));
			for (const struct value *item = value_first(field); item; item = value_next(item))
				add_word(server, word_keys[i], value_text(item));
		}
		add_variables(server, each->source);
	}
}

void mcp_read_json(const char *text, size_t length, const char *project, struct mcp_servers *servers)
{
	AUTO(document_free) struct document document = { .allows_comments = true };
	const char *start = text_after(text, "\xef\xbb\xbf") ?: text;
	const struct value *top = document_parse(&document, start, length - (size_t)(start - text));

	read_json_list(value_get(top, "mcpServers") ?: value_get(top, "mcp"), servers);
	read_json_list(value_get(value_get(value_get(top, "projects"), project), "mcpServers"), servers);
}

static void find_toml_strings(const char *text, const char *name, const char *key, struct strings *found)
{
	AUTO_FREE char *value = toml_find(text, (const char *[]){ "mcp_servers", name, key, NULL });

	toml_list_strings(value ?: "", MCP_WORDS_MAX, found);
}

static void read_toml_server(const char *text, const char *name, struct mcp_servers *servers)
{
	AUTO_FREE char *enabled = toml_find(text, (const char *[]){ "mcp_servers", name, "enabled", NULL });
	struct mcp_server *server = add_server(servers, name);

	if (enabled && text_equals(enabled, "false"))
		return;
	for (size_t i = 0; i < COUNT_OF(word_keys); i++) {
		AUTO(strings_free) struct strings words = { 0 };

		find_toml_strings(text, name, word_keys[i], &words);
		for (size_t j = 0; j < words.count; j++)
			add_word(server, word_keys[i], words.items[j]);
	}
	find_toml_strings(text, name, "bearer_token_env_var", &server->variables);
	find_toml_strings(text, name, "env_vars", &server->variables);
}

/* By their headers, as `codex mcp add` writes them. */
void mcp_read_toml(const char *text, struct mcp_servers *servers)
{
	static const char header[] = "[mcp_servers.";

	for (const char *at = text; servers->count < MCP_SERVERS_MAX && (at = strstr(at, header));) {
		at += strlen(header);
		const char *start = at + (*at == '"');
		size_t length = strcspn(start, *at == '"' ? "\"\n" : ".]\n");
		AUTO_FREE char *name = must_strndup(start, length);

		if (text_after(start + length, *at == '"' ? "\"]" : "]"))
			read_toml_server(text, name, servers);
	}
}

void mcp_servers_free(struct mcp_servers *servers)
{
	for (size_t i = 0; i < servers->count; i++) {
		free(servers->items[i].name);
		free(servers->items[i].command);
		strings_free(&servers->items[i].words);
		strings_free(&servers->items[i].variables);
	}
	free(servers->items);
}
