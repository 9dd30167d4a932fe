/* HTTP/2, with nghttp2 for the header compression. */
#pragma once

#include "decode/connection.h"

extern const struct protocol http2_protocol;

void *http2_new(struct connection *connection);
enum likeness http2_is_preface(const char *bytes, size_t length);
/* Whether these could be a server's first bytes, which may come before the client's. */
bool http2_may_be_settings(const char *bytes, size_t length);
