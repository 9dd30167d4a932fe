/* What a request is addressed to. */
#pragma once

#include "decode/connection.h"

struct target_host {
	/* In lower case, with no brackets and no final dot. */
	char name[256];
	/* 0 if none is named. */
	uint16_t port;
};

/* From a URL, "host:port" or a bare name or address. */
struct target_host target_host_of(const char *text);

/* The strings lie in the fields, or are constant. `method` and `path` are NULL if unknown. */
struct target {
	const char *method;
	const char *scheme;
	struct target_host host;
	const char *path;
};

struct target target_of(const struct connection *connection, const struct buffer *request_fields);
