/* Which hosts a secret belongs to. */
#pragma once

#include "decode/decoder.h"

struct destination {
	const struct decode_config *config;
	const char *host;
	/* Without TLS, a Host field proves nothing and the key is open to all on the way. */
	bool tls;
};

/* The agent's provider or gateway. */
bool destination_serves_model(struct destination to);
/* Whether only the user's variables tie the two together, so that nothing is known of that host's API. */
bool destination_is_private_issuer(struct destination to, const struct secret *secret);
/* Whether the secret is one to log in there with. */
bool destination_owns(struct destination to, const struct secret *secret, bool is_in_header);
