#include "launcher/changes/judge.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/sandbox.h"
#include "launcher/helpers/helpers.h"

#define DIFF_SIZE_MAX ((size_t)8 << 20)
#define DIFF_COUNT_MAX 1000
/* Past this in all, diffs are cut short. */
#define DIFFS_SIZE_MAX ((size_t)64 << 20)
#define SHORT_DIFF_SIZE ((size_t)16 << 10)

/* For each suspect in turn. The diff follows it. */
struct ruling {
	uint32_t matters, diff_length;
};

static int judge_all(const struct suspect *suspects, size_t count, int out)
{
	size_t diffs = 0, size = 0;
	struct error ignored;

	if (dup2(out, STDIN_FILENO) < 0)
		return negative_errno();
	closefrom(STDIN_FILENO + 1);
	int r = sandbox_enter(&(struct sandbox){ 0 }, &ignored);
	for (size_t i = 0; r >= 0 && i < count; i++) {
		AUTO(buffer_free)
		struct buffer diff = BUFFER_UP_TO(size < DIFFS_SIZE_MAX ? DIFF_SIZE_MAX : SHORT_DIFF_SIZE);
		bool matters = suspects[i].matters &&
		               changes_judge(&suspects[i].change, diffs < DIFF_COUNT_MAX ? &diff : NULL);
		struct ruling ruling = { matters, (uint32_t)diff.length };

		diffs += matters;
		size += diff.length;
		if ((r = write_all(STDIN_FILENO, &ruling, sizeof(ruling))) >= 0)
			r = write_all(STDIN_FILENO, diff.data, diff.length);
	}
	return r;
}

void judge_suspects(struct suspect *suspects, size_t count)
{
	AUTO(buffer_free) struct buffer answers = BUFFER_UP_TO(2 * DIFFS_SIZE_MAX);
	int ends[2];

	if (count == 0 || pipe2(ends, O_CLOEXEC) < 0)
		return;
	pid_t child = helper_fork();
	if (child == 0)
		_exit(judge_all(suspects, count, ends[1]) < 0);
	close(ends[1]);
	(void)read_all(ends[0], &answers);
	close(ends[0]);
	if (child > 0)
		helper_wait(child);

	struct cursor cursor = CURSOR_OVER(answers.data, answers.length);
	for (size_t i = 0; i < count && cursor.left >= sizeof(struct ruling); i++) {
		struct ruling ruling;

		memcpy(&ruling, cursor_bytes(&cursor, sizeof(ruling)), sizeof(ruling));
		const uint8_t *diff = cursor_bytes(&cursor, ruling.diff_length);
		suspects[i].matters &= ruling.matters != 0;
		suspects[i].diff = BUFFER_UP_TO(DIFF_SIZE_MAX);
		if (diff && ruling.diff_length > 0)
			buffer_append(&suspects[i].diff, diff, ruling.diff_length);
	}
}
