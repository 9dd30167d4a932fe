#include "launcher/gate/flow.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/error.h"

/* A user's pipes are limited to 64 MiB in all, after which new ones are tiny: the jail's too. */
#define PIPE_SIZE (256 << 10)
#define MOVES_MAX 4

static int take_pipe(struct pipe_pool *pool, int ends[2])
{
	if (pool->count > 0) {
		memcpy(ends, pool->spare[--pool->count], sizeof(pool->spare[0]));
		return 0;
	}
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return negative_errno();
	(void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	return 0;
}

static void close_pipe(int ends[2])
{
	close(ends[0]);
	close(ends[1]);
}

static void return_pipe(struct pipe_pool *pool, int ends[2])
{
	if (pool->count < SPARE_PIPES_MAX)
		memcpy(pool->spare[pool->count++], ends, sizeof(pool->spare[0]));
	else
		close_pipe(ends);
}

void pipe_pool_free(struct pipe_pool *pool)
{
	while (pool->count > 0)
		close_pipe(pool->spare[--pool->count]);
}

void flow_free(struct flow *flow)
{
	if (flow->buffered > 0)
		close_pipe(flow->pipe);
	flow->buffered = 0;
}

static int fill(struct flow *flow, struct pipe_pool *pool, int source, int destination)
{
	size_t wanted = flow->allowance < PIPE_SIZE ? (size_t)flow->allowance : PIPE_SIZE;
	int r = take_pipe(pool, flow->pipe);

	if (r < 0)
		return r;
	ssize_t got = splice(source, NULL, flow->pipe[1], NULL, wanted, SPLICE_F_NONBLOCK);
	if (got > 0) {
		flow->buffered = (size_t)got;
		flow->allowance -= got;
		return 0;
	}
	r = got < 0 && errno != EAGAIN ? negative_errno() : 0;
	return_pipe(pool, flow->pipe);
	flow->readable = false;
	if (got == 0) {
		flow->is_done = true;
		shutdown(destination, SHUT_WR);
	}
	return r;
}

/* A destination that takes no more may still have said why, so the other direction goes on. */
static void drain(struct flow *flow, struct pipe_pool *pool, int destination)
{
	ssize_t sent = splice(flow->pipe[0], NULL, destination, NULL, flow->buffered, SPLICE_F_NONBLOCK);

	if (sent < 0 && errno == EAGAIN) {
		flow->writable = false;
	} else if (sent <= 0) {
		flow_free(flow);
		flow->is_done = true;
	} else if ((flow->buffered -= (size_t)sent) == 0) {
		return_pipe(pool, flow->pipe);
	}
}

static bool can_move(const struct flow *flow)
{
	return !flow->is_done && flow->writable &&
	       (flow->buffered > 0 || (flow->readable && flow->allowance > 0));
}

int flow_move(struct flow *flow, struct pipe_pool *pool, int source, int destination)
{
	for (int i = 0; i < MOVES_MAX && can_move(flow); i++) {
		int r = flow->buffered > 0 ? 0 : fill(flow, pool, source, destination);

		if (r < 0)
			return r;
		if (flow->buffered > 0)
			drain(flow, pool, destination);
	}
	return can_move(flow);
}
