#include "launcher/gate/net/sockets.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <time.h>

#include "common/cleanup.h"

#define WATCHDOG_NS 10000000
/* Ignored by default, and nobody else's concern: the supervisor owns no socket with urgent data. */
#define WATCHDOG_SIGNAL SIGURG

/* A signal handler is the whole process's, so its timer is too. */
static timer_t watchdog;
static bool has_watchdog;

int call_read_address_at(const struct call *call, uint64_t place, socklen_t length,
                         struct socket_address *address)
{
	*address = (struct socket_address){ .storage = { 0 }, .length = length };
	if (length < sizeof(sa_family_t) || length > sizeof(address->storage))
		return -EINVAL;
	return call_read(call, place, &address->storage, length);
}

int call_read_address(const struct call *call, unsigned index, struct socket_address *address)
{
	return call_read_address_at(call, call->data.args[index], (socklen_t)call_int(call, index + 1),
	                            address);
}

int call_write_address(const struct call *call, uint64_t place, uint64_t length_at,
                       const struct socket_address *address)
{
	socklen_t room = 0;
	int r = call_read(call, length_at, &room, sizeof(room));

	if (r == 0)
		r = call_write(call, place, &address->storage,
		               room < address->length ? room : address->length);
	if (r == 0 && room != address->length)
		r = call_write(call, length_at, &address->length, sizeof(address->length));
	return r;
}

static void interrupt(int signal)
{
	(void)signal;
}

static void mask_watchdog(int how)
{
	sigset_t signals;
	int saved = errno;

	sigemptyset(&signals);
	sigaddset(&signals, WATCHDOG_SIGNAL);
	pthread_sigmask(how, &signals, NULL);
	errno = saved;
}

/* The timer is never stopped, since setting one is slow in a virtual machine. Its signal is blocked instead,
 * and while that is pending the kernel lets the timer rest. */
int watchdog_open(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WATCHDOG_SIGNAL };
	struct sigaction without_restart = { .sa_handler = interrupt };
	struct itimerspec period = { { 0, WATCHDOG_NS }, { 0, WATCHDOG_NS } };

	event._sigev_un._tid = gettid();
	mask_watchdog(SIG_BLOCK);
	if (sigaction(WATCHDOG_SIGNAL, &without_restart, NULL) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &event, &watchdog) < 0)
		return negative_errno();
	has_watchdog = true;
	return timer_settime(watchdog, 0, &period, NULL) < 0 ? negative_errno() : 0;
}

void watchdog_close(void)
{
	if (has_watchdog)
		timer_delete(watchdog);
	has_watchdog = false;
}

void watchdog_arm(void)
{
	mask_watchdog(SIG_UNBLOCK);
}

void watchdog_disarm(void)
{
	mask_watchdog(SIG_BLOCK);
}

/* O_NONBLOCK is shared with the jail, which could clear it just before the call: hence the watchdog. */
static int connect_briefly(int fd, const struct socket_address *address)
{
	watchdog_arm();
	int r = connect(fd, &address->any, address->length) < 0 ? negative_errno() : 0;
	watchdog_disarm();

	if (r == -EINTR)
		return address->any.sa_family == AF_UNIX ? -EAGAIN : -EINPROGRESS;
	return r;
}

int socket_connect(int fd, const struct socket_address *address, struct endpoint *local)
{
	int flags = fcntl(fd, F_GETFL);

	if (!(flags & O_NONBLOCK))
		fcntl(fd, F_SETFL, flags | O_NONBLOCK);
	int r = connect_briefly(fd, address);
	/* Now, since collecting a failure wipes the socket's address. */
	if (local)
		(void)socket_local_endpoint(fd, local);
	if (!(flags & O_NONBLOCK) && r == -EINPROGRESS)
		r = socket_finish_connect(fd);
	r = r == -EALREADY ? -EINPROGRESS : r;
	if (!(flags & O_NONBLOCK))
		fcntl(fd, F_SETFL, flags);
	return r;
}

/* Connecting to no address cannot start a connection. It only reports on the earlier one. */
int socket_finish_connect(int fd)
{
	int r = connect_briefly(
	        fd, &(struct socket_address){ .any.sa_family = AF_INET, .length = sizeof(sa_family_t) });

	if (r != -EINVAL && r != -EAFNOSUPPORT)
		return r;
	/* A security module turned the empty address away before TCP saw it. */
	int state = socket_tcp_state(fd);
	if (state == TCP_SYN_SENT)
		return -EALREADY;
	r = socket_option(fd, SOL_SOCKET, SO_ERROR);
	return r > 0 ? -r : state == TCP_CLOSE ? -ECONNABORTED : 0;
}

/* The last close of a socket waits as long as its SO_LINGER says. */
void socket_close(int *fd)
{
	if (*fd < 0)
		return;
	watchdog_arm();
	close_fd(fd);
	watchdog_disarm();
}

static int read_option(int fd, int level, int name, void *value, socklen_t size)
{
	return getsockopt(fd, level, name, value, &size) < 0 ? negative_errno() : 0;
}

int socket_option(int fd, int level, int name)
{
	int value = 0;
	int r = read_option(fd, level, name, &value, sizeof(value));

	return r < 0 ? r : value;
}

int socket_set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) < 0 ? negative_errno() : 0;
}

uint64_t socket_cookie(int fd)
{
	uint64_t cookie = 0;

	(void)read_option(fd, SOL_SOCKET, SO_COOKIE, &cookie, sizeof(cookie));
	return cookie;
}

uint64_t socket_inode(int fd)
{
	struct stat status;

	return fstat(fd, &status) < 0 ? 0 : status.st_ino;
}

int socket_tcp_state(int fd)
{
	uint8_t first_byte_of_info = 0;
	int r = read_option(fd, IPPROTO_TCP, TCP_INFO, &first_byte_of_info, 1);

	return r < 0 ? r : first_byte_of_info;
}

bool socket_is_blocking(int fd)
{
	return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

int64_t socket_deadline_us(int fd, int timeout_option)
{
	struct timeval timeout = { 0 };

	(void)read_option(fd, SOL_SOCKET, timeout_option, &timeout, sizeof(timeout));
	if ((timeout.tv_sec == 0 && timeout.tv_usec == 0) || timeout.tv_sec > INT32_MAX)
		return INT64_MAX;
	return time_monotonic_us() + timeout.tv_sec * 1000000 + timeout.tv_usec;
}

int socket_local_address(int fd, struct socket_address *address)
{
	*address = (struct socket_address){ .storage = { 0 }, .length = sizeof(address->storage) };
	return getsockname(fd, &address->any, &address->length) < 0 ? negative_errno() : 0;
}

int socket_local_endpoint(int fd, struct endpoint *endpoint)
{
	struct socket_address address;
	int r = socket_local_address(fd, &address);

	return r < 0 ? r : endpoint_parse(&address, endpoint);
}
