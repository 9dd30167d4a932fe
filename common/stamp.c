#include "common/stamp.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <time.h>

#include "common/cleanup.h"

#define SECOND_NS ((int64_t)1000000000)

static const uint32_t unreliable_file_systems[] = {
	/* A write through a mapping that was read first moves no time. */
	TMPFS_MAGIC,
	RAMFS_MAGIC,
	/* These may report the mtime as the ctime. The numbers are exFAT's and FUSE's. */
	MSDOS_SUPER_MAGIC,
	V9FS_MAGIC,
	0x2011BAB0,
	0x65735546,
};

int64_t stamp_clock_ns(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

bool stamp_is_settled(struct stamp stamp, int64_t now_ns)
{
	/* A time with no fraction comes from a file system that counts in seconds, or in two. */
	return stamp.changed_ns < now_ns - (stamp.changed_ns % SECOND_NS == 0 ? 2 * SECOND_NS : 0);
}

bool stamp_is_reliable_on(int fd)
{
	struct statfs status;

	if (fstatfs(fd, &status) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(unreliable_file_systems); i++)
		if ((uint32_t)status.f_type == unreliable_file_systems[i])
			return false;
	return true;
}
