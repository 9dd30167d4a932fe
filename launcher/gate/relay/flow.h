/* One direction of a relayed connection. Bytes go from socket to socket through a pipe, without a copy.
 * A flow has a pipe only while bytes are in it, so an idle connection costs none. When stalled flows hold
 * all the pipes, the others copy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPARE_PIPES_MAX 4

struct pipe_pool {
	int spare[SPARE_PIPES_MAX][2];
	size_t count;
	size_t lent;
};

struct flow {
	/* How many more bytes may be taken from the source. */
	int64_t allowance;
	/* The pipe is valid while this is not 0. */
	size_t buffered;
	int pipe[2];
	/* The source may have something to read, and the destination may have room. */
	bool readable;
	bool writable;
	/* The end has been passed on, or the destination takes no more. */
	bool is_done;
};

/* Moves what it can without waiting, but not so much that other work starves. Returns 1 if it could go
 * on, 0 if it must wait or has used its allowance, or -errno if the source has failed. */
int flow_move(struct flow *flow, struct pipe_pool *pool, int source, int destination);
void flow_free(struct flow *flow, struct pipe_pool *pool);
void pipe_pool_free(struct pipe_pool *pool);
