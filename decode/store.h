/* One body on its way to its file. Nothing reaches the sink but through redaction. */
#pragma once

#include "decode/alerts.h"

struct store {
	struct connection *connection;
	char name[96];
	struct redaction pass;
	struct buffer window;
	uint64_t room;
	bool keeping;
	bool has_file;
	/* Why the file lacks the rest, if it does. */
	enum cut cut;
};

/* The file will be bodies/ID.SUFFIX. With `findings`, all bytes are searched, stored or not. */
void store_open(struct store *store, struct connection *connection, const char *id, const char *suffix,
                struct findings *findings);
void store_write(struct store *store, const char *bytes, size_t length);
/* `whole` is false if the body went on, unseen. */
void store_close(struct store *store, bool whole);
