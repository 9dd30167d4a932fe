#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>

#include "exchange.h"

static SSL_CTX *context;
static unsigned repeats;

static bool must_repeat(SSL *ssl, int result)
{
	int error = SSL_get_error(ssl, result);

	if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
		return false;
	repeats += error == SSL_ERROR_WANT_WRITE;
	wait_for(SSL_get_fd(ssl), error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
	return true;
}

static size_t send_some(void *ssl, const char *bytes, size_t size)
{
	size_t sent;
	int result = mode_is("ex") ? SSL_write_ex(ssl, bytes, size, &sent) : SSL_write(ssl, bytes, size);

	if (result > 0)
		return mode_is("ex") ? sent : (size_t)result;
	if (!must_repeat(ssl, result))
		errx(1, "cannot write");
	return 0;
}

static size_t receive_some(void *ssl, char *bytes, size_t size)
{
	size_t received;
	int result;

	do {
		if (mode_is("peek"))
			SSL_peek(ssl, bytes, size);
		result =
		        mode_is("ex") ? SSL_read_ex(ssl, bytes, size, &received) : SSL_read(ssl, bytes, size);
	} while (result <= 0 && must_repeat(ssl, result));
	return result <= 0 ? 0 : mode_is("ex") ? received : (size_t)result;
}

static SSL *start(SSL *ssl, const char *host)
{
	SSL_set_fd(ssl, dial(host));
	SSL_set_tlsext_host_name(ssl, host);
	if (SSL_connect(ssl) != 1)
		errx(1, "no handshake with %s", host);
	return ssl;
}

static void interleave(char **hosts)
{
	SSL *first = start(SSL_new(context), hosts[0]), *second = start(SSL_new(context), hosts[1]);

	send_head(second, hosts[1]);
	send_head(first, hosts[0]);
	send_body(second);
	send_body(first);
	print_response(first);
	print_response(second);
}

static void *send_body_in_thread(void *ssl)
{
	send_body(ssl);
	return NULL;
}

static void in_thread(void *(*action)(void *), SSL *ssl)
{
	pthread_t thread;

	pthread_create(&thread, NULL, action, ssl);
	pthread_join(thread, NULL);
}

/* Leaves a session whose writes have all failed, while the thread goes on to other connections. */
static void fail_to_write(const char *host)
{
	SSL *ssl = start(SSL_new(context), host);

	shutdown(SSL_get_fd(ssl), SHUT_WR);
	if (SSL_write(ssl, body, body_size) > 0)
		errx(1, "the write should have failed");
}

static void converse(const char *host)
{
	static SSL *ssl;

	if (mode_is("failing"))
		fail_to_write(host);
	/* The old socket stays open, so only the new handshake shows that this is another session. */
	if (ssl && mode_is("cleared")) {
		SSL_set_session(ssl, NULL);
		SSL_clear(ssl);
	} else {
		SSL_free(ssl);
		ssl = SSL_new(context);
	}
	start(ssl, host);
	if (mode_is("partial"))
		SSL_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
	if (mode_is("partial") || mode_is("retried"))
		make_sends_block(SSL_get_fd(ssl));
	if (!mode_is("threads"))
		return exchange(ssl, host);
	send_head(ssl, host);
	in_thread(send_body_in_thread, ssl);
	in_thread(print_response, ssl);
}

int main(int argc, char **argv)
{
	read_arguments(argc, argv);
	signal(SIGPIPE, SIG_IGN);
	context = SSL_CTX_new(TLS_client_method());
	if (mode_is("interleaved"))
		interleave(argv + 3);
	else
		for (int i = 3; i < argc; i++)
			converse(argv[i]);
	fprintf(stderr, "repeated writes: %u\n", repeats);
	return 0;
}
