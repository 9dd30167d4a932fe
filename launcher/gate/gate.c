#include "launcher/gate/gate.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "common/cleanup.h"
#include "launcher/gate/calls/traps.h"
#include "launcher/gate/core/events.h"
#include "launcher/gate/core/parked.h"
#include "launcher/gate/core/stall.h"
#include "launcher/gate/dns/dns_stream.h"
#include "launcher/gate/dns/lookup.h"
#include "launcher/gate/dns/resolver.h"
#include "launcher/gate/net/listeners.h"
#include "launcher/gate/net/names.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/retained.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/parser/parser.h"
#include "launcher/gate/relay/relay.h"
#include "launcher/gate/udp/udp_socket.h"

/* From Linux 6.6: the caller and the gate hand one processor back and forth. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* How long the end of a run waits for the relay to send what the jail left with it. */
#define LINGER_US 2000000

static void on_tick(struct watch *watch, uint32_t epoll_events)
{
	static bool (*const parts[])(struct gate *) = { parked_tick, relays_tick, retained_tick, events_tick,
		                                        callers_tick };
	struct gate *gate = watch->context;
	uint64_t ticks = 0;

	(void)epoll_events;
	if (read(watch->fd, &ticks, sizeof(ticks)) < 0)
		return;
	gate->wants_tick = false;
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (parts[i](gate))
			gate->wants_tick = true;
	gate_set_ticking(gate, gate->wants_tick);
}

static void on_notification(struct watch *watch, uint32_t epoll_events)
{
	struct seccomp_notif notification = { 0 };
	struct gate *gate = watch->context;

	/* No process is left under the filter. */
	if (!(epoll_events & EPOLLIN) && epoll_events & EPOLLHUP)
		loop_remove(gate->config.loop, watch);
	/* A signal may have taken the call back since it was announced. */
	if (!(epoll_events & EPOLLIN) || ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
		return;

	struct call call = { gate, notification.id, (pid_t)notification.pid, notification.data, NULL };
	stall_watch_begin(gate);
	call_answer(&call, trap_answer(&call));
	stall_watch_end();
	identity_drop(&call.identity);
}

static int start(struct gate *gate)
{
	struct rlimit *limit = &gate->descriptor_limit;
	struct loop *loop = gate->config.loop;

	/* A relayed connection takes two. The command was forked earlier, and keeps the caller's limit. */
	if (getrlimit(RLIMIT_NOFILE, limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit->rlim_max, limit->rlim_max });
	(void)ioctl(gate->notifications.fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
	            SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	gate->ticker.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	int r = gate->ticker.fd < 0 ? negative_errno() : loop_add(loop, &gate->ticker, EPOLLIN);
	if (r == 0)
		r = loop_add(loop, &gate->notifications, EPOLLIN);
	loop_favour(loop, &gate->notifications);
	return r < 0 ? r : watchdog_open();
}

int gate_open(const struct gate_config *config, int listener, struct gate **opened, struct error *error)
{
	AUTO(gate_close) struct gate *gate = must_calloc(1, sizeof(*gate));

	*gate = (struct gate){
		.config = *config,
		.notifications = { listener, on_notification, gate },
		.ticker = { -1, on_tick, gate },
		.root = -1,
	};
	TAILQ_INIT(&gate->parked);
	int r = start(gate);
	if (r < 0)
		return FAIL(error, EIO, "cannot start the gate: %s", strerror(-r));
	*opened = take_pointer(&gate);
	return 0;
}

static void linger(struct gate *gate)
{
	int64_t deadline = time_monotonic_us() + LINGER_US;

	while ((udp_sockets_are_open(gate) || relays_are_sending(gate)) && time_monotonic_us() < deadline)
		if (loop_turn(gate->config.loop, TICK_US / 1000) < 0)
			return;
}

void gate_close(struct gate **closed)
{
	AUTO_FREE struct gate *gate = take_pointer(closed);

	if (!gate)
		return;
	parked_close(gate);
	unix_waits_close(gate);
	gate_drop_watch(gate, &gate->notifications);
	retained_close(gate);
	linger(gate);

	relays_close(gate);
	resolver_close(gate);
	lookups_close(gate);
	dns_streams_close(gate);
	udp_sockets_close(gate);
	events_close(gate);
	callers_close(gate);
	listeners_close(gate);
	names_close(gate);
	parser_close(gate);
	netlink_close(gate);
	table_free(&gate->traced);
	gate_drop_watch(gate, &gate->ticker);
	close_fd(&gate->root);
	watchdog_close();
	setrlimit(RLIMIT_NOFILE, &gate->descriptor_limit);
}
