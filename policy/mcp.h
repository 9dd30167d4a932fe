/* The MCP servers in an agent's settings. Pure. The agents' formats differ in the names of a few keys. */
#pragma once

#include "common/memory.h"

/* Any more are left out. */
#define MCP_SERVERS_MAX 100
#define MCP_WORDS_MAX 64

struct mcp_server {
	char *name;
	/* NULL for one that is reached at a URL. */
	char *command;
	/* Its arguments, its URL and its folder. */
	struct strings words;
	/* The variables that it takes from the agent's environment. */
	struct strings variables;
};

struct mcp_servers {
	struct mcp_server *items;
	size_t count;
};

/* Both add the servers that are not turned off. Claude Code also keeps some under the path of a `project`. */
void mcp_read_json(const char *text, size_t length, const char *project, struct mcp_servers *servers);
void mcp_read_toml(const char *text, struct mcp_servers *servers);
void mcp_servers_free(struct mcp_servers *servers);
