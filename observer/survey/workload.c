#include "observer/survey/workload.h"

#include <string.h>

#include "policy/name_files.h"

#define HOSTS_MAX 16384

void workload_parse_resolver(char *text, struct network_facts *facts)
{
	resolv_conf_parse(text, &facts->resolvers, &facts->search_domains);
}

static void add_host(void *context, const struct address *address, const char *name)
{
	struct strings *pairs = context;
	char text[INET6_ADDRSTRLEN];

	if (pairs->count / 2 == HOSTS_MAX)
		return;
	address_format(address, text);
	strings_add(pairs, text);
	strings_add(pairs, name);
}

void workload_parse_hosts(char *text, struct network_facts *facts)
{
	hosts_file_parse(text, add_host, &facts->hosts);
}

void workload_split(const char *bytes, size_t length, struct strings *list)
{
	for (size_t at = 0, size; at < length; at += size + 1) {
		size = strnlen(bytes + at, length - at);
		strings_add_owned(list, must_strndup(bytes + at, size));
	}
}
