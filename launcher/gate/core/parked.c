#include "launcher/gate/core/parked.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/gate/core/caller.h"

#define PROC_FILE_MAX ((size_t)1 << 20)
/* The kernel's own "a signal came": it turns into EINTR or a restart, as the handler asks. */
#define RESTART_AFTER_SIGNAL (-512)
#define SIGNAL_BIT(signal) (1U << ((signal)-1))
/* A process's signal goes to its main thread, but for those of children, of profiling and of real time. */
#define SIGNALS_FOR_LEADER (INT32_MAX & ~(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM)))

/* A process's name is the first line of its status, with newlines escaped, so it cannot forge a field. */
static const char *find_field(const char *text, const char *name)
{
	char label[32];
	int length = snprintf(label, sizeof(label), "\n%s:", name);
	const char *found = strstr(text, label);

	return found ? found + length : NULL;
}

static uint64_t signal_set(const char *status, const char *name)
{
	const char *value = find_field(status, name);

	return value ? strtoull(value, NULL, 16) : 0;
}

static void read_status(pid_t thread, struct buffer *text)
{
	AUTO_FREE char *path = must_format("/proc/%d/status", thread);

	(void)read_file_at(AT_FDCWD, path, text);
}

static bool field_starts_with(const char *status, const char *name, const char *start)
{
	const char *value = find_field(status, name);

	return value && text_after(value, start);
}

/* A process does not count as stopped until each of its threads has. */
static bool is_stopping(pid_t process)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_FILE_MAX);

	read_status(process, &text);
	return field_starts_with(buffer_text(&text), "State", "\tT");
}

/* Once the gate has a call, only a fatal signal wakes the caller. So that Ctrl-C, Ctrl-Z and alarms still
 * end a long wait, the gate looks for a signal that the kernel has certainly given to this thread. For any
 * other thread, RESTART_AFTER_SIGNAL would come out as errno 512. */
static bool has_signal(const struct call *call)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_FILE_MAX);
	bool leads = call->identity->pid == call->thread;

	read_status(call->thread, &text);
	const char *status = buffer_text(&text);
	uint64_t pending = signal_set(status, "SigPnd");
	if (leads)
		pending |= signal_set(status, "ShdPnd") &
		           (field_starts_with(status, "Threads", "\t1\n") ? UINT64_MAX : SIGNALS_FOR_LEADER);
	return (pending & ~signal_set(status, "SigBlk")) != 0 || (!leads && is_stopping(call->identity->pid));
}

static void finish(struct parked *parked, int64_t result)
{
	if (parked->watch.fd >= 0)
		loop_remove(parked->call.gate->config.loop, &parked->watch);
	LIST_REMOVE(parked, link);

	struct call call = parked->call;
	parked->release(parked);
	call_answer(&call, result);
	identity_drop(&call.identity);
}

void parked_retry(struct parked *parked)
{
	int64_t result = call_is_waiting(&parked->call) ? parked->retry(parked) : -ESRCH;

	if (result != CALL_TAKEN)
		finish(parked, result);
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
	LIST_INSERT_HEAD(&call->gate->parked, parked, link);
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
	for (struct parked *next, *parked = LIST_FIRST(&gate->parked); parked; parked = next) {
		int64_t result = call_is_waiting(&parked->call) ? parked->retry(parked) : -ESRCH;

		next = LIST_NEXT(parked, link);
		if (result == CALL_TAKEN && has_signal(&parked->call))
			result = RESTART_AFTER_SIGNAL;
		if (result != CALL_TAKEN)
			finish(parked, result);
	}
	return !LIST_EMPTY(&gate->parked);
}

void parked_close(struct gate *gate)
{
	while (!LIST_EMPTY(&gate->parked))
		finish(LIST_FIRST(&gate->parked), -ENOSYS);
}
