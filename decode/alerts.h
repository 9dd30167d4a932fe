/* What a request or message carries that it should not. */
#pragma once

#include "decode/connection.h"

enum place {
	PLACE_URL,
	PLACE_HEADER,
	PLACE_BODY,
	PLACE_MESSAGE,
	PLACE_COUNT,
};

/* The secrets in one request or message, once for each kind, place and use. */
struct findings {
	struct finding *items;
	size_t count;
	/* The request is for a token, and so has a credential in its body by right. */
	bool asks_for_token;
	/* Its body is name=value&name=value. */
	bool is_form;

	/* Where the search is now. */
	enum place place;
	const char *url;
	bool is_in_login_header;
};

/* The `found` of a struct redaction whose context is a struct findings. */
void findings_note(void *findings, const struct secret *secret);
/* A header, or ":path". */
void findings_search_field(struct findings *findings, const struct redactor *redactor, const char *name,
                           const char *value);
/* Writes `alerts` for the secrets that do not belong at `host`, and `redacted` for what only may be one. */
void findings_put_alerts(const struct findings *findings, const struct connection *connection,
                         const char *host, struct json_writer *event);
void findings_free(struct findings *findings);
