#include "launcher/gate/core/state.h"

#include <sys/timerfd.h>

#include "common/cleanup.h"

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
