#include "policy/name_files.h"

#include <string.h>

#include "common/text.h"

#define SERVERS_MAX 16
#define SEARCH_DOMAINS_MAX 32
#define BLANKS " \t\r"

/* Cuts the next line off, and returns its first word, or NULL at the end. strtok_r() gives the others. */
static const char *next_line(char **text, const char *comment_marks, char **words)
{
	for (char *line; (line = strsep(text, "\n"));) {
		line[strcspn(line, comment_marks)] = '\0';
		const char *first = strtok_r(line, BLANKS, words);
		if (first)
			return first;
	}
	return NULL;
}

void hosts_file_parse(char *text, host_visitor visit, void *context)
{
	char name[HOST_NAME_SIZE], *words = NULL;
	struct address address;

	for (const char *first; (first = next_line(&text, "#", &words));) {
		if (!address_parse(first, &address))
			continue;
		for (const char *word; (word = strtok_r(NULL, BLANKS, &words));)
			if (host_name_normalize(word, strlen(word), name))
				visit(context, &address, name);
	}
}

void resolv_conf_parse(char *text, struct strings *servers, struct strings *search_domains)
{
	char name[HOST_NAME_SIZE], *words = NULL;
	struct address address;

	for (const char *key; (key = next_line(&text, "#;", &words));) {
		bool names_domains = text_equals(key, "search") || text_equals(key, "domain");

		for (char *word; (word = strtok_r(NULL, BLANKS, &words));) {
			word[strcspn(word, "%")] = '\0';
			if (text_equals(key, "nameserver") && address_parse(word, &address) &&
			    servers->count < SERVERS_MAX)
				strings_add(servers, word);
			if (names_domains && host_name_normalize(word, strlen(word), name) &&
			    search_domains->count < SEARCH_DOMAINS_MAX)
				strings_add(search_domains, name);
		}
	}
}
