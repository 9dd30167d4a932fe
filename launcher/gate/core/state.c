#include "launcher/gate/core/state.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "common/cleanup.h"

/* For the callers' cache, the relay's pipes, the resolver and the call in hand. */
#define RESERVED_DESCRIPTORS 160

/* The kernel gives out the lowest free number, so a high one means that all below it are in use. */
static bool is_reserved(const struct gate *gate, int fd)
{
	rlim_t limit = gate->descriptor_limit.rlim_max;

	return (rlim_t)fd >= limit - MIN(RESERVED_DESCRIPTORS, limit / 4);
}

int gate_keep_descriptor(struct gate *gate, int *fd)
{
	if (*fd < 0)
		return negative_errno();
	if (is_reserved(gate, *fd) && gate->shed && gate->shed(gate)) {
		AUTO_CLOSE int high = *fd;

		*fd = fcntl(high, F_DUPFD_CLOEXEC, 0);
	}
	if (*fd >= 0 && !is_reserved(gate, *fd))
		return 0;
	close_fd(fd);
	if (!gate->has_said_exhaustion)
		say("the jail has too many sockets open for a limit of %ju descriptors, so new ones fail; "
		    "raise it with ulimit -Hn",
		    (uintmax_t)gate->descriptor_limit.rlim_max);
	gate->has_said_exhaustion = true;
	return -EMFILE;
}

void gate_drop_watch(struct gate *gate, struct watch *watch)
{
	if (watch->fd >= 0)
		loop_remove(gate->config.loop, watch);
	close_fd(&watch->fd);
}

void gate_set_ticking(struct gate *gate, bool is_ticking)
{
	struct timespec period = { .tv_nsec = is_ticking ? TICK_US * 1000L : 0 };

	if (gate->is_ticking != is_ticking)
		timerfd_settime(gate->ticker.fd, 0, &(struct itimerspec){ period, period }, NULL);
	gate->is_ticking = is_ticking;
}

void gate_start_ticking(struct gate *gate)
{
	gate->wants_tick = true;
	gate_set_ticking(gate, true);
}
