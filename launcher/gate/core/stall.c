#include "launcher/gate/core/stall.h"

#include <unistd.h>

#include "launcher/gate/core/thread.h"

/* Counted in sleeps, so that a suspended run does not seem stalled. */
#define STALL_SECONDS 3

/* The thread lasts as long as the process, so its state does too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct gate_config *busy_with;
static unsigned busy_seconds;
static bool has_thread;

static void *look_out(void *unused)
{
	for (;;) {
		sleep(1);
		pthread_mutex_lock(&lock);
		if (busy_with && ++busy_seconds > STALL_SECONDS)
			busy_with->on_stall(busy_with->stall_context);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void set_busy(const struct gate_config *config)
{
	pthread_mutex_lock(&lock);
	busy_with = config;
	busy_seconds = 0;
	pthread_mutex_unlock(&lock);
}

void stall_watch_begin(struct gate *gate)
{
	pthread_t thread;

	if (!has_thread && thread_start(&thread, look_out, NULL) == 0)
		has_thread = pthread_detach(thread) == 0;
	set_busy(&gate->config);
}

void stall_watch_end(void)
{
	set_busy(NULL);
}
