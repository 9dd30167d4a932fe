#include "broker/trust.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "broker/stream.h"
#include "common/broker_protocol.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "policy/providers.h"

#define CERTIFICATES_SIZE_MAX ((size_t)16 << 20)
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

/* Only the certificates, since such a file may hold a key too. One that cannot be read adds nothing, as
 * for the tool that it is meant for. */
static void add_file(struct buffer *list, int folder, const char *path, const struct buffer *known)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(CERTIFICATES_SIZE_MAX);

	if (!path || read_file_at(folder, path, &text) < 0)
		return;
	for (const char *begin, *end = buffer_text(&text);
	     (begin = strstr(end, PEM_BEGIN)) && (end = strstr(begin, PEM_END));) {
		size_t length = (size_t)(end - begin) + strlen(PEM_END);

		if (!known || !memmem(buffer_text(known), known->length, begin, length))
			buffer_printf(list, "%.*s\n", (int)length, begin);
	}
}

/* OpenSSL looks only at the files that are named by a hash. */
static void add_folders(struct buffer *list, const char *paths)
{
	AUTO_FREE char *copy = must_strdup(paths);

	for (char *rest = copy, *path; (path = strsep(&rest, ":"));) {
		AUTO_CLOSEDIR DIR *folder = opendir(path);

		for (struct dirent *entry; folder && (entry = readdir(folder));)
			if (fnmatch("????????.[0-9]", entry->d_name, 0) == 0)
				add_file(list, dirfd(folder), entry->d_name, list);
	}
}

void trust_read(struct trust *trust, const struct strings *named)
{
	const char *folders = getenv(X509_get_default_cert_dir_env());

	trust->usual = trust->extra = BUFFER_UP_TO(CERTIFICATES_SIZE_MAX);
	add_file(&trust->usual, AT_FDCWD,
	         getenv(X509_get_default_cert_file_env()) ?: X509_get_default_cert_file(), NULL);
	/* The system's folder holds what its file does. */
	if (folders || getenv(X509_get_default_cert_file_env()) || trust->usual.length == 0)
		add_folders(&trust->usual, folders ?: X509_get_default_cert_dir());
	for (const struct trust_variable *each = trust_variables; each->name; each++)
		add_file(&trust->extra, AT_FDCWD, getenv(each->name), each->adds ? NULL : &trust->usual);
	for (size_t i = 0; i < named->count; i++)
		add_file(&trust->extra, AT_FDCWD, named->items[i], &trust->usual);
}

static int write_list(int folder, const char *name, const struct buffer *list, struct error *error)
{
	AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	int r = file < 0 ? negative_errno() : write_all(file, list->data, list->length);

	return r < 0 ? FAIL(error, -r, "cannot write the jail's certificates: %s", strerror(-r)) : 0;
}

int trust_write_for_jail(const struct trust *trust, const struct authority *authority, int folder,
                         struct error *error)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(3 * CERTIFICATES_SIZE_MAX);

	authority_put_pem(authority, &list);
	buffer_append_text(&list, buffer_text(&trust->extra));
	int r = write_list(folder, BROKER_EXTRA_AUTHORITIES, &list, error);
	buffer_append_text(&list, buffer_text(&trust->usual));
	return r < 0 ? r : write_list(folder, BROKER_ALL_AUTHORITIES, &list, error);
}

static void add_to_store(X509_STORE *store, const struct buffer *list)
{
	BIO *text = BIO_new_mem_buf(buffer_text(list), (int)list->length);

	while (text && !BIO_eof(text)) {
		X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);

		if (certificate)
			X509_STORE_add_cert(store, certificate);
		X509_free(certificate);
	}
	BIO_free(text);
	ERR_clear_error();
}

SSL_CTX *trust_make_context(const struct trust *trust)
{
	SSL_CTX *context = tls_context_new(TLS_client_method());

	if (!context)
		return NULL;
	add_to_store(SSL_CTX_get_cert_store(context), &trust->usual);
	add_to_store(SSL_CTX_get_cert_store(context), &trust->extra);
	/* Companies often hand out an intermediate authority alone, which curl and Go accept. */
	X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	return context;
}

SSL *trust_new_client(SSL_CTX *context, const char *host)
{
	static const unsigned char spoken[] = "\x08http/1.1";
	SSL *tls = SSL_new(context);

	if (!tls || !SSL_set_tlsext_host_name(tls, host) || !SSL_set1_host(tls, host) ||
	    SSL_set_alpn_protos(tls, spoken, sizeof(spoken) - 1) != 0) {
		SSL_free(tls);
		return NULL;
	}
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	SSL_set_connect_state(tls);
	return tls;
}

void trust_free(struct trust *trust)
{
	buffer_free(&trust->usual);
	buffer_free(&trust->extra);
}
