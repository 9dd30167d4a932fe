#include <gnutls/gnutls.h>

#include "exchange.h"

static unsigned repeats;

static size_t send_some(void *session, const char *bytes, size_t size)
{
	if (mode_is("corked"))
		gnutls_record_cork(session);
	ssize_t sent = gnutls_record_send(session, bytes, size);
	for (; sent == GNUTLS_E_AGAIN; repeats++) {
		wait_for(gnutls_transport_get_int(session), POLLOUT);
		sent = gnutls_record_send(session, NULL, 0);
	}
	if (sent < 0 || (mode_is("corked") && gnutls_record_uncork(session, GNUTLS_RECORD_WAIT) < 0))
		errx(1, "cannot write");
	return sent;
}

static size_t receive_some(void *session, char *bytes, size_t size)
{
	ssize_t received;

	while ((received = gnutls_record_recv(session, bytes, size)) == GNUTLS_E_AGAIN)
		wait_for(gnutls_transport_get_int(session), POLLIN);
	return received < 0 ? 0 : received;
}

int main(int argc, char **argv)
{
	gnutls_certificate_credentials_t credentials;
	gnutls_session_t session;

	read_arguments(argc, argv);
	gnutls_certificate_allocate_credentials(&credentials);
	for (int i = 3; i < argc; i++) {
		gnutls_init(&session, GNUTLS_CLIENT);
		gnutls_set_default_priority(session);
		gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials);
		gnutls_server_name_set(session, GNUTLS_NAME_DNS, argv[i], strlen(argv[i]));
		int fd = dial(argv[i]);
		gnutls_transport_set_int(session, fd);
		if (gnutls_handshake(session) < 0)
			errx(1, "no handshake with %s", argv[i]);
		if (mode_is("retried"))
			make_sends_block(fd);
		exchange(session, argv[i]);
		gnutls_deinit(session);
	}
	fprintf(stderr, "repeated writes: %u\n", repeats);
	return 0;
}
