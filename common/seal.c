#include "common/seal.h"

#include <fcntl.h>
#include <sha2.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/resolve.h"
#include "common/text.h"

#define HEADER "# agentjail seal 1\n"
/* Over ten million files. */
#define SEAL_SIZE_MAX ((size_t)1 << 30)
#define DIGEST_LENGTH (sizeof(struct digest) - 1)

static int digest_file(int fd, struct digest *digest)
{
	uint8_t bytes[65536];
	struct stat status;
	SHA2_CTX hash;
	ssize_t got;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -EINVAL;
	SHA256Init(&hash);
	while ((got = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof(bytes)))) > 0)
		SHA256Update(&hash, bytes, (size_t)got);
	SHA256End(&hash, digest->text);
	return got < 0 ? negative_errno() : 0;
}

static int is_sealed_entry(const struct dirent *entry)
{
	return !path_is_dot_entry(entry->d_name);
}

static int list_files(int folder, const char *prefix, struct buffer *list)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(folder, ".", &entries, is_sealed_entry, alphasort);
	int r = count < 0 ? negative_errno() : 0;

	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_CLOSE int fd =
		        r < 0 ? -1
		              : openat(folder, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		AUTO_FREE char *inner = must_format("%s%s/", prefix, entry->d_name);
		struct digest digest;

		if (r == 0)
			r = fd < 0 ? negative_errno() : digest_file(fd, &digest);
		if (r == 0)
			buffer_printf(list, "%s  %s%s\n", digest.text, prefix, entry->d_name);
		else if (r == -EINVAL && fd >= 0)
			r = list_files(fd, inner, list);
	}
	return r;
}

int seal_write(int folder, struct digest *digest)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(SEAL_SIZE_MAX);

	buffer_append_text(&list, HEADER);
	int r = list_files(folder, "", &list);
	if (r < 0 || list.overflowed)
		return r < 0 ? r : -EFBIG;
	SHA256Data((const uint8_t *)list.data, list.length, digest->text);
	AUTO_CLOSE int fd = openat(folder, SEAL_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd < 0 ? negative_errno() : write_all(fd, list.data, list.length);
}

static int open_within(const char *folder, const char *name)
{
	AUTO_FREE char *path = path_join(folder, name);

	return open_resolved(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

/* Returns the name on the line, or NULL if the line is none of a seal's. */
static const char *check_line(const char *folder, const char *line, const char *only, struct seal *seal)
{
	const char *name = strspn(line, "0123456789abcdef") == DIGEST_LENGTH
	                           ? text_after(line + DIGEST_LENGTH, "  ")
	                           : NULL;
	struct digest digest;

	if (!name || *name == '/' || strstr(name, ".."))
		return NULL;
	if (only && !text_equals(name, only))
		return name;
	AUTO_CLOSE int fd = open_within(folder, name);
	if (fd == -ENOENT)
		strings_add(&seal->missing, name);
	else if (fd < 0 || digest_file(fd, &digest) < 0 || !text_after(line, digest.text))
		strings_add(&seal->changed, name);
	return name;
}

void seal_check(const char *folder, const char *only, struct seal *seal)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(SEAL_SIZE_MAX);
	AUTO_FREE char *real = realpath(folder, NULL);
	AUTO_CLOSE int fd = real ? open_within(real, SEAL_FILE) : -ENOENT;
	bool has_events = false;

	*seal = (struct seal){ .state = fd == -ENOENT ? SEAL_ABSENT : SEAL_UNREADABLE };
	if (fd < 0 || read_file_at(AT_FDCWD, path_of_fd(fd).text, &list) < 0 ||
	    !text_after(buffer_text(&list), HEADER) || strlen(list.data) != list.length ||
	    !text_ends_with(list.data, "\n"))
		return;
	SHA256Data((const uint8_t *)list.data, list.length, seal->digest.text);
	for (char *rest = list.data + strlen(HEADER); *rest;) {
		const char *name = check_line(real, strsep(&rest, "\n"), only, seal);

		if (!name)
			return;
		has_events |= text_equals(name, RECORD_EVENTS_FILE);
	}
	if (has_events)
		seal->state = seal->changed.count + seal->missing.count > 0 ? SEAL_BROKEN : SEAL_WHOLE;
}

void seal_free(struct seal *seal)
{
	strings_free(&seal->changed);
	strings_free(&seal->missing);
}
