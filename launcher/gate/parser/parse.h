/* What the gate asks its parser, and what the parser answers. No system calls. */
#pragma once

#include "common/client_hello.h"
#include "common/dns.h"
#include "launcher/gate/parser/request_head.h"

/* The most bytes that one question holds. */
#define PARSE_INPUT_MAX 32768

enum parse_kind {
	PARSE_DNS_QUERY,
	PARSE_CLIENT_HELLO,
	PARSE_REQUEST_HEAD,
	PARSE_CHUNK_SIZE,
	PARSE_LINE,
};

struct parsed {
	/* How many bytes were read; -EAGAIN if more are needed; or -EBADMSG. */
	int32_t length;
	union {
		struct dns_query query;
		char server_name[SERVER_NAME_SIZE];
		struct request_head head;
		uint64_t chunk_size;
	};
};

/* Runs in the parser's process. */
void parse_bytes(enum parse_kind kind, const void *bytes, size_t length, struct parsed *parsed);
/* Runs in the supervisor, which trusts no answer: false unless parse_bytes() could have given this one. */
bool parsed_is_valid(enum parse_kind kind, size_t length, const struct parsed *parsed);
