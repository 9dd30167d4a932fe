#include "launcher/gate/core/parked.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "launcher/gate/core/caller.h"

/* The kernel's own "a signal came": it turns into EINTR or a restart, as the handler asks. */
#define RESTART_AFTER_SIGNAL (-512)
/* Looking for a signal takes a read of /proc, so a crowd of calls takes turns. */
#define CHECKS_A_TICK 64
#define SIGNAL_BIT(signal) (1U << ((signal)-1))
/* A process's signal goes to its main thread, but for those of children, of profiling and of real time. */
#define SIGNALS_FOR_LEADER (INT32_MAX & ~(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM)))

static uint64_t status_number(const struct buffer *status, const char *name, int base)
{
	uint64_t number = 0;

	return proc_numbers(status, name, base, &number, 1) ? number : 0;
}

/* A process does not count as stopped until each of its threads has. */
static bool is_stopping(pid_t process)
{
	AUTO(buffer_free) struct buffer status = BUFFER_UP_TO(PROC_TEXT_MAX);
	const char *state = proc_read(process, "status", &status) == 0 ? proc_value(&status, "State") : NULL;

	return state && state[strspn(state, "\t")] == 'T';
}

/* Once the gate has a call, only a fatal signal wakes the caller. So that Ctrl-C, Ctrl-Z and alarms still
 * end a long wait, the gate looks for a signal that the kernel has certainly given to this thread. For any
 * other thread, RESTART_AFTER_SIGNAL would come out as errno 512. */
static bool has_signal(const struct call *call)
{
	AUTO(buffer_free) struct buffer status = BUFFER_UP_TO(PROC_TEXT_MAX);
	bool leads = call->identity->pid == call->thread;

	(void)proc_read(call->thread, "status", &status);
	uint64_t pending = status_number(&status, "SigPnd", 16);
	if (leads)
		pending |= status_number(&status, "ShdPnd", 16) &
		           (status_number(&status, "Threads", 10) == 1 ? UINT64_MAX : SIGNALS_FOR_LEADER);
	return (pending & ~status_number(&status, "SigBlk", 16)) != 0 ||
	       (!leads && is_stopping(call->identity->pid));
}

static void finish(struct parked *parked, int64_t result)
{
	if (parked->watch.fd >= 0)
		loop_remove(parked->call.gate->config.loop, &parked->watch);
	TAILQ_REMOVE(&parked->call.gate->parked, parked, link);
	parked->call.gate->parked_count--;

	struct call call = parked->call;
	parked->release(parked);
	call_answer(&call, result);
	identity_drop(&call.identity);
}

bool parked_retry(struct parked *parked)
{
	int64_t result = call_is_waiting(&parked->call) ? parked->retry(parked) : -ESRCH;

	if (result != CALL_TAKEN)
		finish(parked, result);
	return result != CALL_TAKEN;
}

static void on_ready(struct watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	parked_retry(watch->context);
}

int64_t call_park(struct call *call, struct parked *parked)
{
	identity_keep(call_identity(call));
	parked->call = *call;
	parked->watch = (struct watch){ .fd = -1, .handler = on_ready, .context = parked };
	TAILQ_INSERT_TAIL(&call->gate->parked, parked, link);
	call->gate->parked_count++;
	gate_start_ticking(call->gate);
	return CALL_TAKEN;
}

void parked_watch(struct parked *parked, int fd, uint32_t epoll_events)
{
	if (parked->watch.fd >= 0)
		return;
	parked->watch.fd = fd;
	/* Failing that, the ticks still retry. */
	if (loop_add(parked->call.gate->config.loop, &parked->watch, epoll_events | EPOLLET) < 0)
		parked->watch.fd = -1;
}

bool parked_tick(struct gate *gate)
{
	for (size_t left = MIN(gate->parked_count, CHECKS_A_TICK); left > 0; left--) {
		struct parked *parked = TAILQ_FIRST(&gate->parked);

		TAILQ_REMOVE(&gate->parked, parked, link);
		TAILQ_INSERT_TAIL(&gate->parked, parked, link);
		if (!parked_retry(parked) && has_signal(&parked->call))
			finish(parked, RESTART_AFTER_SIGNAL);
	}
	return gate->parked_count > 0;
}

void parked_close(struct gate *gate)
{
	while (gate->parked_count > 0)
		finish(TAILQ_FIRST(&gate->parked), -ENOSYS);
}
