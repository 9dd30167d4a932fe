/* Host names, and the patterns of `host` and `deny-host` rules. */
#pragma once

#include <stddef.h>

#include "common/error.h"
#include "policy/address.h"

#define HOST_NAME_SIZE 254

enum host_kind {
	HOST_ANY,       /* '*' */
	HOST_SUFFIX,    /* *.example.org: names beneath it, not example.org itself */
	HOST_NAME,      /* example.org */
	HOST_LOCALHOST, /* localhost: every loopback address */
	HOST_NETWORK,   /* an address or a CIDR */
};

struct host_pattern {
	enum host_kind kind;
	char name[HOST_NAME_SIZE];
	struct address network;
	unsigned prefix;
	/* 0 if the pattern names none. */
	uint16_t port;
};

/* Lower case, without a final dot. False unless the bytes are a name that DNS could hold. */
bool host_name_normalize(const char *bytes, size_t length, char name[HOST_NAME_SIZE]);
int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *error);
/* The host and port of a base-URL or proxy variable. The scheme may be missing. */
int host_pattern_parse_url(const char *url, struct host_pattern *pattern, struct error *error);
/* A new string that host_pattern_parse() reads back. */
char *host_pattern_format(const struct host_pattern *pattern);
/* Ports aside. `name` is normalized. */
bool host_pattern_matches_name(const struct host_pattern *pattern, const char *name);
bool host_pattern_matches_address(const struct host_pattern *pattern, const struct address *address);
