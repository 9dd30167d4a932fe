/* HTTP/1.0 and 1.1, read by libhttp-parser. */
#pragma once

#include "decode/connection.h"

extern const struct protocol http1_protocol;

/* `request_lost` says that the first thing seen is a response. */
void *http1_new(struct connection *connection, bool request_lost);
/* Whether a message of that side starts here. `amid_body` asks for more proof. */
enum likeness http1_is_start(enum side side, const char *bytes, size_t length, bool amid_body);
