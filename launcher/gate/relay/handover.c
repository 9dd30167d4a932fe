#include "launcher/gate/relay/handover.h"

#include <stdio.h>
#include <string.h>

#include "common/broker_protocol.h"
#include "common/message.h"
#include "launcher/gate/core/state.h"
#include "policy/request.h"

bool handover_is_due(const struct gate *gate, const struct connection *connection)
{
	return policy_find_brokered(gate->config.policy, connection->name, connection->peer.port);
}

int handover_send(const struct gate *gate, const struct connection *connection, bool is_tls, int client,
                  int server)
{
	struct broker_connection message = {
		.conn = connection->cookie,
		.pid_start = connection->who->start,
		.pid = connection->who->pid,
		.port = connection->peer.port,
		.is_tls = is_tls,
	};

	memcpy(message.comm, connection->who->comm, sizeof(message.comm));
	snprintf(message.host, sizeof(message.host), "%s", connection->name);
	return message_send(gate->config.broker, &message, sizeof(message), (int[]){ client, server }, 2);
}
