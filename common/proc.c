#include "common/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"

#define PID_LIST_MAX ((size_t)64 << 20)

/* As proc(5) numbers them. */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_USER_TIME = 14,
	FIELD_CHILDREN_SYSTEM_TIME = 17,
	FIELD_START = 22,
	FIELD_RESIDENT = 24,
};

int proc_read(pid_t pid, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = must_format("/proc/%d/%s", pid, name);

	return read_file_at(AT_FDCWD, path, text);
}

int process_read_status(pid_t pid, struct process_status *status)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(4096);
	int r = proc_read(pid, "stat", &text);
	/* The process chooses its name, brackets and all, so count from the last one. */
	char *rest = r < 0 || !text.data ? NULL : strrchr(text.data, ')');

	if (!rest || !rest[1])
		return r < 0 ? r : -ESRCH;
	const char *name = text.data + strcspn(text.data, "(") + 1;
	*status = (struct process_status){ .state = rest[2] };
	snprintf(status->comm, sizeof(status->comm), "%.*s", (int)(rest - name), name);
	rest += 2;
	for (int field = FIELD_STATE; field <= FIELD_RESIDENT; field++) {
		if (!rest)
			return -EINVAL;
		int64_t number = strtoll(strsep(&rest, " "), NULL, 10);
		if (field == FIELD_PARENT)
			status->parent = (pid_t)number;
		else if (field >= FIELD_USER_TIME && field <= FIELD_CHILDREN_SYSTEM_TIME)
			status->cpu_ticks += number;
		else if (field == FIELD_START)
			status->start_ticks = number;
		else if (field == FIELD_RESIDENT)
			status->resident_pages = number;
	}
	return 0;
}

int process_filter_count(pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/status", pid);
	int64_t count = proc_read_number(path, "Seccomp_filters", 10);

	return count < 0 ? -1 : (int)count;
}

/* A process's name cannot forge a line: the kernel escapes its newlines. */
const char *proc_value(const struct buffer *text, const char *name)
{
	char label[32];
	int length = snprintf(label, sizeof(label), "\n%s:", name);
	const char *found = strstr(buffer_text(text), label);

	return found ? found + length : NULL;
}

bool proc_numbers(const struct buffer *text, const char *name, int base, uint64_t *numbers, size_t count)
{
	const char *next = proc_value(text, name);

	for (size_t i = 0; next && i < count; i++) {
		char *end;

		numbers[i] = strtoull(next, &end, base);
		next = end == next ? NULL : end;
	}
	return next != NULL;
}

int64_t proc_read_number(const char *path, const char *name, int base)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_TEXT_MAX);
	int r = read_file_at(AT_FDCWD, path, &text);
	const char *value = proc_value(&text, name);

	return r < 0 ? r : value ? strtoll(value, NULL, base) : -ENODATA;
}

char *proc_read_cgroup(int folder, const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PROC_TEXT_MAX);

	if (read_file_at(folder, path, &text) < 0)
		return NULL;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (text_after(line, "0::/"))
			return must_strdup(strchr(line, '/'));
	return NULL;
}

void pids_add(struct pids *pids, pid_t pid)
{
	pids->items = must_grow(pids->items, pids->count, sizeof(pid));
	pids->items[pids->count++] = pid;
}

int pids_read(struct pids *pids, int folder, const char *path)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(PID_LIST_MAX);
	int r = read_file_at(folder, path, &text);
	char *end;

	for (const char *next = buffer_text(&text);; next = end) {
		pid_t pid = (pid_t)strtol(next, &end, 10);

		if (end == next)
			return r;
		/* A cgroup lists the processes of other pid namespaces as 0. */
		if (pid > 0)
			pids_add(pids, pid);
	}
}

void pids_free(struct pids *pids)
{
	free(pids->items);
	*pids = (struct pids){ 0 };
}
