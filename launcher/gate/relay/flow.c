#include "launcher/gate/relay/flow.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/error.h"

/* A user's pipes are limited to 64 MiB in all, after which new ones are tiny: in every program of theirs. */
#define PIPE_SIZE (256 << 10)
#define PIPES_MAX 16
#define COPY_SIZE (64 << 10)
#define MOVES_MAX 4

static bool take_pipe(struct pipe_pool *pool, int ends[2])
{
	if (pool->count > 0)
		memcpy(ends, pool->spare[--pool->count], sizeof(pool->spare[0]));
	else if (pool->lent < PIPES_MAX && pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0)
		(void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	else
		return false;
	pool->lent++;
	return true;
}

static void close_pipe(int ends[2])
{
	close(ends[0]);
	close(ends[1]);
}

static void return_pipe(struct pipe_pool *pool, int ends[2], bool is_empty)
{
	pool->lent--;
	if (is_empty && pool->count < SPARE_PIPES_MAX)
		memcpy(pool->spare[pool->count++], ends, sizeof(pool->spare[0]));
	else
		close_pipe(ends);
}

void pipe_pool_free(struct pipe_pool *pool)
{
	while (pool->count > 0)
		close_pipe(pool->spare[--pool->count]);
}

void flow_free(struct flow *flow, struct pipe_pool *pool)
{
	if (flow->buffered > 0)
		return_pipe(pool, flow->pipe, false);
	flow->buffered = 0;
}

static size_t wanted(const struct flow *flow, int64_t most)
{
	return (size_t)(flow->allowance < most ? flow->allowance : most);
}

/* After a read that returned 0 or -1. */
static int note_dry_source(struct flow *flow, ssize_t got, int destination)
{
	flow->readable = false;
	if (got < 0)
		return errno == EAGAIN ? 0 : negative_errno();
	flow->is_done = true;
	shutdown(destination, SHUT_WR);
	return 0;
}

/* A destination that takes no more may still have said why, so the other direction goes on. */
static void note_unsent(struct flow *flow, ssize_t sent)
{
	flow->writable = false;
	flow->is_done = sent == 0 || errno != EAGAIN;
}

static int fill(struct flow *flow, struct pipe_pool *pool, int source, int destination)
{
	ssize_t got = splice(source, NULL, flow->pipe[1], NULL, wanted(flow, PIPE_SIZE), SPLICE_F_NONBLOCK);

	if (got > 0) {
		flow->buffered = (size_t)got;
		flow->allowance -= got;
		return 0;
	}
	int r = note_dry_source(flow, got, destination);
	return_pipe(pool, flow->pipe, true);
	return r;
}

static void drain(struct flow *flow, struct pipe_pool *pool, int destination)
{
	ssize_t sent = splice(flow->pipe[0], NULL, destination, NULL, flow->buffered, SPLICE_F_NONBLOCK);

	if (sent <= 0)
		note_unsent(flow, sent);
	else if ((flow->buffered -= (size_t)sent) == 0)
		return_pipe(pool, flow->pipe, true);
	if (flow->is_done)
		flow_free(flow, pool);
}

/* Peeks, and then discards only what the destination took, so that nothing is left to keep. */
static int copy(struct flow *flow, int source, int destination)
{
	char bytes[COPY_SIZE];
	ssize_t got = recv(source, bytes, wanted(flow, COPY_SIZE), MSG_PEEK);

	if (got <= 0)
		return note_dry_source(flow, got, destination);

	ssize_t sent = send(destination, bytes, (size_t)got, MSG_NOSIGNAL);
	if (sent <= 0) {
		note_unsent(flow, sent);
		return 0;
	}
	flow->allowance -= sent;
	return recv(source, bytes, (size_t)sent, MSG_TRUNC) == sent ? 0 : -EIO;
}

static bool can_move(const struct flow *flow)
{
	return !flow->is_done && flow->writable &&
	       (flow->buffered > 0 || (flow->readable && flow->allowance > 0));
}

int flow_move(struct flow *flow, struct pipe_pool *pool, int source, int destination)
{
	for (int i = 0; i < MOVES_MAX && can_move(flow); i++) {
		int r = 0;

		if (flow->buffered == 0)
			r = take_pipe(pool, flow->pipe) ? fill(flow, pool, source, destination)
			                                : copy(flow, source, destination);
		if (r < 0)
			return r;
		if (flow->buffered > 0)
			drain(flow, pool, destination);
	}
	return can_move(flow);
}
