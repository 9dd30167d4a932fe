#include "observer/survey/workload.h"

#include <string.h>

#include "common/text.h"

#define RESOLVERS_MAX 16
#define SEARCH_DOMAINS_MAX 32
#define HOSTS_MAX 16384
#define BLANKS " \t\r"

/* Cuts the next line off, and returns its first word. strtok_r() gives the others. NULL after the last line.
 */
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

void workload_parse_resolver(char *text, struct network_facts *facts)
{
	char name[HOST_NAME_SIZE], *words;
	struct address address;

	for (const char *key; (key = next_line(&text, "#;", &words));) {
		bool names_domains = text_equals(key, "search") || text_equals(key, "domain");

		for (char *word; (word = strtok_r(NULL, BLANKS, &words));) {
			word[strcspn(word, "%")] = '\0';
			if (text_equals(key, "nameserver") && address_parse(word, &address) &&
			    facts->resolvers.count < RESOLVERS_MAX)
				strings_add(&facts->resolvers, word);
			if (names_domains && host_name_normalize(word, strlen(word), name) &&
			    facts->search_domains.count < SEARCH_DOMAINS_MAX)
				strings_add(&facts->search_domains, name);
		}
	}
}

void workload_parse_hosts(char *text, struct network_facts *facts)
{
	char name[HOST_NAME_SIZE], *words;
	struct address address;

	for (const char *first; (first = next_line(&text, "#", &words));) {
		if (!address_parse(first, &address))
			continue;
		for (const char *word; (word = strtok_r(NULL, BLANKS, &words));) {
			if (!host_name_normalize(word, strlen(word), name) ||
			    facts->hosts.count / 2 == HOSTS_MAX)
				continue;
			strings_add(&facts->hosts, first);
			strings_add(&facts->hosts, name);
		}
	}
}

void workload_split(const char *bytes, size_t length, struct strings *list)
{
	for (size_t at = 0, size; at < length; at += size + 1) {
		size = strnlen(bytes + at, length - at);
		strings_add_owned(list, must_strndup(bytes + at, size));
	}
}
