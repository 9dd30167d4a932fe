#include "launcher/loop.h"

#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/memory.h"

struct loop {
	int epoll;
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

void loop_close(struct loop **loop)
{
	if (*loop)
		close((*loop)->epoll);
	free(take_pointer(loop));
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

int loop_change(struct loop *loop, struct watch *watch, uint32_t epoll_events)
{
	return control(loop, EPOLL_CTL_MOD, watch, epoll_events);
}

void loop_remove(struct loop *loop, struct watch *watch)
{
	(void)control(loop, EPOLL_CTL_DEL, watch, 0);
	for (int i = 0; i < loop->due_count; i++)
		if (loop->due[i].data.ptr == watch)
			loop->due[i].data.ptr = NULL;
}

int loop_turn(struct loop *loop, int timeout_ms)
{
	int count = epoll_wait(loop->epoll, loop->due, COUNT_OF(loop->due), timeout_ms);

	if (count < 0)
		return errno == EINTR ? 0 : negative_errno();
	loop->due_count = count;
	for (int i = 0; i < count; i++) {
		struct watch *watch = loop->due[i].data.ptr;

		if (watch)
			watch->handler(watch, loop->due[i].events);
	}
	loop->due_count = 0;
	return 0;
}
