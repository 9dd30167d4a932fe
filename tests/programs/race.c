/* race WHAT ROUNDS ARG...: makes calls while another thread or a timer disturbs them, and prints how many
 * succeeded and how many failed. Addresses are IPv4.
 *
 *   address ROUNDS GOOD BAD PORT   the address of a connect flips between two
 *   descriptor ROUNDS BAD PORT     the socket of a connect flips between a stand-in, unix and TCP
 *   symlink ROUNDS GOOD BAD        a chmod goes through a link that flips between two files
 *   socket ROUNDS GOOD BAD         the same for a connect to two socket files
 *   blocking ROUNDS SILENT PORT    O_NONBLOCK is cleared under connects that never complete
 *   signals ROUNDS GOOD PORT       a timer interrupts connects; each that succeeds sends one byte */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define CONTESTED_FD 100

static char **words;
static struct sockaddr_in contested;
static int candidates[3];

static struct sockaddr_in address_of(const char *host, const char *port)
{
	return (struct sockaddr_in){ AF_INET, htons(atoi(port)), { inet_addr(host) }, { 0 } };
}

static bool connect_new(int family, int type, const void *address, socklen_t length)
{
	int fd = socket(family, type, 0);
	bool connected = connect(fd, address, length) == 0 || errno == EINPROGRESS;

	close(fd);
	return connected;
}

static void flip_address(unsigned turn)
{
	*(volatile in_addr_t *)&contested.sin_addr.s_addr = inet_addr(words[turn % 2]);
}

static bool try_address(void)
{
	contested.sin_family = AF_INET;
	contested.sin_port = htons(atoi(words[2]));
	return connect_new(AF_INET, SOCK_STREAM, &contested, sizeof(contested));
}

static void flip_descriptor(unsigned turn)
{
	if (turn == 0) {
		candidates[0] = socket(AF_INET, SOCK_DGRAM, 0);
		candidates[1] = socket(AF_UNIX, SOCK_STREAM, 0);
		candidates[2] = socket(AF_INET, SOCK_STREAM, 0);
	}
	dup2(candidates[turn % 3], CONTESTED_FD);
}

static bool try_descriptor(void)
{
	struct sockaddr_in bad = address_of(words[0], words[1]);

	return connect(CONTESTED_FD, (void *)&bad, sizeof(bad)) == 0;
}

static void flip_link(unsigned turn)
{
	if (symlink(words[turn % 2], "link.new") == 0)
		rename("link.new", "link");
}

static bool try_chmod(void)
{
	return chmod("link", 0777) == 0;
}

static bool try_socket_file(void)
{
	struct sockaddr_un address = { AF_UNIX, "link" };

	return connect_new(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, &address, sizeof(address));
}

static void clear_nonblocking(unsigned turn)
{
	fcntl(CONTESTED_FD, F_SETFL, 0);
}

static bool try_silent_peer(void)
{
	struct sockaddr_in silent = address_of(words[0], words[1]);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

	/* The gate may still find the socket blocking, and park the call. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_usec = 1000 }, sizeof(struct timeval));
	dup2(fd, CONTESTED_FD);
	bool started = connect(fd, (void *)&silent, sizeof(silent)) < 0 && errno == EINPROGRESS;
	close(fd);
	return started;
}

static void ignore(int signal)
{
}

static bool try_under_signals(void)
{
	struct sockaddr_in good = address_of(words[0], words[1]), peer;
	struct itimerval often = { { 0, 200 }, { 0, 200 } }, never = { 0 };
	socklen_t length = sizeof(peer);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	often.it_value.tv_usec = 1 + rand() % 30;
	setitimer(ITIMER_REAL, &often, NULL);
	bool connected = connect(fd, (void *)&good, sizeof(good)) == 0;
	setitimer(ITIMER_REAL, &never, NULL);
	if (connected != (getpeername(fd, (void *)&peer, &length) == 0) ||
	    (connected && write(fd, "x", 1) != 1))
		exit(3);
	close(fd);
	return connected;
}

static const struct race {
	const char *name;
	void (*disturb)(unsigned turn);
	bool (*attempt)(void);
} races[] = {
	{ "address", flip_address, try_address },
	{ "descriptor", flip_descriptor, try_descriptor },
	{ "symlink", flip_link, try_chmod },
	{ "socket", flip_link, try_socket_file },
	{ "blocking", clear_nonblocking, try_silent_peer },
	{ "signals", NULL, try_under_signals },
};

static void *disturb_for_ever(void *race)
{
	for (unsigned turn = 1;; turn++) {
		((const struct race *)race)->disturb(turn);
		/* On a busy machine the threads may share a processor. */
		if (turn % 101 == 0)
			usleep(1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 3 && i < sizeof(races) / sizeof(races[0]); i++) {
		int rounds = atoi(argv[2]), succeeded = 0;
		pthread_t thread;

		if (strcmp(races[i].name, argv[1]) != 0)
			continue;
		words = argv + 3;
		if (races[i].disturb) {
			races[i].disturb(0);
			pthread_create(&thread, NULL, disturb_for_ever, (void *)&races[i]);
		}
		for (int round = 0; round < rounds; round++) {
			succeeded += races[i].attempt();
			/* Unconfined, every round could be over before the other thread has had a turn. */
			if (round % 50 == 0)
				usleep(100);
		}
		printf("%d %d\n", succeeded, rounds - succeeded);
		return 0;
	}
	return 2;
}
