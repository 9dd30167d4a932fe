/* The gate's two kinds of helper thread: one that writes events, and a few that look up names. */
#pragma once

#include <pthread.h>

/* The thread takes no signals, which are the loop's business. Returns 0 or -errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
