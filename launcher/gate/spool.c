#include "launcher/gate/spool.h"

#include <time.h>

#include "common/cleanup.h"
#include "launcher/gate/thread.h"

/* After a write the thread rests, so that a busy loop wakes it once a batch and not once an event. */
#define REST_US 10000

struct spool {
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
static void write_batch(struct spool *spool, struct buffer *spare)
{
	struct buffer batch = spool->lines;
	uint64_t dropped = spool->dropped;

	spool->lines = *spare;
	spool->dropped = 0;
	pthread_mutex_unlock(&spool->lock);
	(void)record_write_lines(&spool->record, batch.data, batch.length);
	if (dropped > 0) {
		spool->record.lost += dropped;
		spool->record.lost_cause = ENOBUFS;
		(void)record_write_lines(&spool->record, "", 0);
	}
	buffer_truncate(&batch, 0);
	*spare = batch;
	pthread_mutex_lock(&spool->lock);
}

static void rest(struct spool *spool)
{
	int64_t until = time_monotonic_us() + REST_US;
	struct timespec deadline = { until / 1000000, until % 1000000 * 1000 };

	if (!spool->is_closing)
		pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &deadline);
}

static void *write_until_closed(void *argument)
{
	AUTO(buffer_free) struct buffer spare = BUFFER_UP_TO(SPOOL_BYTES_MAX);
	struct spool *spool = argument;

	pthread_mutex_lock(&spool->lock);
	while (spool->lines.length > 0 || !spool->is_closing) {
		spool->is_idle = spool->lines.length == 0;
		if (spool->is_idle) {
			pthread_cond_wait(&spool->changed, &spool->lock);
		} else {
			write_batch(spool, &spare);
			rest(spool);
		}
	}
	pthread_mutex_unlock(&spool->lock);
	return NULL;
}

struct spool *spool_open(struct record *record)
{
	struct spool *spool = must_calloc(1, sizeof(*spool));

	spool->shared = record;
	spool->record = (struct record){ .fd = record->fd, .source = "gate" };
	spool->lines = BUFFER_UP_TO(SPOOL_BYTES_MAX);
	pthread_mutex_init(&spool->lock, NULL);
	pthread_cond_init(&spool->changed, NULL);
	return spool;
}

void spool_add(struct spool *spool, const char *line, size_t length)
{
	pthread_mutex_lock(&spool->lock);
	if (!buffer_append(&spool->lines, line, length))
		spool->dropped++;
	if (spool->is_idle)
		pthread_cond_signal(&spool->changed);
	spool->is_idle = false;
	pthread_mutex_unlock(&spool->lock);

	/* At a limit on threads the lines wait, for a later try or for the end of the run. */
	if (!spool->has_thread)
		spool->has_thread = thread_start(&spool->thread, write_until_closed, spool) == 0;
}

void spool_close(struct spool **closed)
{
	struct spool *spool = take_pointer(closed);

	pthread_mutex_lock(&spool->lock);
	spool->is_closing = true;
	pthread_cond_signal(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	if (spool->has_thread)
		pthread_join(spool->thread, NULL);
	else
		write_until_closed(spool);

	spool->shared->torn |= spool->record.torn;
	if (spool->record.lost > 0) {
		spool->shared->lost += spool->record.lost;
		spool->shared->lost_cause = spool->record.lost_cause;
	}
	buffer_free(&spool->lines);
	free(spool);
}
