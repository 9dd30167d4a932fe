/* Plans by file identity, in a file that one user's workers share without locks. An entry that two of
 * them write at once fails its checksum, and counts as absent. */
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/text.h"
#include "observer/locate/locate.h"

/* A file may be in any of this many places, so that two busy files do not keep evicting each other. */
#define WAYS 4

/* The change time cannot be set, so a file that is rewritten in place gets a new identity. */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	int64_t size;
	struct timespec modified;
	struct timespec changed;
};

struct entry {
	struct file_identity identity;
	int64_t result;
	struct probe_plan plan;
	uint64_t checksum;
};

#define SETS (LOCATE_CACHE_SIZE / sizeof(struct entry) / WAYS)

static uint64_t checksum(const struct entry *entry)
{
	return text_hash(entry, offsetof(struct entry, checksum));
}

static bool is_sound(const struct entry *entry)
{
	return entry->checksum == checksum(entry) && entry->result <= 0 &&
	       entry->plan.count <= PLAN_PROBES_MAX && !entry->plan.refusal[PLAN_REFUSAL_SIZE - 1];
}

/* The way to replace: an empty one, or else that of the newest file. Passing downloads then take each
 * other's place, and the system's libraries stay. */
static size_t victim(const struct entry set[WAYS])
{
	size_t newest = 0;

	for (size_t way = 0; way < WAYS; way++) {
		if (!is_sound(&set[way]))
			return way;
		if (set[way].identity.changed.tv_sec > set[newest].identity.changed.tv_sec)
			newest = way;
	}
	return newest;
}

int locate_tls_cached(int cache, int fd, struct probe_plan *plan)
{
	struct entry set[WAYS], fresh;
	struct stat status;

	memset(plan, 0, sizeof(*plan));
	if (fstat(fd, &status) < 0)
		return negative_errno();
	fresh.identity = (struct file_identity){ status.st_dev, status.st_ino, status.st_size, status.st_mtim,
		                                 status.st_ctim };
	off_t place = (off_t)(text_hash(&fresh.identity, sizeof(fresh.identity)) % SETS * sizeof(set));
	if (pread(cache, set, sizeof(set), place) != (ssize_t)sizeof(set))
		return locate_tls(fd, plan);
	for (size_t way = 0; way < WAYS; way++) {
		if (!memcmp(&set[way].identity, &fresh.identity, sizeof(fresh.identity)) &&
		    is_sound(&set[way])) {
			*plan = set[way].plan;
			return (int)set[way].result;
		}
	}

	int result = locate_tls(fd, plan);
	if (result < 0 && result != -ENOEXEC)
		return result;
	fresh.result = result;
	fresh.plan = *plan;
	fresh.checksum = checksum(&fresh);
	/* A failure costs only the time to look again. */
	(void)!pwrite(cache, &fresh, sizeof(fresh), place + (off_t)(victim(set) * sizeof(fresh)));
	return result;
}
