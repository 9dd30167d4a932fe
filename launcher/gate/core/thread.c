#include "launcher/gate/core/thread.h"

#include <signal.h>

/* Name service modules keep large buffers on the stack. */
#define STACK_SIZE ((size_t)1 << 20)

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	int r = pthread_attr_setsigmask_np(&attributes, &all);
	if (r == 0)
		r = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	return -r;
}
