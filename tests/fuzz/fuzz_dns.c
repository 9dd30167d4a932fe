/* The input is a query from the jail, and also a server's answer to it. */
#include <assert.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* With its flags cleared, a reply must read as the question that it answers. */
static void check_reply(struct buffer *reply, const struct dns_query *query)
{
	struct dns_query again;

	assert(!reply->overflowed && reply->length <= query->reply_limit);
	reply->data[2] = reply->data[3] = 0;
	assert(dns_query_parse(reply->data, reply->length, &again));
	assert(again.id == query->id && again.type == query->type && strcmp(again.name, query->name) == 0);
	buffer_truncate(reply, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer reply = BUFFER_UP_TO(DNS_REPLY_MAX);
	struct dns_query query;

	if (!dns_query_parse(data, size, &query))
		return 0;
	dns_reply_begin(&reply, &query, DNS_NO_ERROR);
	while (dns_reply_add(&reply, &query, data, size % 17))
		continue;
	check_reply(&reply, &query);
	dns_reply_adopt(&reply, &query, data, size);
	check_reply(&reply, &query);
	dns_reply_adopt(&reply, &query, data + size / 2, size - size / 2);
	check_reply(&reply, &query);
	return 0;
}
