#include "observer/core/listener.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/units.h"

#define FIRST_PASSED_FD 3

static bool variable_number(const char *name, uint64_t *number)
{
	const char *text = getenv(name);

	return text && parse_number(text, UINT32_MAX - 1, number);
}

static bool option_is(int socket, int option, int wanted)
{
	int value;
	socklen_t size = sizeof(value);

	return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 && value == wanted;
}

int listener_inherit(struct error *error)
{
	uint64_t pid, count;

	if (!variable_number("LISTEN_PID", &pid) || pid != (uint64_t)getpid() ||
	    !variable_number("LISTEN_FDS", &count))
		return -ENOENT;
	if (count != 1 || !option_is(FIRST_PASSED_FD, SO_DOMAIN, AF_UNIX) ||
	    !option_is(FIRST_PASSED_FD, SO_TYPE, SOCK_SEQPACKET) ||
	    !option_is(FIRST_PASSED_FD, SO_ACCEPTCONN, 1))
		return FAIL(error, EINVAL,
		            "the socket unit must have one ListenSequentialPacket= path, and Accept=no");
	if (fcntl(FIRST_PASSED_FD, F_SETFL, O_NONBLOCK) < 0)
		return FAIL_ERRNO(error, "cannot use the socket that was passed");
	return FIRST_PASSED_FD;
}

static int find_group(const char *name, gid_t *gid, struct error *error)
{
	const struct group *group = getgrnam(name ? name : OBSERVER_GROUP);
	uint64_t number = 0;

	if (group) {
		number = group->gr_gid;
	} else if (name) {
		if (!parse_number(name, UINT32_MAX - 1, &number))
			return FAIL(error, ENOENT, "there is no group '%s'", name);
	} else if (variable_number("SUDO_GID", &number)) {
		say("there is no group '" OBSERVER_GROUP "', so the socket is for your own group, %u",
		    (gid_t)number);
	} else {
		say("there is no group '" OBSERVER_GROUP
		    "', so the socket is for root's; --group names another");
	}
	*gid = (gid_t)number;
	return 0;
}

/* Only a socket that nothing answers is replaced. */
static int clear_path(const struct sockaddr_un *address, struct error *error)
{
	const char *path = address->sun_path;
	struct stat details;

	if (lstat(path, &details) < 0)
		return 0;
	if (!S_ISSOCK(details.st_mode))
		return FAIL(error, EEXIST, "%s exists, and is not a socket", path);
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (probe < 0 || connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED)
		return FAIL(error, EADDRINUSE, "something is listening on %s already", path);
	return unlink(path) < 0 ? FAIL_ERRNO(error, "cannot remove %s", path) : 0;
}

int listener_make(const char *path, const char *group, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	gid_t gid;

	if (!*path || strlen(path) >= sizeof(address.sun_path))
		return FAIL(error, ENAMETOOLONG, "a socket's path takes 1 to %zu bytes",
		            sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	int r = find_group(group, &gid, error);
	if (r == 0)
		r = clear_path(&address, error);
	if (r < 0)
		return r;
	AUTO_FREE char *folder = path_parent(path);
	umask(022);
	r = path[0] == '/' ? make_directories(folder, 0755) : 0;
	if (r < 0)
		return FAIL(error, -r, "cannot make %s: %s", folder, strerror(-r));
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	umask(0117);
	bool bound = listener >= 0 && bind(listener, (const struct sockaddr *)&address, sizeof(address)) == 0;
	umask(022);
	if (!bound || lchown(path, 0, gid) < 0 || listen(listener, SOMAXCONN) < 0)
		return FAIL_ERRNO(error, "cannot listen on %s", path);
	return take_fd(&listener);
}
