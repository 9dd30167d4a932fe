/* Giving a connection to the broker. The gate has judged it and dialled its server, and has only peeked at
 * what the client sent. */
#pragma once

#include "launcher/gate/net/connection.h"

bool handover_is_due(const struct gate *gate, const struct connection *connection);
/* The caller closes its copies of the sockets. -EAGAIN while the broker is behind; -EPIPE once it is dead. */
int handover_send(const struct gate *gate, const struct connection *connection, bool is_tls, int client,
                  int server);
