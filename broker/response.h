/* Turns a server's response into the one that the jail gets. No system calls. */
#pragma once

#include "broker/http.h"
#include "broker/scrub.h"
#include "decode/decompress.h"

/* What the response depends on. */
struct response_terms {
	const struct scrub_list *secrets;
	bool answers_head;
	bool takes_chunks;
	bool asked_websocket;
	/* The request had a real value, which the answer may echo. */
	bool has_credential;
};

struct response {
	struct response_terms terms;
	struct http_reader reader;
	struct scrubber scrubber;
	struct decompressor *decompressor;
	/* Toward the jail. */
	enum framing framing;
	/* A short body waits here with its head, so that its length can be told after scrubbing. */
	bool is_gathering;
	struct buffer body;
	/* The jail has had some of it, so no other answer can take its place. */
	bool has_begun;
	bool keeps_alive;
	const char *problem;
};

enum response_progress {
	RESPONSE_GOES_ON,
	RESPONSE_ENDED,
	/* The rest of the connection is WebSocket frames. */
	RESPONSE_UPGRADED,
	RESPONSE_FAILED,
};

/* The response must be zeroed, or have been begun before. */
void response_begin(struct response *response, const struct response_terms *terms);
enum response_progress response_feed(struct response *response, struct cursor *input, struct buffer *out);
/* The server has closed the connection. */
enum response_progress response_close(struct response *response, struct buffer *out);
void response_free(struct response *response);
