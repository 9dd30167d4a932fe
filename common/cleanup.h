/* Scope-bound ownership, so that an early return leaks nothing. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(release_memory)
#define AUTO_CLOSE AUTO(close_fd)
#define AUTO_CLOSEDIR AUTO(close_directory)

static inline void release_memory(void *pointer_variable)
{
	free(*(void **)pointer_variable);
}

/* Closes *fd unless it is negative, marks it closed, and leaves errno alone. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void close_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

/* take_fd() and take_pointer() move a value out of an AUTO variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void *take_pointer(void *pointer_variable)
{
	void *taken = *(void **)pointer_variable;

	*(void **)pointer_variable = NULL;
	return taken;
}
