#include "launcher/gate/core/event_queue.h"

#include <time.h>

#include "common/cleanup.h"
#include "launcher/gate/core/thread.h"

/* After a write the thread rests, so that a busy loop wakes it once a batch and not once an event. */
#define REST_US 10000

struct event_queue {
	struct record *shared;
	/* The thread's own view of the same file. */
	struct record record;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buffer lines;
	uint64_t dropped;
	bool is_idle;
	bool is_closing;
};

/* Called with the lock held, which it gives up during the write. */
static void write_batch(struct event_queue *queue, struct buffer *spare)
{
	struct buffer batch = queue->lines;
	uint64_t dropped = queue->dropped;

	queue->lines = *spare;
	queue->dropped = 0;
	pthread_mutex_unlock(&queue->lock);
	(void)record_write_lines(&queue->record, batch.data, batch.length);
	if (dropped > 0) {
		queue->record.lost += dropped;
		queue->record.lost_cause = ENOBUFS;
		(void)record_write_lines(&queue->record, "", 0);
	}
	buffer_truncate(&batch, 0);
	*spare = batch;
	pthread_mutex_lock(&queue->lock);
}

static void rest(struct event_queue *queue)
{
	int64_t until = time_monotonic_us() + REST_US;
	struct timespec deadline = { until / 1000000, until % 1000000 * 1000 };

	if (!queue->is_closing)
		pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline);
}

static void *write_until_closed(void *argument)
{
	AUTO(buffer_free) struct buffer spare = BUFFER_UP_TO(EVENT_QUEUE_BYTES_MAX);
	struct event_queue *queue = argument;

	pthread_mutex_lock(&queue->lock);
	while (queue->lines.length > 0 || !queue->is_closing) {
		queue->is_idle = queue->lines.length == 0;
		if (queue->is_idle) {
			pthread_cond_wait(&queue->changed, &queue->lock);
		} else {
			write_batch(queue, &spare);
			rest(queue);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

struct event_queue *event_queue_open(struct record *record)
{
	struct event_queue *queue = must_calloc(1, sizeof(*queue));

	queue->shared = record;
	queue->record = (struct record){ .fd = record->fd, .source = "gate" };
	queue->lines = BUFFER_UP_TO(EVENT_QUEUE_BYTES_MAX);
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	return queue;
}

void event_queue_add(struct event_queue *queue, const char *line, size_t length)
{
	pthread_mutex_lock(&queue->lock);
	if (!buffer_append(&queue->lines, line, length))
		queue->dropped++;
	if (queue->is_idle)
		pthread_cond_signal(&queue->changed);
	queue->is_idle = false;
	pthread_mutex_unlock(&queue->lock);

	/* At a limit on threads the lines wait, for a later try or for the end of the run. */
	if (!queue->has_thread)
		queue->has_thread = thread_start(&queue->thread, write_until_closed, queue) == 0;
}

void event_queue_close(struct event_queue **closed)
{
	struct event_queue *queue = take_pointer(closed);

	pthread_mutex_lock(&queue->lock);
	queue->is_closing = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	if (queue->has_thread)
		pthread_join(queue->thread, NULL);
	else
		write_until_closed(queue);

	queue->shared->torn |= queue->record.torn;
	if (queue->record.lost > 0) {
		queue->shared->lost += queue->record.lost;
		queue->shared->lost_cause = queue->record.lost_cause;
	}
	buffer_free(&queue->lines);
	free(queue);
}
