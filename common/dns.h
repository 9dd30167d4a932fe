/* As much of DNS as it takes to answer a stub resolver. */
#pragma once

#include "common/buffer.h"

#define DNS_PORT 53
#define DNS_OVER_TLS_PORT 853
#define DNS_HEADER_SIZE 12
#define DNS_NAME_SIZE 254
/* Without EDNS a reply must fit in this. */
#define DNS_CLASSIC_SIZE 512
/* With EDNS, whatever the sender offers; and over TCP. */
#define DNS_DATAGRAM_MAX 4096
#define DNS_REPLY_MAX 65535

enum dns_type {
	DNS_TYPE_A = 1,
	DNS_TYPE_PTR = 12,
	DNS_TYPE_AAAA = 28,
	DNS_TYPE_SVCB = 64,
	DNS_TYPE_HTTPS = 65,
};

enum dns_code {
	DNS_NO_ERROR = 0,
	DNS_SERVER_FAILURE = 2,
	DNS_NO_SUCH_NAME = 3,
};

struct dns_query {
	uint16_t id;
	uint16_t type;
	/* The largest reply that the sender takes. */
	uint16_t reply_limit;
	/* In the sender's letter case, without a final dot. Printable ASCII; empty for the root. */
	char name[DNS_NAME_SIZE];
};

/* False unless the bytes are a standard query with one question, of class IN. */
bool dns_query_parse(const void *bytes, size_t length, struct dns_query *query);
/* Reads a server's answer: its question, and each address in it, as 4 or 16 bytes. */
bool dns_answer_parse(const void *bytes, size_t length, struct dns_query *query,
                      void (*found)(void *context, const uint8_t *address, size_t size), void *context);
/* "A", "TXT" and so on, or NULL. */
const char *dns_type_name(uint16_t type);

/* Starts a reply without records in `reply`, which is empty. */
void dns_reply_begin(struct buffer *reply, const struct dns_query *query, enum dns_code code);
/* Adds a record of the query's name and type, unless the reply would grow too large for the sender. */
bool dns_reply_add(struct buffer *reply, const struct dns_query *query, const void *data, uint16_t length);
/* Makes a reply out of a server's answer to the same question. */
void dns_reply_adopt(struct buffer *reply, const struct dns_query *query, const void *answer, size_t length);
