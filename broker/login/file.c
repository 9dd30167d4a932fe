#include "broker/login/file.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "broker/login/endpoint.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"

#define FILE_SIZE_MAX ((size_t)1 << 20)
#define RESERVED_BYTES ((size_t)64 << 10)
#define RETRY_MS 50
/* Codex rewrites its file in place, so it can be caught half written. */
#define READ_TRIES 5
#define LOCK_TRIES (1000 * 2 * RENEWAL_WAIT_SECONDS / RETRY_MS)
/* A holder that lives keeps touching its lock. */
#define LOCK_STALE_SECONDS 30

int login_file_read(struct login *login, int folder, struct error *error)
{
	const char *name = login->format->file;

	json_decref(take_pointer(&login->document));
	for (int tries = 0; tries < READ_TRIES; tries++, poll(NULL, 0, RETRY_MS)) {
		AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(FILE_SIZE_MAX);
		int r = read_file_at(folder, name, &text);

		if (r < 0)
			return r == -ENOENT ? 0 : FAIL(error, -r, "cannot read %s: %s", name, strerror(-r));
		login->document = json_loads(
		        text_after(buffer_text(&text), "\xef\xbb\xbf") ?: buffer_text(&text), 0, NULL);
		if (json_is_object(login->document))
			return 0;
		json_decref(take_pointer(&login->document));
	}
	/* Not the parser's own words, which quote the file. */
	return FAIL(error, EBADMSG, "%s is not a JSON object; log in again outside the jail", name);
}

int replacement_prepare(struct replacement *replacement, int folder, const char *name, struct error *error)
{
	static const char filler[RESERVED_BYTES];

	*replacement = (struct replacement){ folder, -1, must_format("%s.agentjail-%d", name, getpid()) };
	unlinkat(folder, replacement->name, 0);
	replacement->file = openat(folder, replacement->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	int r = replacement->file < 0 ? negative_errno()
	                              : write_all(replacement->file, filler, sizeof(filler));
	return r < 0 ? FAIL(error, -r, "cannot write beside %s: %s", name, strerror(-r)) : 0;
}

int replacement_commit(struct replacement *replacement, const json_t *document, const char *name,
                       struct error *error)
{
	AUTO_FREE char *text = json_dumps(document, JSON_INDENT(2));
	int file = replacement->file;

	if (!text || lseek(file, 0, SEEK_SET) < 0 || write_all(file, text, strlen(text)) < 0 ||
	    ftruncate(file, (off_t)strlen(text)) < 0 || fsync(file) < 0 ||
	    renameat(replacement->folder, replacement->name, replacement->folder, name) < 0)
		return FAIL_ERRNO(error, "cannot replace %s", name);
	return 0;
}

void replacement_abandon(struct replacement *replacement)
{
	if (!replacement->name)
		return;
	unlinkat(replacement->folder, replacement->name, 0);
	close_fd(&replacement->file);
	free(take_pointer(&replacement->name));
}

static int try_lock_folder(const char *path)
{
	/* Dated ahead, since nothing touches it while the keeper waits for the server. */
	const struct timespec until = { .tv_sec = time(NULL) + RENEWAL_WAIT_SECONDS };
	struct stat status;

	if (mkdir(path, 0700) == 0) {
		utimensat(AT_FDCWD, path, (struct timespec[]){ until, until }, 0);
		return 0;
	}
	int r = negative_errno();
	if (r == -EEXIST && stat(path, &status) == 0 && status.st_mtime < time(NULL) - LOCK_STALE_SECONDS)
		rmdir(path);
	return r == -EEXIST ? -EAGAIN : r;
}

static int try_lock(struct login_lock *lock, const struct login_format *format, const char *path)
{
	/* A file system without such locks still has the agent's own. */
	if (flock(lock->folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return -EAGAIN;
	for (size_t i = 0; format->locks[i]; i++) {
		AUTO_FREE char *name = must_format("%s%s", path, format->locks[i]);
		int r = try_lock_folder(name);

		if (r == -EAGAIN)
			return r;
		/* Where no lock can be made, the agent cannot make one either. */
		if (r == 0)
			lock->held[i] = take_pointer(&name);
	}
	return 0;
}

int login_lock_take(struct login_lock *lock, const struct login_format *format, int folder, const char *path,
                    struct error *error)
{
	*lock = (struct login_lock){ .folder = folder };
	for (int tries = 0; tries < LOCK_TRIES; tries++, poll(NULL, 0, RETRY_MS)) {
		if (try_lock(lock, format, path) == 0)
			return 0;
		login_lock_release(lock);
	}
	return FAIL(error, EBUSY, "another session keeps the lock on it");
}

void login_lock_release(struct login_lock *lock)
{
	for (size_t i = COUNT_OF(lock->held); i-- > 0;) {
		if (lock->held[i])
			rmdir(lock->held[i]);
		free(take_pointer(&lock->held[i]));
	}
	flock(lock->folder, LOCK_UN);
}
