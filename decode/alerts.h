/* Secrets that leave for a host that is not their own. */
#pragma once

#include "decode/connection.h"

enum place {
	PLACE_URL,
	PLACE_HEADER,
	PLACE_BODY,
	PLACE_MESSAGE,
};

/* The secrets in one request or message, once for each kind and place. */
struct findings {
	struct finding *items;
	size_t count;
	/* Where the search is now. */
	enum place place;
};

/* The `found` of a struct redaction whose context is a struct findings. */
void findings_note(void *findings, const struct secret *secret);
void findings_search(struct findings *findings, const struct redactor *redactor, enum place place,
                     const char *text);
/* Writes `alerts`, if any of the findings does not belong at `host`. */
void findings_put_alerts(const struct findings *findings, const struct connection *connection,
                         const char *host, struct json_writer *event);
void findings_free(struct findings *findings);
