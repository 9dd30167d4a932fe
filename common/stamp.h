/* Telling that a file has not changed, without reading it.
 *
 * A jail can set a file's other times and keep its size, but it cannot set the ctime. So only that and
 * the inode are trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct stamp {
	uint64_t inode;
	int64_t changed_ns;
};

static inline struct stamp stamp_of(const struct stat *status)
{
	uint64_t ns = (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec;

	return (struct stamp){ status->st_ino, (int64_t)ns };
}

static inline bool stamp_equals(struct stamp a, struct stamp b)
{
	return a.inode == b.inode && a.changed_ns == b.changed_ns;
}

/* The clock that the kernel stamps files with. It moves in ticks of a few milliseconds. */
int64_t stamp_clock_ns(void);
/* Whether any change after `now_ns` must give another stamp. One within the same tick need not. */
bool stamp_is_settled(struct stamp stamp, int64_t now_ns);
/* Whether the file system under `fd` moves the ctime at every change. */
bool stamp_is_reliable_on(int fd);
