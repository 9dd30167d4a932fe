/* OpenSSL writes into the backlog and not to the socket. So a write never has to be repeated, and many
 * records leave in one system call. */
#include "broker/stream.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/error.h"

#define SOCKET_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	/* Many servers close without TLS's last alert. HTTP's framing tells whether a body is whole. */
	SSL_CTX_set_options(context,
	                    SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
	/* In the order that browsers have. Each byte is decrypted and encrypted again, so the faster one
	 * counts. */
	SSL_CTX_set_ciphersuites(
	        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
	SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	return context;
}

const char *tls_last_problem(void)
{
	return ERR_reason_error_string(ERR_peek_last_error()) ?: "the connection was lost";
}

/* As recv(), but it does not ask a socket that is known to be empty. */
static ssize_t receive(struct stream *stream, char *bytes, size_t size)
{
	errno = EAGAIN;
	ssize_t length = stream->is_readable ? recv(stream->watch.fd, bytes, size, MSG_DONTWAIT) : -1;

	if (length < (ssize_t)size && !stream->peer_has_closed)
		stream->is_readable = false;
	return length;
}

static int read_for_tls(BIO *bio, char *bytes, int size)
{
	ssize_t length = receive(BIO_get_data(bio), bytes, (size_t)size);

	BIO_clear_retry_flags(bio);
	if (length < 0 && errno == EAGAIN)
		BIO_set_retry_read(bio);
	if (length == 0)
		BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
	return (int)length;
}

static int write_for_tls(BIO *bio, const char *bytes, int length)
{
	struct stream *stream = BIO_get_data(bio);

	return buffer_append(&stream->backlog, bytes, (size_t)length) ? length : -1;
}

static long control_for_tls(BIO *bio, int command, long number, void *pointer)
{
	(void)number;
	(void)pointer;
	return command == BIO_CTRL_EOF ? BIO_test_flags(bio, BIO_FLAGS_IN_EOF) != 0
	                               : command == BIO_CTRL_FLUSH;
}

static BIO *new_bio(struct stream *stream)
{
	static BIO_METHOD *method;

	if (!method && (method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream"))) {
		BIO_meth_set_read(method, read_for_tls);
		BIO_meth_set_write(method, write_for_tls);
		BIO_meth_set_ctrl(method, control_for_tls);
	}

	BIO *bio = method ? BIO_new(method) : NULL;
	if (bio) {
		BIO_set_data(bio, stream);
		BIO_set_init(bio, 1);
	}
	return bio;
}

int stream_open(struct stream *stream, struct loop *loop, SSL *tls)
{
	BIO *bio = tls ? new_bio(stream) : NULL;

	stream->tls = tls;
	stream->backlog = BUFFER_UP_TO(STREAM_BACKLOG_MAX);
	stream->is_ready = !tls;
	if (tls && !bio)
		return -ENOMEM;
	if (tls) {
		SSL_set_bio(tls, bio, bio);
		SSL_set_read_ahead(tls, 1);
	}
	return loop_add(loop, &stream->watch, SOCKET_EVENTS);
}

void stream_note_events(struct stream *stream, uint32_t epoll_events)
{
	bool has_failed = epoll_events & (EPOLLERR | EPOLLHUP);

	stream->peer_has_closed |= has_failed || epoll_events & EPOLLRDHUP;
	stream->is_readable |= stream->peer_has_closed || epoll_events & EPOLLIN;
	stream->is_writable |= has_failed || epoll_events & EPOLLOUT;
}

void stream_wake(struct stream *stream, struct loop *loop)
{
	if (stream->watch.fd >= 0)
		(void)loop_change(loop, &stream->watch, SOCKET_EVENTS);
}

static void note_tls_failure(struct stream *stream, int result)
{
	int kind = SSL_get_error(stream->tls, result);
	long verification = SSL_get_verify_result(stream->tls);

	if (kind == SSL_ERROR_WANT_READ)
		return;
	stream->has_ended = true;
	if (verification != X509_V_OK)
		stream->problem = X509_verify_cert_error_string(verification);
	else if (kind != SSL_ERROR_ZERO_RETURN || !stream->is_ready)
		stream->problem = tls_last_problem();
	ERR_clear_error();
}

void stream_shake_hands(struct stream *stream)
{
	if (stream->is_ready || stream->has_ended)
		return;

	int result = SSL_do_handshake(stream->tls);
	stream->is_ready = result == 1;
	if (!stream->is_ready)
		note_tls_failure(stream, result);
	(void)stream_flush(stream);
}

static size_t read_plain(struct stream *stream, char *bytes, size_t size)
{
	ssize_t length = receive(stream, bytes, size);

	stream->has_ended = length == 0 || (length < 0 && errno != EAGAIN);
	if (length < 0 && stream->has_ended)
		stream->problem = "the connection was lost";
	return length > 0 ? (size_t)length : 0;
}

size_t stream_read(struct stream *stream, char *bytes, size_t size)
{
	size_t length = 0, more;

	if (!stream->is_ready || stream->has_ended)
		return 0;
	if (!stream->tls)
		return read_plain(stream, bytes, size);
	SSL_set_default_read_buffer_len(stream->tls, size);
	while (length < size && (stream->is_readable || SSL_has_pending(stream->tls))) {
		if (!SSL_read_ex(stream->tls, bytes + length, size - length, &more)) {
			note_tls_failure(stream, 0);
			break;
		}
		length += more;
	}
	return length;
}

static void stop_sending(struct stream *stream)
{
	stream->cannot_send = true;
	stream->sent = 0;
	buffer_free(&stream->backlog);
}

void stream_write(struct stream *stream, const char *bytes, size_t length)
{
	size_t written;

	if (length == 0 || stream->cannot_send)
		return;
	if (stream->tls ? !SSL_write_ex(stream->tls, bytes, length, &written)
	                : !buffer_append(&stream->backlog, bytes, length)) {
		ERR_clear_error();
		stop_sending(stream);
	}
	(void)stream_flush(stream);
}

bool stream_flush(struct stream *stream)
{
	struct buffer *backlog = &stream->backlog;

	while (stream->sent < backlog->length && stream->is_writable) {
		ssize_t length = send(stream->watch.fd, backlog->data + stream->sent,
		                      backlog->length - stream->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (length >= 0)
			stream->sent += (size_t)length;
		else if (errno == EAGAIN)
			stream->is_writable = false;
		else
			stop_sending(stream);
	}
	if (stream->sent < backlog->length)
		return false;
	stream->sent = 0;
	buffer_free(backlog);
	return true;
}

void stream_put_end(struct stream *stream)
{
	if (stream->tls && stream->is_ready && !stream->problem && !stream->cannot_send)
		SSL_shutdown(stream->tls);
	ERR_clear_error();
}

void stream_close(struct stream *stream, struct loop *loop, bool is_cut)
{
	if (stream->watch.fd < 0)
		return;
	if (is_cut)
		setsockopt(stream->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		           sizeof(struct linger));
	loop_remove(loop, &stream->watch);
	close_fd(&stream->watch.fd);
	SSL_free(take_pointer(&stream->tls));
	stop_sending(stream);
	stream->has_ended = true;
}
