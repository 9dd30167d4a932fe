#include "broker/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "broker/stream.h"
#include "common/cleanup.h"
#include "common/text.h"

#define DAY_SECONDS 86400L
/* Longer than any run, and within what browsers take. */
#define VALID_DAYS 395
#define SERIAL_BITS 127

struct server_context {
	char *name;
	SSL_CTX *context;
};

struct extension {
	int id;
	const char *value;
};

static bool set_serial_and_subject(X509 *certificate, const char *role)
{
	BIGNUM *serial = BN_new();
	bool has_serial = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
	                  BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));

	BN_free(serial);
	return has_serial && X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
	                                                (const unsigned char *)role, -1, -1, 0);
}

/* With no `issuer`, the certificate is the authority's own. */
static X509 *issue(const struct authority *authority, X509 *issuer, const struct extension *extensions,
                   size_t count)
{
	X509 *certificate = X509_new();
	X509V3_CTX context;
	bool is_made = certificate && X509_set_version(certificate, X509_VERSION_3) &&
	               set_serial_and_subject(certificate, issuer ? "agentjail broker" : "agentjail run") &&
	               X509_set_issuer_name(certificate, X509_get_subject_name(issuer ?: certificate)) &&
	               X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
	               X509_gmtime_adj(X509_getm_notAfter(certificate), VALID_DAYS * DAY_SECONDS) &&
	               X509_set_pubkey(certificate, issuer ? authority->server_key : authority->key);

	X509V3_set_ctx(&context, issuer ?: certificate, certificate, NULL, NULL, 0);
	for (size_t i = 0; is_made && i < count; i++) {
		X509_EXTENSION *extension =
		        X509V3_EXT_nconf_nid(NULL, &context, extensions[i].id, extensions[i].value);

		is_made = extension && X509_add_ext(certificate, extension, -1);
		X509_EXTENSION_free(extension);
	}
	if (is_made && X509_sign(certificate, authority->key, EVP_sha256()))
		return certificate;
	X509_free(certificate);
	return NULL;
}

int authority_make(struct authority *authority, const struct strings *names, struct error *error)
{
	AUTO(buffer_free) struct buffer constraints = BUFFER_UP_TO(SIZE_MAX / 2);

	/* A kind of name that the constraints do not mention would be free. */
	buffer_append_text(&constraints, "critical,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
	for (size_t i = 0; i < names->count; i++)
		buffer_printf(&constraints, ",permitted;DNS:%s", names->items[i]);

	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_name_constraints, constraints.data },
	};
	*authority = (struct authority){ .key = EVP_EC_gen("P-256"), .server_key = EVP_EC_gen("P-256") };
	if (names->count > 0 && authority->key && authority->server_key)
		authority->certificate = issue(authority, NULL, extensions, COUNT_OF(extensions));
	if (!authority->certificate)
		return FAIL(error, EIO, "cannot make the run's certificate authority: %s",
		            tls_last_problem());
	return 0;
}

void authority_put_pem(const struct authority *authority, struct buffer *out)
{
	BIO *memory = BIO_new(BIO_s_mem());
	char *text = NULL;

	if (memory && PEM_write_bio_X509(memory, authority->certificate)) {
		size_t length = (size_t)BIO_get_mem_data(memory, &text);

		buffer_append(out, text, length);
	}
	BIO_free(memory);
}

/* The gate has read the name already, but with a parser of its own. */
static int check_server_name(SSL *tls, int *alert, void *name)
{
	const char *asked = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);

	*alert = SSL_AD_UNRECOGNIZED_NAME;
	return asked && strcasecmp(asked, name) == 0 ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
	static const unsigned char spoken[] = "\x08http/1.1\x08http/1.0";

	(void)tls;
	(void)unused;
	return SSL_select_next_proto((unsigned char **)chosen, chosen_length, spoken, sizeof(spoken) - 1,
	                             offered, offered_length) == OPENSSL_NPN_NEGOTIATED
	               ? SSL_TLSEXT_ERR_OK
	               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(const struct authority *authority, char *name)
{
	AUTO_FREE char *subject = must_format("DNS:%s", name);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid" },
		{ NID_subject_alt_name, subject },
	};
	X509 *certificate = issue(authority, authority->certificate, extensions, COUNT_OF(extensions));
	SSL_CTX *context = certificate ? tls_context_new(TLS_server_method()) : NULL;

	if (context && SSL_CTX_use_cert_and_key(context, certificate, authority->server_key, NULL, 1)) {
		SSL_CTX_set_tlsext_servername_callback(context, check_server_name);
		SSL_CTX_set_tlsext_servername_arg(context, name);
		SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
		SSL_CTX_set_num_tickets(context, 0);
	} else {
		SSL_CTX_free(take_pointer(&context));
	}
	X509_free(certificate);
	return context;
}

SSL_CTX *authority_context(struct authority *authority, const char *name)
{
	for (size_t i = 0; i < authority->server_count; i++)
		if (text_equals(authority->servers[i].name, name))
			return authority->servers[i].context;
	authority->servers =
	        must_grow(authority->servers, authority->server_count, sizeof(*authority->servers));

	struct server_context *server = &authority->servers[authority->server_count++];
	server->name = must_strdup(name);
	server->context = make_context(authority, server->name);
	return server->context;
}
