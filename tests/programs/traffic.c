/* A lean server and client, so that a benchmark measures what lies between them.
 *
 *   traffic serve NAME PORT [CERTIFICATE KEY]       answers "GET /SIZE" with that many bytes
 *   traffic http|tls ROUNDS NAME PORT SIZE [PROXY]  fetches that, on a new connection each round
 *   traffic connect ROUNDS                          connects to a listener of its own, and accepts
 *   traffic chmod ROUNDS PATH
 *
 * All but the first print the seconds that the rounds took. */
#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"

static char block[256 << 10];
static SSL_CTX *tls;

struct stream {
	int fd;
	SSL *session;
};

static long get(struct stream *stream)
{
	return stream->session ? SSL_read(stream->session, block, sizeof(block))
	                       : read(stream->fd, block, sizeof(block));
}

static long put(struct stream *stream, long length)
{
	return stream->session ? SSL_write(stream->session, block, length) : write(stream->fd, block, length);
}

static void finish(struct stream *stream)
{
	SSL_free(stream->session);
	close(stream->fd);
}

/* A process has one host, which is looked up once. */
static struct sockaddr_in address_of(const char *name, int port)
{
	static struct addrinfo *found;

	if (!found && getaddrinfo(name, NULL, &(struct addrinfo){ .ai_family = AF_INET }, &found) != 0)
		errx(1, "cannot find %s", name);
	struct sockaddr_in address = *(struct sockaddr_in *)found->ai_addr;
	address.sin_port = htons(port);
	return address;
}

static int listen_on(const char *name, int port)
{
	struct sockaddr_in address = address_of(name, port);
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (bind(fd, (void *)&address, sizeof(address)) < 0 || listen(fd, 4096) < 0)
		err(1, "listen");
	return fd;
}

static int connect_to(const char *name, int port)
{
	struct sockaddr_in address = address_of(name, port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, (void *)&address, sizeof(address)) < 0)
		err(1, "connect");
	return fd;
}

static void answer(struct stream *stream)
{
	if (tls) {
		SSL_set_fd(stream->session = SSL_new(tls), stream->fd);
		SSL_set_accept_state(stream->session);
	}
	if (get(stream) <= 0)
		return;
	long left = atol(block + strlen("GET /"));
	long sent = put(
	        stream,
	        sprintf(block, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %ld\r\n\r\n", left));
	for (; left > 0 && sent > 0; left -= sent)
		sent = put(stream, left < (long)sizeof(block) ? left : (long)sizeof(block));
}

static _Noreturn void serve(char **words)
{
	int listener = listen_on(words[0], atoi(words[1]));

	if (words[2]) {
		tls = SSL_CTX_new(TLS_server_method());
		SSL_CTX_use_certificate_chain_file(tls, words[2]);
		SSL_CTX_use_PrivateKey_file(tls, words[3], SSL_FILETYPE_PEM);
	}
	puts("ready");
	fflush(stdout);
	for (;;) {
		struct stream stream = { accept(listener, NULL, NULL), NULL };

		answer(&stream);
		finish(&stream);
	}
}

static void fetch(char **words)
{
	const char *name = words[0], *port = words[1], *size = words[2], *proxy = words[3];
	struct stream stream = { proxy ? connect_to(LOOPBACK, atoi(proxy)) : connect_to(name, atoi(port)),
		                 NULL };
	long received = 0;

	setsockopt(stream.fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (proxy) {
		put(&stream,
		    sprintf(block, "CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\n\r\n", name, port, name, port));
		for (long got = 0;
		     got < 2 || memcmp(block + got - 2, "\r\n", 2) || (got > 2 && block[got - 3] != '\n');)
			if ((got = get(&stream)) <= 0)
				errx(1, "the proxy hung up");
	}
	if (tls) {
		SSL_set_fd(stream.session = SSL_new(tls), stream.fd);
		SSL_set_tlsext_host_name(stream.session, name);
		SSL_set_connect_state(stream.session);
	}
	put(&stream, sprintf(block, "GET /%s HTTP/1.1\r\nHost: %s\r\n\r\n", size, name));
	for (long got; (got = get(&stream)) > 0;)
		received += got;
	if (received <= atol(size))
		errx(1, "the response was cut short");
	finish(&stream);
}

static void connect_to_self(char **words)
{
	static int listener, port = 7999;

	if (!listener)
		listener = listen_on(LOOPBACK, port);
	int fd = connect_to(LOOPBACK, port);
	close(accept(listener, NULL, NULL));
	close(fd);
}

static void change_mode(char **words)
{
	if (chmod(words[0], 0644) < 0)
		err(1, "chmod");
}

int main(int argc, char **argv)
{
	struct timespec start, end;

	if (argc < 3)
		return 2;
	signal(SIGPIPE, SIG_IGN);
	if (strcmp(argv[1], "serve") == 0)
		serve(argv + 2);
	if (strcmp(argv[1], "tls") == 0)
		tls = SSL_CTX_new(TLS_client_method());
	/* A system's settings may prefer a curve so slow that nothing else would show. */
	if (tls)
		SSL_CTX_set1_groups_list(tls, "X25519");

	void (*round)(char **) = strcmp(argv[1], "connect") == 0 ? connect_to_self
	                         : strcmp(argv[1], "chmod") == 0 ? change_mode
	                                                         : fetch;
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int left = atoi(argv[2]); left > 0; left--)
		round(argv + 3);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%f\n", (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9);
	return 0;
}
