/* The gate's helper threads, which write events, look up names, and notice a stalled loop. */
#pragma once

#include <pthread.h>

/* The thread takes no signals, which are the loop's business. Returns 0 or -errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
