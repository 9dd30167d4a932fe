#include "launcher/gate/net/retained.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/gate/core/caller.h"
#include "launcher/gate/net/sockets.h"

#define SWEEP_PERIOD_US 250000
/* A socket is in no descriptor table while it passes between processes, so one miss proves little. */
#define MISSES_BEFORE_DROP 3
#define CROWD_MIN 256

struct kept {
	/* By inode. */
	struct entry entry;
	struct gate *gate;
	struct watch watch;
	/* Where it was last seen. */
	pid_t holder;
	int number;
	unsigned misses;
	bool is_bound;
};

struct retained {
	struct table sockets;
	int64_t swept_us;
	/* With this many, those that are not found go at once. */
	size_t crowd;
};

static struct kept *find(const struct gate *gate, uint64_t inode)
{
	return gate->retained ? (struct kept *)table_find(&gate->retained->sockets, inode) : NULL;
}

static struct kept *find_copy(const struct gate *gate, int fd)
{
	return gate->retained ? find(gate, socket_inode(fd)) : NULL;
}

static void drop(struct kept *kept)
{
	table_remove(&kept->gate->retained->sockets, &kept->entry);
	if (kept->watch.handler)
		loop_remove(kept->gate->config.loop, &kept->watch);
	socket_close(&kept->watch.fd);
	free(kept);
}

static void search_process(struct gate *gate, pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/fd", pid);
	AUTO_CLOSEDIR DIR *folder = opendir(path);

	for (struct dirent *item; folder && (item = readdir(folder));) {
		char target[32] = "";
		const char *inode = readlinkat(dirfd(folder), item->d_name, target, sizeof(target) - 1) > 0
		                            ? text_after(target, "socket:[")
		                            : NULL;
		struct kept *kept = inode ? find(gate, strtoull(inode, NULL, 10)) : NULL;

		if (kept && kept->misses > 0) {
			kept->holder = pid;
			kept->number = (int)strtol(item->d_name, NULL, 10);
			kept->misses = 0;
		}
	}
}

/* False if the search could not be made. */
static bool search_all_processes(struct gate *gate)
{
	AUTO_CLOSEDIR DIR *folder = opendir("/proc");
	uint64_t pid = 0;

	for (struct dirent *item; folder && (item = readdir(folder));)
		if (parse_number(item->d_name, INT32_MAX, &pid) && (pid_t)pid != getpid())
			search_process(gate, (pid_t)pid);
	return folder != NULL;
}

static void sweep(struct gate *gate, bool only_bound, unsigned misses_allowed)
{
	struct table *sockets = &gate->retained->sockets;
	bool any_moved = false;

	FOR_EACH_ENTRY(entry, sockets) {
		struct kept *kept = (struct kept *)entry;

		if (only_bound && !kept->is_bound)
			continue;
		kept->misses =
		        socket_inode_of(kept->holder, kept->number) == entry->key ? 0 : kept->misses + 1;
		any_moved |= kept->misses > 0;
	}
	if (!any_moved || !search_all_processes(gate))
		return;
	FOR_EACH_ENTRY(entry, sockets) {
		struct kept *kept = (struct kept *)entry;

		if (kept->misses > misses_allowed && (kept->is_bound || !only_bound))
			drop(kept);
	}
}

void retained_keep(const struct call *call, int fd, int number)
{
	struct gate *gate = call->gate;
	struct kept *kept = must_calloc(1, sizeof(*kept));

	if (!gate->retained)
		gate->retained = must_calloc(1, sizeof(*gate->retained));
	struct retained *retained = gate->retained;
	if (retained->sockets.count >= retained->crowd + CROWD_MIN) {
		sweep(gate, false, 0);
		retained->crowd = 2 * retained->sockets.count;
	}
	*kept = (struct kept){ .entry.key = socket_inode(fd),
		               .gate = gate,
		               .watch.fd = fd,
		               .holder = call->thread,
		               .number = number };
	table_add(&retained->sockets, &kept->entry);
	gate_start_ticking(gate);
}

int64_t retained_make_socket(struct call *call)
{
	int type = call_int(call, 1);
	AUTO_CLOSE int fd = socket(call_int(call, 0), type | SOCK_CLOEXEC, call_int(call, 2));
	int r = gate_keep_descriptor(call->gate, &fd);
	int number = r < 0 ? r : call_answer_with_fd(call, fd, type & SOCK_CLOEXEC);

	if (number < 0)
		return number;
	retained_keep(call, take_fd(&fd), number);
	return CALL_TAKEN;
}

static int retained_find(const struct call *call, int number)
{
	struct stat status;

	if (stat(proc_path_of(call->thread, "fd", number).text, &status) < 0)
		return errno == ENOENT ? -EBADF : negative_errno();
	if (!S_ISSOCK(status.st_mode))
		return -ENOTSOCK;

	const struct kept *kept = find(call->gate, status.st_ino);
	if (!kept)
		return -ENOKEY;
	int copy = fcntl(kept->watch.fd, F_DUPFD_CLOEXEC, 0);
	return copy < 0 ? negative_errno() : copy;
}

int call_socket(struct call *call)
{
	if (gate_holds(call->gate, WHEN_NO_GETFD))
		return retained_find(call, call_int(call, 0));
	return call_copy_fd(call, call_int(call, 0));
}

void retained_release(struct gate *gate, int fd)
{
	struct kept *kept = find_copy(gate, fd);

	if (kept)
		drop(kept);
}

/* A socket that failed to connect stays, since the caller may try again with it. */
static bool has_connected(int fd)
{
	int state = socket_tcp_state(fd);

	return state != TCP_SYN_SENT && state != TCP_CLOSE;
}

static void on_handshake(struct watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	if (has_connected(watch->fd))
		drop(watch->context);
}

void retained_release_when_connected(struct gate *gate, int fd)
{
	struct kept *kept = find_copy(gate, fd);

	if (kept && has_connected(fd)) {
		drop(kept);
	} else if (kept && !kept->watch.handler) {
		kept->watch.handler = on_handshake;
		kept->watch.context = kept;
		(void)loop_add(gate->config.loop, &kept->watch, EPOLLOUT | EPOLLET);
	}
}

void retained_before_bind(const struct call *call)
{
	if (!call->gate->retained)
		return;
	sweep(call->gate, true, 0);

	struct kept *kept = find(call->gate, socket_inode_of(call->thread, call_int(call, 0)));
	if (kept)
		kept->is_bound = true;
}

bool retained_tick(struct gate *gate)
{
	struct retained *retained = gate->retained;

	if (retained && time_monotonic_us() - retained->swept_us >= SWEEP_PERIOD_US) {
		sweep(gate, false, MISSES_BEFORE_DROP - 1);
		retained->swept_us = time_monotonic_us();
	}
	return retained && retained->sockets.count > 0;
}

void retained_close(struct gate *gate)
{
	if (!gate->retained)
		return;
	FOR_EACH_ENTRY(entry, &gate->retained->sockets)
		drop((struct kept *)entry);
	table_free(&gate->retained->sockets);
	free(take_pointer(&gate->retained));
}
