#include "common/loop.h"

#include <poll.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/memory.h"

/* How many turns in a row may go to the favoured watch alone. */
#define STREAK_MAX 16

struct loop {
	int epoll;
	struct watch *favoured;
	int streak;
	struct epoll_event due[64];
	int due_count;
};

int loop_open(struct loop **loop)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0)
		return negative_errno();
	*loop = must_calloc(1, sizeof(**loop));
	(*loop)->epoll = epoll;
	return 0;
}

static int control(struct loop *loop, int operation, struct watch *watch, uint32_t epoll_events)
{
	struct epoll_event event = { .events = epoll_events, .data.ptr = watch };

	return epoll_ctl(loop->epoll, operation, watch->fd, &event) < 0 ? negative_errno() : 0;
}

int loop_add(struct loop *loop, struct watch *watch, uint32_t epoll_events)
{
	return control(loop, EPOLL_CTL_ADD, watch, epoll_events);
}

void loop_favour(struct loop *loop, struct watch *watch)
{
	loop->favoured = watch;
}

int loop_change(struct loop *loop, struct watch *watch, uint32_t epoll_events)
{
	return control(loop, EPOLL_CTL_MOD, watch, epoll_events);
}

void loop_remove(struct loop *loop, struct watch *watch)
{
	if (loop->favoured == watch)
		loop->favoured = NULL;
	(void)control(loop, EPOLL_CTL_DEL, watch, 0);
	for (int i = 0; i < loop->due_count; i++)
		if (loop->due[i].data.ptr == watch)
			loop->due[i].data.ptr = NULL;
}

/* True if the favoured watch has input; false once anything else is due, or the time is up. */
static bool await_favoured(const struct loop *loop, int timeout_ms)
{
	struct pollfd ready[] = { { .fd = loop->favoured->fd, .events = POLLIN },
		                  { .fd = loop->epoll, .events = POLLIN } };

	return poll(ready, COUNT_OF(ready), timeout_ms) > 0 && ready[0].revents & POLLIN;
}

int loop_turn(struct loop *loop, int timeout_ms)
{
	if (loop->favoured && loop->streak > 0) {
		if (await_favoured(loop, timeout_ms) && loop->streak++ < STREAK_MAX) {
			loop->favoured->handler(loop->favoured, EPOLLIN);
			return 0;
		}
		timeout_ms = 0;
	}
	loop->streak = 0;

	int count = epoll_wait(loop->epoll, loop->due, COUNT_OF(loop->due), timeout_ms);

	if (count < 0)
		return errno == EINTR ? 0 : negative_errno();
	loop->due_count = count;
	for (int i = 0; i < count; i++) {
		struct watch *watch = loop->due[i].data.ptr;

		if (watch == loop->favoured)
			loop->streak = 1;
		if (watch)
			watch->handler(watch, loop->due[i].events);
	}
	loop->due_count = 0;
	return 0;
}
