/* WebSocket (RFC 6455), with permessage-deflate (RFC 7692). */
#pragma once

#include "decode/exchange.h"

extern const struct protocol websocket_protocol;

void *websocket_new(const struct exchange *upgrade);
