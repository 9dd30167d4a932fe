/* Connecting a unix socket: to the jail's own listeners, and to others only by rule. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "common/cleanup.h"
#include "common/observer_protocol.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/gate/calls/handlers.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/core/parked.h"
#include "launcher/gate/files/paths.h"
#include "launcher/gate/net/listeners.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/net/unix_name.h"
#include "policy/hint.h"

/* The C library tries these on most lookups and does without them, so their refusal is no news. */
static const char *const routine_sockets[] = {
	"/var/run/nscd",        "/run/nscd",         "/run/systemd/resolve",  "/run/systemd/userdb",
	"/run/systemd/machine", "/run/avahi-daemon", "/var/run/avahi-daemon",
};

struct attempt {
	struct parked parked;
	int fd;
	/* The socket file, or -1 for an abstract name. */
	int file;
	struct socket_address address;
	int64_t deadline_us;
	/* The same for all attempts at one listener. */
	uint64_t listener_key;
	TAILQ_ENTRY(attempt) link;
};

/* The attempts that found a listener's backlog full, oldest first. Nothing signals when it has room, so they
 * are tried again: soon while they get through, and then less and less often. */
struct unix_waits {
	TAILQ_HEAD(, attempt) attempts;
	struct watch timer;
	long pause_us;
};

#define PAUSE_MIN_US 100

static bool is_routine(const char *path)
{
	for (size_t i = 0; path[0] == '/' && i < COUNT_OF(routine_sockets); i++)
		if (path_is_beneath(path, routine_sockets[i]) && !strstr(path, ".."))
			return true;
	return false;
}

static bool is_same_file(int file, const char *path)
{
	struct stat first, second;

	return path && fstat(file, &first) == 0 && stat(path, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* The observer would take a connection that the gate made for the supervisor's own. */
static bool is_observer(int file)
{
	return is_same_file(file, getenv(OBSERVER_SOCKET_VARIABLE)) || is_same_file(file, OBSERVER_SOCKET);
}

/* Leaves the verdict empty if nobody is there. */
static struct verdict judge(struct call *call, const struct attempt *attempt, const char *name, bool is_named)
{
	struct verdict verdict = { .reason = "the jail has no path to this socket" };

	if (is_named)
		verdict = policy_judge_socket(call->gate->config.policy, name);
	/* In its own home the jail can rename folders, and so bring another socket to an allowed path. */
	if (verdict.allowed && name[0] == '/' &&
	    policy_find_covering(call->gate->config.policy, KEY_PRIVATE, name) &&
	    !is_same_file(attempt->file, name))
		verdict = (struct verdict){ .reason = "not the socket that the rule names" };
	if (verdict.allowed)
		return verdict;

	int type = socket_option(attempt->fd, SOL_SOCKET, SO_TYPE);
	switch (listeners_unix_owner(call, attempt->file, &attempt->address, type)) {
	case OWNER_JAIL:
		return (struct verdict){ .allowed = true, .reason = "a listener in this jail" };
	case OWNER_NOBODY:
		return (struct verdict){ 0 };
	case OWNER_UNKNOWN:
		return verdict.rule ? verdict : (struct verdict){ .reason = OWNER_UNKNOWN_REASON };
	default:
		return verdict;
	}
}

/* From here on the socket file is known by its descriptor, so a rename or a new symlink changes nothing. */
static int open_socket_file(struct call *call, struct attempt *attempt, char path[PATH_MAX], bool *is_named)
{
	struct sockaddr_un *address = &attempt->address.local;

	attempt->file = caller_path_open(call, AT_FDCWD, path, true);
	if (attempt->file < 0)
		return attempt->file;
	*is_named = caller_path_of(call, attempt->file, path) == 0 && path[0] == '/';
	snprintf(address->sun_path, sizeof(address->sun_path), "%s", path_of_fd(attempt->file).text);
	attempt->address.length = sizeof(*address);
	return 0;
}

static int dial(struct gate *gate, const struct attempt *attempt)
{
	int r = socket_connect(attempt->fd, &attempt->address, NULL);

	if (r == 0 && socket_option(attempt->fd, SOL_SOCKET, SO_TYPE) != SOCK_DGRAM)
		retained_release(gate, attempt->fd);
	return r;
}

static int judge_and_dial(struct call *call, struct attempt *attempt)
{
	struct decision decision = { .type = "connect", .who = call_identity(call), .action = "connect" };
	bool is_named = true;
	char name[PATH_MAX];
	int r = 0;

	/* Asking makes the cookie, which the observer looks for during the connect. */
	decision.conn = socket_cookie(attempt->fd);
	snprintf(name, sizeof(name), "%s", unix_name_of(&attempt->address).text);
	if (attempt->address.local.sun_path[0] != '\0')
		r = open_socket_file(call, attempt, name, &is_named);
	attempt->listener_key = hash_text(0, name);
	if (r == 0 && is_observer(attempt->file)) {
		decision.verdict.reason = "the observer's socket is closed to every jail";
		is_named = false;
	} else if (r == 0) {
		decision.verdict = judge(call, attempt, name, is_named);
	}

	bool is_refused = !decision.verdict.allowed && (decision.verdict.rule || decision.verdict.reason);
	if (r == 0)
		r = decision.verdict.allowed ? dial(call->gate, attempt)
		    : is_refused             ? -EACCES
		                             : -ECONNREFUSED;
	if (!decision.verdict.allowed && is_routine(name))
		return r;

	AUTO_FREE char *hint = is_named ? hint_for_socket(name) : NULL;
	struct json_writer fields = events_fields(call->gate);
	decision.error = is_refused || r == -EAGAIN ? 0 : -r;
	decision.target = name;
	decision.hint = hint;
	json_put_string(&fields, "proto", "unix");
	json_put_string(&fields, "path", name);
	events_write(call->gate, &decision, &fields);
	return r;
}

/* An abstract name may have changed hands meanwhile, so it is judged again. */
static int64_t retry(struct parked *parked)
{
	struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

	if (attempt->file < 0 &&
	    !judge(&parked->call, attempt, unix_name_of(&attempt->address).text, true).allowed)
		return -ECONNREFUSED;

	int r = dial(parked->call.gate, attempt);
	return r == -EAGAIN && time_monotonic_us() < attempt->deadline_us ? CALL_TAKEN : r;
}

static void destroy(struct attempt *attempt)
{
	socket_close(&attempt->fd);
	close_fd(&attempt->file);
	free(attempt);
}

static void release(struct parked *parked)
{
	struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

	TAILQ_REMOVE(&parked->call.gate->unix_waits->attempts, attempt, link);
	destroy(attempt);
}

static void pause_for(struct unix_waits *waits, long pause_us)
{
	waits->pause_us = pause_us;
	timerfd_settime(waits->timer.fd, 0, &(struct itimerspec){ .it_value.tv_nsec = pause_us * 1000 },
	                NULL);
}

static void on_pause_over(struct watch *watch, uint32_t epoll_events)
{
	AUTO(table_free) struct table full = { 0 };
	struct unix_waits *waits = watch->context;
	long pause_us = MIN(2 * waits->pause_us, TICK_US);

	(void)epoll_events;
	for (struct attempt *next, *attempt = TAILQ_FIRST(&waits->attempts); attempt; attempt = next) {
		next = TAILQ_NEXT(attempt, link);
		if (table_get(&full, attempt->listener_key))
			continue;
		if (parked_retry(&attempt->parked))
			pause_us = PAUSE_MIN_US;
		else
			table_set(&full, attempt->listener_key, true);
	}
	pause_for(waits, TAILQ_EMPTY(&waits->attempts) ? 0 : pause_us);
}

static int64_t await_room(struct call *call, struct attempt *attempt)
{
	struct unix_waits *waits = call->gate->unix_waits;

	if (!waits) {
		waits = call->gate->unix_waits = must_calloc(1, sizeof(*waits));
		TAILQ_INIT(&waits->attempts);
		waits->timer =
		        (struct watch){ timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), on_pause_over, waits };
		/* Failing that, the ticks still retry. */
		(void)loop_add(call->gate->config.loop, &waits->timer, EPOLLIN);
	}
	if (waits->pause_us != PAUSE_MIN_US)
		pause_for(waits, PAUSE_MIN_US);
	TAILQ_INSERT_TAIL(&waits->attempts, attempt, link);
	attempt->deadline_us = socket_deadline_us(attempt->fd, SO_SNDTIMEO);
	return call_park(call, &attempt->parked);
}

int64_t connect_unix(struct call *call, int fd, const struct socket_address *address)
{
	struct attempt *attempt = must_calloc(1, sizeof(*attempt));
	bool is_valid = address->length > sizeof(sa_family_t) && address->length <= sizeof(address->local);

	*attempt = (struct attempt){
		.parked = { .retry = retry, .release = release }, .fd = fd, .file = -1, .address = *address
	};
	int r = is_valid ? judge_and_dial(call, attempt) : -EINVAL;
	if (r == -EAGAIN && socket_is_blocking(fd))
		return await_room(call, attempt);
	destroy(attempt);
	return r;
}

void unix_waits_close(struct gate *gate)
{
	if (gate->unix_waits)
		gate_drop_watch(gate, &gate->unix_waits->timer);
	free(take_pointer(&gate->unix_waits));
}
