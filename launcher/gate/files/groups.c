/* A user namespace maps one group, so the jail sees a file of any other as belonging to the overflow group. A
 * program that replaces such a file, as `sed -i` does, then asks for that group. This finds the one it means.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "launcher/gate/files/handlers.h"

/* The default of kernel.overflowgid. */
#define OVERFLOW_GROUP 65534
#define EXAMINED_COUNT_MAX 4096

/* The one unmapped group that the entries have. OVERFLOW_GROUP if they have several, and -1 if none. */
static gid_t find_common_group(const char *folder, bool are_descriptors)
{
	AUTO_CLOSEDIR DIR *stream = opendir(folder);
	gid_t found = (gid_t)-1, own = getegid();
	struct dirent *entry;
	struct stat status;

	for (size_t i = 0; stream && i < EXAMINED_COUNT_MAX && (entry = readdir(stream)); i++) {
		bool is_standard_stream = are_descriptors && entry->d_name[0] <= '2' && !entry->d_name[1];

		if (path_is_dot_entry(entry->d_name) || is_standard_stream ||
		    fstatat(dirfd(stream), entry->d_name, &status,
		            are_descriptors ? 0 : AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(status.st_mode) || status.st_gid == own)
			continue;
		if (found != (gid_t)-1 && found != status.st_gid)
			return OVERFLOW_GROUP;
		found = status.st_gid;
	}
	return found;
}

gid_t group_meant(struct call *call, int fd, gid_t asked)
{
	char path[PATH_MAX];

	if (asked != OVERFLOW_GROUP || asked == getegid() || gate_holds(call->gate, WHEN_NO_MOUNTS))
		return asked;
	/* The original is usually still open. If not, it lies beside its replacement. */
	snprintf(path, sizeof(path), "/proc/%d/fd", call->thread);
	gid_t group = find_common_group(path, true);
	if (group == (gid_t)-1 && caller_path_of(call, fd, path) == 0 && path[0] == '/') {
		AUTO_FREE char *parent = path_parent(path);
		AUTO_CLOSE int folder = caller_path_open(call, AT_FDCWD, parent, true);

		if (folder >= 0)
			group = find_common_group(path_of_fd(folder).text, false);
	}
	return group == (gid_t)-1 ? asked : group;
}
