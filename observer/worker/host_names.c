#include "observer/worker/host_names.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/dns.h"
#include "common/text.h"
#include "policy/host.h"

#define CANDIDATES_MAX 8

struct named_address {
	struct entry by_address;
	struct strings names;
};

static uint64_t key_of(const struct address *address)
{
	return hash_bytes(0, address, sizeof(*address));
}

static void forget(struct host_names *names, struct named_address *entry)
{
	strings_free(&entry->names);
	table_delete(&names->by_address, entry);
}

void host_names_add(struct host_names *names, const struct address *address, const char *name)
{
	char normal[HOST_NAME_SIZE];

	if (!host_name_normalize(name, strlen(name), normal))
		return;
	struct named_address *entry = table_find(&names->by_address, key_of(address));
	if (!entry && names->by_address.count == HOST_NAMES_MAX)
		forget(names, table_any(&names->by_address));
	if (!entry)
		entry = table_add_new(&names->by_address, key_of(address), sizeof(*entry));

	AUTO(strings_free) struct strings earlier = entry->names;
	entry->names = (struct strings){ 0 };
	strings_add(&entry->names, normal);
	for (size_t i = 0; i < earlier.count && entry->names.count < CANDIDATES_MAX; i++)
		if (!text_equals(earlier.items[i], normal))
			strings_add(&entry->names, earlier.items[i]);
}

const struct strings *host_names_find(const struct host_names *names, const struct address *address)
{
	static const struct strings none;
	const struct named_address *entry = table_find(&names->by_address, key_of(address));

	return entry ? &entry->names : &none;
}

struct answer_reading {
	struct host_names *names;
	struct dns_query query;
	struct strings addresses;
};

static void take_address(void *context, const uint8_t *bytes, size_t size)
{
	struct answer_reading *reading = context;
	struct address address = address_from_ipv4(bytes);
	char text[INET6_ADDRSTRLEN];

	if (size == sizeof(address.bytes))
		memcpy(address.bytes, bytes, size);
	host_names_add(reading->names, &address, reading->query.name);
	address_format(&address, text);
	strings_add(&reading->addresses, text);
}

void event_put_query_type(struct json_writer *event, uint16_t type)
{
	AUTO_FREE char *number = must_format("TYPE%u", type);

	json_put_string(event, "qtype", dns_type_name(type) ?: number);
}

void host_names_take_answer(struct host_names *names, struct output *output,
                            const struct event_header *header, const void *bytes, size_t length)
{
	struct answer_reading reading = { .names = names };
	char normal[HOST_NAME_SIZE];

	if (dns_answer_parse(bytes, length, &reading.query, take_address, &reading) && output) {
		struct json_writer event = output_begin(output, header, "dns", "kernel");
		const char *name = reading.query.name;

		json_put_string(&event, "host",
		                host_name_normalize(name, strlen(name), normal) ? normal : name);
		event_put_query_type(&event, reading.query.type);
		json_put_strings(&event, "addrs", reading.addresses.items);
		output_event(output, &event);
	}
	strings_free(&reading.addresses);
}

void host_names_free(struct host_names *names)
{
	FOR_EACH_ENTRY(entry, &names->by_address)
		forget(names, (struct named_address *)entry);
	table_free(&names->by_address);
}
