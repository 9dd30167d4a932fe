/* Connecting a unix socket: to the jail's own listeners, and to others only by rule. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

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
};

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
	if (verdict.allowed)
		return verdict;

	bool is_datagram = socket_option(attempt->fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM;
	switch (listeners_unix_owner(call, attempt->file, &attempt->address, is_datagram)) {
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

/* The listener's backlog was full, and nothing signals when it has room. An abstract name may change
 * hands meanwhile, so it is judged again. */
static int64_t retry(struct parked *parked)
{
	struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

	if (attempt->file < 0 &&
	    !judge(&parked->call, attempt, unix_name_of(&attempt->address).text, true).allowed)
		return -ECONNREFUSED;

	int r = dial(parked->call.gate, attempt);
	return r == -EAGAIN && time_monotonic_us() < attempt->deadline_us ? CALL_TAKEN : r;
}

static void release(struct parked *parked)
{
	struct attempt *attempt = OWNER_OF(parked, struct attempt, parked);

	socket_close(&attempt->fd);
	close_fd(&attempt->file);
	free(attempt);
}

int64_t connect_unix(struct call *call, int fd, const struct socket_address *address)
{
	struct attempt *attempt = must_calloc(1, sizeof(*attempt));
	bool is_valid = address->length > sizeof(sa_family_t) && address->length <= sizeof(address->local);

	*attempt = (struct attempt){
		.parked = { .retry = retry, .release = release }, .fd = fd, .file = -1, .address = *address
	};
	int r = is_valid ? judge_and_dial(call, attempt) : -EINVAL;
	if (r == -EAGAIN && socket_is_blocking(fd)) {
		attempt->deadline_us = socket_deadline_us(fd, SO_SNDTIMEO);
		return call_park(call, &attempt->parked);
	}
	release(&attempt->parked);
	return r;
}
