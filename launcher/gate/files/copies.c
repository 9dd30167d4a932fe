/* Without the mounts layer, opens the cleaned copy of a settings file for a tool that insists on the file's
 * own path. This guards nothing: whatever slips past it, Landlock refuses the real file. */
#include <fcntl.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/gate/files/handlers.h"

/* The user may have replaced the file since the start, so its inode is looked up each time. */
static bool is_same_file(struct call *call, const struct path_argument *path, const char *known)
{
	AUTO_CLOSE int file = caller_path_open(call, path->folder, path->text, true);
	struct stat ours, theirs;

	return file >= 0 && fstat(file, &theirs) == 0 && stat(known, &ours) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static int64_t answer_with_text(struct call *call, const char *text, bool close_on_exec)
{
	AUTO_CLOSE int copy = memfd_create("settings", MFD_CLOEXEC);

	/* ssh refuses a file that others may write. */
	if (copy < 0 || fchmod(copy, S_IRUSR) < 0 || write_all(copy, text, strlen(text)) < 0)
		return CALL_CONTINUE;
	AUTO_CLOSE int reader = open(path_of_fd(copy).text, O_RDONLY | O_CLOEXEC);
	return reader >= 0 && call_answer_with_fd(call, reader, close_on_exec) >= 0 ? CALL_TAKEN
	                                                                            : CALL_CONTINUE;
}

int64_t answer_open_copy(struct call *call, const struct path_arguments *where)
{
	const struct strings *copies = call->gate->config.copies;
	int flags = call_int(call, where->flags - 1U);
	struct path_argument path;

	if ((flags & BEYOND_READING) || call_read_path(call, where, 0, &path) < 0)
		return CALL_CONTINUE;
	for (size_t i = 0; i < copies->count; i += 2)
		if (text_equals(path_name(path.text), path_name(copies->items[i])) &&
		    is_same_file(call, &path, copies->items[i]))
			return answer_with_text(call, copies->items[i + 1], flags & O_CLOEXEC);
	return CALL_CONTINUE;
}
