/* The supervisor's event loop. A handler must never block. */
#pragma once

#include <stdint.h>

struct watch;
typedef void (*watch_handler)(struct watch *watch, uint32_t epoll_events);

/* Owned by the caller, usually inside a larger struct. It must stay in place while it is added. */
struct watch {
	int fd;
	watch_handler handler;
	void *context;
};

struct loop;

int loop_open(struct loop **loop);
int loop_add(struct loop *loop, struct watch *watch, uint32_t epoll_events);
/* For one added watch. While it is busy the loop waits for its input outside epoll, which would drop the
 * waker's request that the sleeper run on the same processor. */
void loop_favour(struct loop *loop, struct watch *watch);
int loop_change(struct loop *loop, struct watch *watch, uint32_t epoll_events);
/* After this the handler is not called again, so the watch may be freed, even from a handler. */
void loop_remove(struct loop *loop, struct watch *watch);
/* Waits once, for at most `timeout_ms` (-1: for ever), and calls the handlers that are due. */
int loop_turn(struct loop *loop, int timeout_ms);
