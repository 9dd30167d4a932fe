#include "broker/login/endpoint.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/http.h>
#include <sys/socket.h>

#include "broker/http.h"
#include "broker/stream.h"
#include "common/cleanup.h"
#include "common/secret_spellings.h"
#include "common/text.h"

#define REPLY_SIZE_MAX ((size_t)256 << 10)
#define PORT "443"

static void release_bio(BIO **bio)
{
	BIO_free_all(*bio);
}

static void release_tls(SSL **tls)
{
	SSL_free(*tls);
}

static BIO *dial(const char *host, const char *port)
{
	const struct timeval patience = { .tv_sec = RENEWAL_WAIT_SECONDS };
	AUTO(release_bio) BIO *socket = BIO_new_connect(host);

	if (!socket || !BIO_set_conn_port(socket, port) || BIO_do_connect(socket) <= 0 ||
	    setsockopt((int)BIO_get_fd(socket, NULL), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) <
	            0)
		return NULL;
	return take_pointer(&socket);
}

static BIO *dial_through(const char *proxy, const char *target)
{
	char *pair = NULL, *host = NULL, *port = NULL;

	if (!OSSL_HTTP_parse_url(proxy, NULL, &pair, &host, &port, NULL, NULL, NULL, NULL))
		return NULL;

	char *rest = pair;
	AUTO_FREE char *user = percent_decode(strsep(&rest, ":")), *password = percent_decode(rest ?: "");
	AUTO(release_bio) BIO *socket = dial(host, port);
	bool is_open = socket && OSSL_HTTP_proxy_connect(socket, target, PORT, *user ? user : NULL, password,
	                                                 RENEWAL_WAIT_SECONDS, NULL, NULL);
	OPENSSL_free(pair);
	OPENSSL_free(host);
	OPENSSL_free(port);
	return is_open ? take_pointer(&socket) : NULL;
}

static char *make_body(const struct login *login, const struct login_question *question)
{
	AUTO(release_json)
	json_t *members = json_pack("{ss ss ss* ss*}", "grant_type", "refresh_token", "refresh_token",
	                            login_refresh_token(login), "client_id",
	                            question->client_id[0] ? question->client_id : NULL, "client_secret",
	                            question->client_secret[0] ? question->client_secret : NULL);
	struct buffer form = BUFFER_UP_TO(REPLY_SIZE_MAX);
	const char *name;
	json_t *value;

	if (!login->format->renews_by_form)
		return json_dumps(members, JSON_COMPACT);
	json_object_foreach(members, name, value)
	{
		buffer_printf(&form, "%s%s=", form.length > 0 ? "&" : "", name);
		for (const unsigned char *next = (const unsigned char *)json_string_value(value); *next;
		     next++)
			if (isalnum(*next) || strchr("-._~", *next))
				buffer_append_char(&form, (char)*next);
			else
				buffer_printf(&form, "%%%02X", *next);
	}
	return form.data;
}

static bool send_request(SSL *tls, const struct login *login, const struct login_question *question)
{
	const struct login_format *format = login->format;
	AUTO(buffer_free) struct buffer request = BUFFER_UP_TO(REPLY_SIZE_MAX);
	AUTO_FREE char *body = make_body(login, question);
	size_t written;

	if (!body)
		return false;
	buffer_printf(&request, "POST %s HTTP/1.1\r\n", format->token_path);
	http_put_field(&request, "Host", format->token_host);
	http_put_field(&request, "User-Agent", "agentjail/" AGENTJAIL_VERSION);
	http_put_field(&request, "Content-Type",
	               format->renews_by_form ? "application/x-www-form-urlencoded" : "application/json");
	http_put_field(&request, "Connection", "close");
	http_end_head(&request, FRAMING_LENGTH, strlen(body));
	buffer_append_text(&request, body);
	return SSL_write_ex(tls, request.data, request.length, &written);
}

/* Returns the status, or 0. The body is as much as came, and its JSON shows whether that is all. */
static unsigned read_reply(SSL *tls, struct buffer *body)
{
	AUTO(http_reader_free) struct http_reader reader = { 0 };
	enum http_piece piece = PIECE_NEEDS_MORE;
	struct cursor input = { 0 };
	char bytes[4096];

	http_reader_begin(&reader, HTTP_RESPONSE, false);
	while (piece != PIECE_END && piece != PIECE_MALFORMED && !body->overflowed) {
		if (input.left == 0) {
			input.next = (const uint8_t *)bytes;
			if (!SSL_read_ex(tls, bytes, sizeof(bytes), &input.left))
				break;
		}
		piece = http_read(&reader, &input);
		if (piece == PIECE_BODY)
			buffer_append(body, reader.body, reader.body_length);
		/* To stop at an interim answer would lose tokens that the server has rotated already. */
		if (piece == PIECE_END && reader.head.status < HTTP_STATUS_OK) {
			http_reader_begin(&reader, HTTP_RESPONSE, false);
			piece = PIECE_NEEDS_MORE;
		}
	}
	return reader.head.status;
}

json_t *endpoint_renew(const struct login *login, const struct login_question *question, SSL_CTX *context,
                       struct error *error)
{
	const char *host = login->format->token_host, *proxy = OSSL_HTTP_adapt_proxy(NULL, NULL, host, true);
	AUTO(buffer_free) struct buffer body = BUFFER_UP_TO(REPLY_SIZE_MAX);
	AUTO(release_tls) SSL *tls = context ? trust_new_client(context, host) : NULL;

	ERR_clear_error();
	BIO *socket = !tls ? NULL : proxy ? dial_through(proxy, host) : dial(host, PORT);
	if (socket)
		SSL_set_bio(tls, socket, socket);
	if (!socket || SSL_connect(tls) <= 0 || !send_request(tls, login, question)) {
		error_set(error, "no verified connection to %s: %s", host, tls_last_problem());
		return NULL;
	}

	unsigned status = read_reply(tls, &body);
	error_set(error, "%s answered with status %u and no token", host, status);
	return status == HTTP_STATUS_OK ? json_loadb(buffer_text(&body), body.length, 0, NULL) : NULL;
}
