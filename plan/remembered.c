#include "plan/remembered.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/store.h"
#include "common/text.h"
#include "policy/profile.h"

#define FORMAT_LINE "# agentjail format 1"
#define HEADER_SIZE_MAX ((size_t)64 << 10)

char *remembered_path(const struct places *places, enum remembered kind, const char *workspace)
{
	AUTO_FREE char *name = must_format("%s.ini", store_workspace_key(workspace).text);

	return store_part_path(places, kind == REMEMBERED_RULES ? STORE_SAVED : STORE_TRUSTED, name);
}

/* The file's name is only a hash, so the header says whose it is. */
static char *workspace_line(const char *workspace)
{
	struct buffer line = BUFFER_UP_TO(HEADER_SIZE_MAX);

	buffer_append_text(&line, "# workspace: ");
	text_append_visible(&line, workspace, strlen(workspace));
	return line.data;
}

/* What follows `line` and its ending at the start of `text`, or NULL. */
static const char *after_line(const char *text, const char *line)
{
	const char *rest = text_after(text, line);

	return rest ? text_after(rest, "\n") ?: text_after(rest, "\r\n") : NULL;
}

int remembered_read(const char *path, const char *workspace, struct buffer *text, struct error *error)
{
	AUTO(buffer_free) struct buffer file = BUFFER_UP_TO(PROFILE_SIZE_MAX + HEADER_SIZE_MAX);
	int r = read_file_at(AT_FDCWD, path, &file);

	/* Inside a jail the folder is closed, and then it holds nothing for this process. */
	if (r == -ENOENT || r == -ENOTDIR || (r == -EACCES && access(path, F_OK) < 0))
		return 0;
	if (r < 0)
		return FAIL(error, EIO, "cannot read %s: %s", path, strerror(-r));

	const char *start = buffer_text(&file);
	const char *rest = after_line(text_after(start, "\xef\xbb\xbf") ?: start, FORMAT_LINE);
	if (!rest)
		return FAIL(error, EINVAL,
		            "%s does not start with '" FORMAT_LINE
		            "': it is damaged, or from a newer agentjail",
		            path);
	AUTO_FREE char *owner = workspace_line(workspace);
	if (!(rest = after_line(rest, owner)))
		return FAIL(error, EINVAL, "%s:2: expected '%s'", path, owner);
	if (!buffer_append(text, rest, file.length - (size_t)(rest - start)))
		return FAIL(error, EFBIG, "%s passes its limit of 1 MiB", path);
	return 1;
}

int remembered_lock(const char *path, struct error *error)
{
	AUTO_FREE char *folder = path_parent(path);
	AUTO_CLOSE int fd =
	        make_directories(folder, 0700) < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return FAIL_ERRNO(error, "cannot write in %s", folder);
	return take_fd(&fd);
}

int remembered_write(const char *path, const char *workspace, const struct buffer *text, struct error *error)
{
	AUTO(buffer_free) struct buffer file = BUFFER_UP_TO(PROFILE_SIZE_MAX + HEADER_SIZE_MAX);
	AUTO_FREE char *owner = workspace_line(workspace);

	buffer_printf(&file, FORMAT_LINE "\n%s\n", owner);
	buffer_append(&file, buffer_text(text), text->length);
	int r = text->overflowed || file.overflowed ? -EFBIG
	                                            : replace_file(path, file.data, file.length, 0600);
	return r < 0 ? FAIL(error, EIO, "cannot write %s: %s", path, strerror(-r)) : 0;
}
