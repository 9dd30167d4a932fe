#include "report/render/stored_text.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/json_view.h"
#include "common/path.h"
#include "common/text.h"
#include "report/text/line.h"

static void add_lines(struct strings *lines, const char *at, const char *end)
{
	while (at < end) {
		const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
		size_t width = (size_t)(stop - at);
		struct buffer line = NEW_LINE;

		line_quote_bytes(&line, STYLE_DATA, at,
		                 width - (stop < end && width > 0 && stop[-1] == '\r'));
		strings_add_owned(lines, line_take(&line));
		at = stop + 1;
	}
}

static const char *start_of_character(const char *at, const char *first)
{
	for (int i = 0; i < 3 && at > first && ((uint8_t)*at & 0xc0) == 0x80; i++)
		at--;
	return at;
}

/* Where a model's request has its newest message: at the end of its list of messages, which the tools' long
 * descriptions may follow. For any other text, its end. */
static size_t end_of_newest(const char *bytes, size_t length)
{
	static const char *const lists[] = { "messages", "input", "contents" };
	struct view request = { bytes, length };

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		struct view list = view_get(request, lists[i]);

		if (list.length > 0)
			return (size_t)(list.bytes - bytes) + list.length;
	}
	return length;
}

static void add_cut(struct strings *lines, size_t length)
{
	if (length > 0)
		strings_add_owned(lines, said(STYLE_WARNING, "(%s cut here)", size_figure(length).text));
}

void text_lay_out(struct strings *lines, const char *bytes, size_t length, size_t clip)
{
	if (length <= clip) {
		add_lines(lines, bytes, bytes + length);
		return;
	}
	size_t newest = end_of_newest(bytes, length), stop = newest > clip ? newest : clip;
	const char *head_end = start_of_character(bytes + clip / 4, bytes);
	const char *tail = start_of_character(bytes + stop - (clip - clip / 4), head_end);
	const char *tail_end = stop < length ? start_of_character(bytes + stop, tail) : bytes + length;

	if (tail == head_end) {
		tail = bytes;
	} else {
		add_lines(lines, bytes, head_end);
		add_cut(lines, (size_t)(tail - head_end));
	}
	add_lines(lines, tail, tail_end);
	add_cut(lines, (size_t)(bytes + length - tail_end));
}

/* A record may come from anywhere, so it can name nothing but a plain file in its own bodies/, or a diff. */
int stored_text_read(const struct run *run, const char *name, struct buffer *body)
{
	const char *file = text_after(name, "bodies/");
	AUTO_FREE char *path = path_join(run->folder, file ? "bodies" : ".");

	if (!file && text_ends_with(name, ".diff"))
		file = name;
	if (!file || strchr(file, '/'))
		return -EINVAL;
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		return negative_errno();
	AUTO_CLOSE int place = openat(folder, file, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return place < 0 ? negative_errno() : read_file_at(AT_FDCWD, path_of_fd(place).text, body);
}

void stored_text_lay_out(struct strings *lines, const struct run *run, const char *name, size_t clip)
{
	AUTO(buffer_free) struct buffer body = BUFFER_UP_TO(BODY_MAX);
	int r = *name ? stored_text_read(run, name, &body) : 0;

	if (r < 0 && r != -EFBIG)
		strings_add_owned(lines,
		                  said(STYLE_WARNING, "(the body cannot be read: %s)",
		                       r == -EINVAL || r == -ELOOP ? "it is not a plain file in bodies/"
		                                                   : strerror(-r)));
	else
		text_lay_out(lines, buffer_text(&body), body.length, clip);
	if (r == -EFBIG)
		strings_add_owned(lines, said(STYLE_WARNING, "(cut after %s)", size_figure(BODY_MAX).text));
}
