#include "common/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"

/* As proc(5) numbers them. */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_START = 22
};

static int read_proc_file(pid_t pid, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = must_format("/proc/%d/%s", pid, name);

	return read_file_at(AT_FDCWD, path, text);
}

int process_read_status(pid_t pid, struct process_status *status)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(4096);
	int r = read_proc_file(pid, "stat", &text);
	/* The process chooses its name, brackets and all, so count from the last one. */
	char *rest = r < 0 || !text.data ? NULL : strrchr(text.data, ')');

	if (!rest || !rest[1])
		return r < 0 ? r : -ESRCH;
	const char *name = text.data + strcspn(text.data, "(") + 1;
	snprintf(status->comm, sizeof(status->comm), "%.*s", (int)(rest - name), name);
	rest += 2;
	for (int number = FIELD_STATE; number <= FIELD_START; number++) {
		const char *field = strsep(&rest, " ");

		if (!field)
			return -EINVAL;
		if (number == FIELD_PARENT)
			status->parent = (pid_t)strtol(field, NULL, 10);
		if (number == FIELD_START)
			status->start_ticks = strtoll(field, NULL, 10);
	}
	return 0;
}

int process_filter_count(pid_t pid)
{
	static const char label[] = "\nSeccomp_filters:";
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO((size_t)1 << 20);
	const char *line =
	        read_proc_file(pid, "status", &text) < 0 ? NULL : strstr(buffer_text(&text), label);

	return line ? (int)strtol(line + strlen(label), NULL, 10) : -1;
}
