#include "launcher/gate/net/names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/gate/net/endpoint.h"
#include "policy/name_files.h"

/* A full bucket forgets its oldest pair, so at most BUCKETS * BUCKET_MAX are kept. */
#define BUCKETS 256
#define BUCKET_MAX 96
#define SYSTEM_FILE_MAX ((size_t)16 << 20)
/* A burst of connects shares one look at whether /etc/hosts has changed. */
#define HOSTS_FRESH_US 10000

struct pair {
	struct pair *next;
	struct address address;
	char name[];
};

struct names {
	struct pair *resolved[BUCKETS];
	struct pair *hosts;
	struct stat hosts_status;
	int64_t hosts_fresh_until_us;
};

static struct names *names_of(struct gate *gate)
{
	if (!gate->names)
		gate->names = must_calloc(1, sizeof(*gate->names));
	return gate->names;
}

static struct pair **bucket_of(struct gate *gate, const struct address *address)
{
	return &names_of(gate)->resolved[hash_bytes(0, address, sizeof(*address)) % BUCKETS];
}

static void push_pair(struct pair **list, const char *name, const struct address *address)
{
	size_t size = strlen(name) + 1;
	struct pair *pair = must_calloc(1, sizeof(*pair) + size);

	pair->next = *list;
	pair->address = *address;
	memcpy(pair->name, name, size);
	*list = pair;
}

static void pop_pair(struct pair **list)
{
	struct pair *pair = *list;

	*list = pair->next;
	free(pair);
}

static void free_pairs(struct pair **list)
{
	while (*list)
		pop_pair(list);
}

void names_add(struct gate *gate, const char *name, const struct address *address)
{
	struct pair **bucket = bucket_of(gate, address);
	size_t kept = 1;

	push_pair(bucket, name, address);
	for (struct pair **link = &(*bucket)->next; *link;) {
		if (kept == BUCKET_MAX ||
		    (address_equals(&(*link)->address, address) && text_equals((*link)->name, name))) {
			pop_pair(link);
		} else {
			link = &(*link)->next;
			kept++;
		}
	}
}

/* Block lists send their many names to 0.0.0.0. Those are no addresses to allow. */
static void append_host(void *context, const struct address *address, const char *name)
{
	struct pair ***end = context;

	if (address_is_wildcard(address))
		return;
	push_pair(*end, name, address);
	*end = &(**end)->next;
}

static void read_hosts_file(struct names *names)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SYSTEM_FILE_MAX);
	struct pair **end = &names->hosts;

	free_pairs(&names->hosts);
	(void)read_file_at(AT_FDCWD, "/etc/hosts", &text);
	hosts_file_parse(text.data, append_host, &end);
}

static const struct pair *hosts_file(struct gate *gate)
{
	struct names *names = names_of(gate);
	const struct stat *known = &names->hosts_status;
	int64_t now = time_monotonic_us();
	struct stat status = { 0 };

	if (now < names->hosts_fresh_until_us)
		return names->hosts;
	names->hosts_fresh_until_us = now + HOSTS_FRESH_US;
	(void)stat("/etc/hosts", &status);
	if (status.st_ino != known->st_ino || status.st_size != known->st_size ||
	    status.st_ctim.tv_sec != known->st_ctim.tv_sec ||
	    status.st_ctim.tv_nsec != known->st_ctim.tv_nsec) {
		read_hosts_file(names);
		names->hosts_status = status;
	}
	return names->hosts;
}

static size_t collect_names(const struct pair *pair, const struct address *address, const char **names,
                            size_t count)
{
	for (; pair && count < NAMES_MAX; pair = pair->next)
		if (address_equals(&pair->address, address))
			names[count++] = pair->name;
	return count;
}

static size_t collect_addresses(const struct pair *pair, const char *name, struct address *addresses,
                                size_t count)
{
	for (; pair && count < NAMES_MAX; pair = pair->next)
		if (text_equals(pair->name, name))
			addresses[count++] = pair->address;
	return count;
}

size_t names_of_address(struct gate *gate, const struct address *address, const char *names[NAMES_MAX])
{
	size_t count = collect_names(*bucket_of(gate, address), address, names, 0);

	return collect_names(hosts_file(gate), address, names, count);
}

size_t names_in_hosts_file(struct gate *gate, const char *name, struct address addresses[NAMES_MAX])
{
	return collect_addresses(hosts_file(gate), name, addresses, 0);
}

size_t names_addresses_of(struct gate *gate, const char *name, struct address addresses[NAMES_MAX])
{
	size_t count = names_in_hosts_file(gate, name, addresses);

	for (size_t i = 0; i < BUCKETS; i++)
		count = collect_addresses(gate->names->resolved[i], name, addresses, count);
	return count;
}

/* Afresh each time, since it changes with the network. */
static void read_resolv_conf(struct strings *servers, struct strings *search_domains)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(SYSTEM_FILE_MAX);

	(void)read_file_at(AT_FDCWD, "/etc/resolv.conf", &text);
	resolv_conf_parse(text.data, servers, search_domains);
	/* The C library's default. */
	if (servers->count == 0)
		strings_add(servers, "127.0.0.1");
}

size_t names_before_search_domain(const char *name)
{
	AUTO(strings_free) struct strings servers = { 0 }, domains = { 0 };

	read_resolv_conf(&servers, &domains);
	for (size_t i = 0; i < domains.count; i++) {
		size_t before =
		        text_ends_with(name, domains.items[i]) ? strlen(name) - strlen(domains.items[i]) : 0;

		if (before > 1 && name[before - 1] == '.')
			return before - 1;
	}
	return 0;
}

bool names_is_resolver(const struct address *address)
{
	AUTO(strings_free) struct strings servers = { 0 }, domains = { 0 };
	struct address server;

	read_resolv_conf(&servers, &domains);
	for (size_t i = 0; i < servers.count; i++)
		if (address_parse(servers.items[i], &server) && address_equals(&server, address))
			return true;
	return false;
}

void names_close(struct gate *gate)
{
	AUTO_FREE struct names *names = take_pointer(&gate->names);

	if (!names)
		return;
	for (size_t i = 0; i < BUCKETS; i++)
		free_pairs(&names->resolved[i]);
	free_pairs(&names->hosts);
}
