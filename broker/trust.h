/* The authorities that the user's own clients trust. Servers are verified against them, and the jail gets
 * them together with the run's. */
#pragma once

#include "broker/authority.h"

/* Certificates in PEM. They are read before the broker is confined, and parsed later, since that is slow. */
struct trust {
	/* The system's, or those that SSL_CERT_FILE and SSL_CERT_DIR put in their place. */
	struct buffer usual;
	/* Those that the user gives to one tool or another. */
	struct buffer extra;
};

/* `named` are the files that the user's tool settings name. */
void trust_read(struct trust *trust, const struct strings *named);
int trust_write_for_jail(const struct trust *trust, const struct authority *authority, int folder,
                         struct error *error);
/* For connections to servers. NULL on failure. */
SSL_CTX *trust_make_context(const struct trust *trust);
/* A client that accepts only a certificate for `host`. NULL on failure. */
SSL *trust_new_client(SSL_CTX *context, const char *host);
void trust_free(struct trust *trust);
