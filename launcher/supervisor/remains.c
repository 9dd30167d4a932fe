#include "launcher/supervisor/remains.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/store.h"
#include "common/text.h"
#include "launcher/confine/cgroup.h"
#include "launcher/conversation/view.h"
#include "launcher/supervisor/control.h"

#define LIST_SIZE_MAX ((size_t)64 << 10)

void remains_remove(const struct remains *remains)
{
	if (remains->temporary_folder)
		(void)remove_tree_at(AT_FDCWD, remains->temporary_folder);
	if (remains->broker_folder)
		(void)remove_tree_at(AT_FDCWD, remains->broker_folder);
	if (remains->view_file)
		view_remove(remains->view_file);
}

int remains_list(const struct remains *remains, const char *cgroup_folder, const char *fifo,
                 struct error *error)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(LIST_SIZE_MAX);
	AUTO_FREE char *path = must_format("%s" LIVE_REMAINS, fifo);
	struct utsname machine = { 0 };

	uname(&machine);
	const char *const fields[] = { machine.nodename, cgroup_folder, remains->temporary_folder,
		                       remains->broker_folder, remains->view_file };
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		buffer_printf(&list, "%s%c", fields[i] ?: "", '\0');

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* Unless it is locked, it stays empty, and a sweep passes over it. */
	if (fd < 0 || (flock(fd, LOCK_EX) == 0 && write_all(fd, list.data, list.length) < 0))
		return FAIL_ERRNO(error, "cannot write %s", path);
	(void)take_fd(&fd);
	return 0;
}

/* The list is out of every jail's reach. Even so, only names that a run gives are removed. */
static const char *take_path(struct cursor *cursor, const char *name_part)
{
	const char *path = cursor_text(cursor);

	return *path == '/' && strstr(path_name(path), name_part) ? path : NULL;
}

static bool holds_processes(const char *cgroup_folder)
{
	AUTO_CLOSE int fd = cgroup_folder ? open(cgroup_folder, O_PATH | O_CLOEXEC) : -1;

	return cgroup_read_number(&(struct cgroup){ .fd = fd }, "cgroup.events", "populated") > 0;
}

static void sweep_run(const char *path)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(LIST_SIZE_MAX);
	AUTO_CLOSE int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct utsname machine = { 0 };
	struct stat status;

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
	    status.st_uid != geteuid() || read_all(fd, &list) < 0 || list.length == 0)
		return;
	AUTO_FREE char *fifo = must_format("%.*s", (int)(strlen(path) - strlen(LIVE_REMAINS)), path);
	const char *id = path_name(fifo);
	struct cursor cursor = CURSOR_OVER(list.data, list.length);
	const char *owner = cursor_text(&cursor);
	const char *cgroup_folder = take_path(&cursor, id);
	struct remains remains;

	remains.temporary_folder = take_path(&cursor, "agentjail-");
	remains.broker_folder = take_path(&cursor, id);
	remains.view_file = take_path(&cursor, id);
	uname(&machine);
	/* A home can be shared by machines that do not see each other's locks. */
	if (cursor.overrun || !text_equals(owner, machine.nodename))
		return;
	if (holds_processes(cgroup_folder))
		say("ending what is left of run %s, whose supervisor was killed", id);
	cgroup_remove(&(struct cgroup){ .fd = -1, .folder = (char *)cgroup_folder });
	remains_remove(&remains);
	control_remove_files(fifo);
}

void remains_sweep(const struct places *places)
{
	AUTO_FREE char *live = store_part_path(places, STORE_LIVE, NULL);
	AUTO_CLOSEDIR DIR *folder = opendir(live);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_FREE char *path = path_join(live, entry->d_name);

		if (entry->d_name[0] != '.' && text_ends_with(path, LIVE_REMAINS))
			sweep_run(path);
	}
}
