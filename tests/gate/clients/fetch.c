/* fetch http://HOST/: prints the response. Built statically with musl, whose resolver is its own. */
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM };
	char host[256], response[4096];

	if (argc != 2 || sscanf(argv[1], "http://%255[^/]", host) != 1 ||
	    getaddrinfo(host, "80", &hints, &found))
		return 1;
	int fd = socket(found->ai_family, SOCK_STREAM, 0);
	if (connect(fd, found->ai_addr, found->ai_addrlen) < 0)
		return 1;
	dprintf(fd, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", host);
	for (ssize_t got; (got = read(fd, response, sizeof(response))) > 0;)
		fwrite(response, 1, got, stdout);
	return 0;
}
