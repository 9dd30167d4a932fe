/* The run's certificate authority. Its key is made here, is never written, and ends with the process. */
#pragma once

#include <openssl/ssl.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/memory.h"

struct authority {
	EVP_PKEY *key;
	X509 *certificate;
	/* All the servers' certificates share one key. */
	EVP_PKEY *server_key;
	struct server_context *servers;
	size_t server_count;
};

/* Its certificate is valid for these names alone, and clients enforce that. */
int authority_make(struct authority *authority, const struct strings *names, struct error *error);
void authority_put_pem(const struct authority *authority, struct buffer *out);
/* For answering a client as `name`. NULL on failure. */
SSL_CTX *authority_context(struct authority *authority, const char *name);
