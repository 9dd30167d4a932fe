#include "broker/login/stand_in.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"

static int copy_file(int from_folder, int to_folder, const char *name, const struct stat *status)
{
	AUTO_CLOSE int from = openat(from_folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO_CLOSE int to = from < 0 ? -1
	                             : openat(to_folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                                      status->st_mode & S_IRWXU);
	ssize_t length = to < 0 ? -1 : 1;

	while (length > 0)
		length = sendfile(to, from, NULL, (size_t)1 << 20);
	return length < 0 ? negative_errno() : 0;
}

/* The real folder's own symlinks are not to be seen in the jail, so this one leads all the way. */
static int link_to(const char *path, int stand_in)
{
	AUTO_FREE char *target = resolve_to_text(path);

	return symlinkat(target, stand_in, path_name(path)) < 0 && errno != EEXIST ? negative_errno() : 0;
}

static int add_entry(const struct credentials *credentials, int folder, const char *name, int stand_in)
{
	AUTO_FREE char *path = path_join(credentials->login_folder, name);
	struct stat status, login;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	if (fstatat(folder, credentials->login->file, &login, 0) == 0 && login.st_ino == status.st_ino)
		return 0;
	switch (login_stand_in_for(credentials->login, name, status.st_mode)) {
	case STAND_IN_NOTHING:
		return 0;
	case STAND_IN_COPY:
		return copy_file(folder, stand_in, name, &status);
	default:
		return link_to(path, stand_in);
	}
}

int stand_in_fill(const struct credentials *credentials, int stand_in, struct error *error)
{
	AUTO_CLOSEDIR DIR *folder = opendir(credentials->login_folder);
	int r = !folder                    ? negative_errno()
	        : *credentials->moved_file ? link_to(credentials->moved_file, stand_in)
	                                   : 0;

	/* An entry may go meanwhile, and one that the user cannot read is of no use to the agent. */
	for (struct dirent *entry;
	     (r >= 0 || r == -ENOENT || r == -EACCES) && folder && (entry = readdir(folder));)
		r = add_entry(credentials, dirfd(folder), entry->d_name, stand_in);
	if (!folder || (r < 0 && r != -ENOENT && r != -EACCES))
		return FAIL(error, -r, "cannot make a stand-in for %s: %s", credentials->login_folder,
		            strerror(-r));
	return 0;
}
