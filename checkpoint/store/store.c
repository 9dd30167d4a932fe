#include "checkpoint/store/store.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "common/store.h"
#include "common/text.h"

/* Only the holder of the lock writes, so the temporary names are fixed, and the next holder clears them. */
#define NEW_PACK "new-pack"
#define NEW_FILE "new-file"
#define CACHE_FILE "cache"
#define CHUNK_SIZE ((size_t)128 << 10)
/* Locks are on bytes of one file: this one for the store, and one for each claim. */
#define STORE_LOCK_BYTE 0

char *store_path_for(const struct places *places, const char *workspace)
{
	return store_part_path(places, STORE_CHECKPOINTS, store_workspace_key(workspace).text);
}

static int list_names(int directory, const char *folder, struct strings *names)
{
	int fd = openat(directory, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream)
		return negative_errno();
	for (struct dirent *entry; (errno = 0, entry = readdir(stream));)
		if (!path_is_dot_entry(entry->d_name))
			strings_add(names, entry->d_name);
	return -errno;
}

int store_list_folder(const struct store *store, const char *folder, struct strings *names)
{
	return list_names(store->fd, folder, names);
}

void store_list(const struct places *places, struct strings *paths)
{
	AUTO_FREE char *folder = store_part_path(places, STORE_CHECKPOINTS, NULL);
	AUTO(strings_free) struct strings names = { 0 };

	(void)list_names(AT_FDCWD, folder, &names);
	for (size_t i = 0; i < names.count; i++)
		strings_add_owned(paths, path_join(folder, names.items[i]));
}

int store_open(struct store *store, const char *path, bool create, struct error *error)
{
	AUTO(buffer_free) struct buffer format = BUFFER_UP_TO(64);

	store->path = must_strdup(path);
	if ((create && make_directories(path, 0700) < 0) ||
	    (store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    (store->lock_fd = openat(store->fd, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
		return FAIL_ERRNO(error, "cannot open %s", path);
	(void)read_file_at(store->fd, "format", &format);
	if (format.length > 0 && !text_equals(format.data, STORE_FORMAT))
		return FAIL(error, ENOTSUP, "%s is in format %.8s, which takes a newer agentjail", path,
		            text_trim(format.data));
	return 0;
}

void store_close(struct store *store)
{
	store_unlock(store);
	strings_free(&store->unsynced);
	close_fd(&store->fd);
	close_fd(&store->lock_fd);
	free(store->path);
	*store = STORE_CLOSED;
}

static int lock_byte(const struct store *store, int command, short type, off_t byte)
{
	struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };

	if (TEMP_FAILURE_RETRY(fcntl(store->lock_fd, command, &lock)) < 0)
		return negative_errno();
	return lock.l_type;
}

static off_t claim_byte(const char *id)
{
	return (off_t)(text_hash(id, strlen(id)) >> 2) + 1;
}

int store_claim(const struct store *store, const char *id)
{
	return lock_byte(store, F_OFD_SETLKW, F_WRLCK, claim_byte(id));
}

bool store_is_claimed(const struct store *store, const char *id)
{
	return lock_byte(store, F_OFD_GETLK, F_RDLCK, claim_byte(id)) != F_UNLCK;
}

void store_await_release(const struct store *store, const char *id)
{
	(void)lock_byte(store, F_OFD_SETLKW, F_RDLCK, claim_byte(id));
}

static int add_pack(struct store *store, const char *name)
{
	store->packs = must_grow(store->packs, store->pack_count, sizeof(*store->packs));

	int r = pack_open(&store->packs[store->pack_count], store->fd, name);
	store->pack_count += r >= 0;
	return r;
}

static int largest_first(const void *a, const void *b)
{
	size_t first = ((const struct pack *)a)->count, second = ((const struct pack *)b)->count;

	return (first < second) - (first > second);
}

static int open_packs(struct store *store)
{
	AUTO(strings_free) struct strings names = { 0 };
	int r = store_list_folder(store, "packs", &names);

	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		AUTO_FREE char *name = path_join("packs", names.items[i]);

		/* A power cut can leave a pack short. Its objects then count as missing. */
		if ((r = add_pack(store, name)) == -EBADMSG)
			r = 0;
	}
	if (store->pack_count > 1)
		qsort(store->packs, store->pack_count, sizeof(*store->packs), largest_first);
	return r;
}

static int lay_out(struct store *store)
{
	static const char *const folders[] = { "packs", "large", "points" };

	if (faccessat(store->fd, "format", F_OK, 0) == 0)
		return 0;
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (mkdirat(store->fd, folders[i], 0700) < 0 && errno != EEXIST)
			return negative_errno();
	return store_replace_file(store, "format", STORE_FORMAT, strlen(STORE_FORMAT));
}

int store_lock(struct store *store, struct error *error)
{
	int r = lock_byte(store, F_OFD_SETLKW, F_WRLCK, STORE_LOCK_BYTE);

	if (r < 0 || (r = lay_out(store)) < 0 || (r = open_packs(store)) < 0)
		return FAIL(error, -r, "cannot use %s: %s", store->path, strerror(-r));
	unlinkat(store->fd, NEW_PACK, 0);
	unlinkat(store->fd, NEW_FILE, 0);
	return 0;
}

void store_unlock(struct store *store)
{
	if (store->writer.fd >= 0)
		unlinkat(store->fd, NEW_PACK, 0);
	pack_writer_free(&store->writer);
	while (store->pack_count > 0)
		pack_close(&store->packs[--store->pack_count]);
	free(take_pointer(&store->packs));
	store_release(store);
}

void store_release(struct store *store)
{
	if (store->lock_fd >= 0)
		(void)lock_byte(store, F_OFD_SETLK, F_UNLCK, STORE_LOCK_BYTE);
}

static int create_file(const struct store *store, const char *name)
{
	int fd = openat(store->fd, name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd < 0 ? negative_errno() : fd;
}

/* Gives the temporary file its name, or removes it if `r` is a failure. */
static int publish(struct store *store, int r, const char *temporary, const char *name)
{
	if (r >= 0 && renameat(store->fd, temporary, store->fd, name) < 0)
		r = negative_errno();
	if (r < 0)
		unlinkat(store->fd, temporary, 0);
	else
		strings_add(&store->unsynced, name);
	return r;
}

int store_replace_file(struct store *store, const char *name, const void *bytes, size_t length)
{
	AUTO_CLOSE int fd = create_file(store, NEW_FILE);

	return publish(store, fd < 0 ? fd : write_all(fd, bytes, length), NEW_FILE, name);
}

static const struct pack_slot *find_packed(const struct store *store, const struct hash *hash,
                                           const struct pack **pack)
{
	for (size_t i = 0; i < store->pack_count; i++) {
		const struct pack_slot *slot = pack_find(*pack = &store->packs[i], hash);

		if (slot)
			return slot;
	}
	return NULL;
}

int store_add_packed(struct store *store, const struct hash *hash, const void *bytes, size_t length)
{
	if (store->writer.fd < 0 && (store->writer.fd = create_file(store, NEW_PACK)) < 0)
		return store->writer.fd;
	return pack_writer_add(&store->writer, hash, bytes, length);
}

int store_put(struct store *store, const void *bytes, size_t length, struct hash *hash)
{
	const struct pack *pack;

	*hash = hash_of(bytes, length);
	if (pack_writer_holds(&store->writer, hash) || find_packed(store, hash, &pack))
		return 0;

	int r = store_add_packed(store, hash, bytes, length);
	return r < 0 ? r : 1;
}

/* Hashes up to `size` bytes of `from`, and writes them to `to` unless that is negative. */
static int hash_and_copy(int from, int to, uint64_t size, struct hash *hash)
{
	AUTO_FREE uint8_t *chunk = must_resize(NULL, CHUNK_SIZE, 1);
	struct sha256_ctx context;

	sha256_init(&context);
	for (uint64_t done = 0; done < size;) {
		ssize_t got =
		        pread(from, chunk, size - done < CHUNK_SIZE ? size - done : CHUNK_SIZE, (off_t)done);

		if (got == 0)
			break;
		if (got < 0 || (to >= 0 && write_all(to, chunk, (size_t)got) < 0))
			return negative_errno();
		sha256_update(&context, (size_t)got, chunk);
		done += (uint64_t)got;
	}
	*hash = hash_finish(&context);
	return 0;
}

/* The hash is of the copy, whatever happens to the original meanwhile. */
static int clone_or_copy(int from, int to, uint64_t size, struct hash *hash)
{
	if (ioctl(to, FICLONE, from) == 0)
		return hash_and_copy(to, -1, UINT64_MAX, hash);
	return hash_and_copy(from, to, size, hash);
}

static char *large_name(const struct hash *hash)
{
	return path_join("large", hash_format(hash).text);
}

static bool holds_large(const struct store *store, const struct hash *hash, uint64_t size)
{
	AUTO_FREE char *name = large_name(hash);
	struct stat status;

	return fstatat(store->fd, name, &status, 0) == 0 && (uint64_t)status.st_size == size;
}

int store_put_file(struct store *store, int fd, uint64_t size, bool is_likely_known, struct hash *hash)
{
	if (is_likely_known && hash_and_copy(fd, -1, size, hash) == 0 && holds_large(store, hash, size))
		return 0;

	AUTO_CLOSE int copy = create_file(store, NEW_FILE);
	int r = copy < 0 ? copy : clone_or_copy(fd, copy, size, hash);
	if (r < 0 || holds_large(store, hash, size)) {
		unlinkat(store->fd, NEW_FILE, 0);
		return r;
	}
	AUTO_FREE char *name = large_name(hash);
	r = publish(store, 0, NEW_FILE, name);
	return r < 0 ? r : 1;
}

int store_commit(struct store *store)
{
	char id[RUN_ID_SIZE];
	AUTO_FREE char *name = NULL;

	if (store->writer.fd < 0)
		return 0;
	do {
		free(name);
		record_choose_id(id);
		name = path_join("packs", id);
	} while (faccessat(store->fd, name, F_OK, 0) == 0);

	int r = publish(store, pack_writer_finish(&store->writer), NEW_PACK, name);
	pack_writer_free(&store->writer);
	return r < 0 ? r : add_pack(store, name);
}

int store_sync(struct store *store)
{
	AUTO(strings_free) struct strings names = store->unsynced;

	store->unsynced = (struct strings){ 0 };
	for (size_t i = 0, files = names.count; i < names.count; i++) {
		AUTO_CLOSE int fd = openat(store->fd, names.items[i], O_RDONLY | O_CLOEXEC);
		AUTO_FREE char *folder = must_strndup(names.items[i], strcspn(names.items[i], "/"));

		if (fd < 0 || fsync(fd) < 0)
			return negative_errno();
		if (i < files && !strings_contain(&names, folder))
			strings_add(&names, folder);
	}
	return 0;
}

bool store_read_cache(const struct store *store, struct hash *top)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(sizeof(struct hash_text));

	return read_file_at(store->fd, CACHE_FILE, &text) == 0 && hash_parse(buffer_text(&text), top);
}

void store_set_cache(struct store *store, const struct hash *top)
{
	struct hash_text text = hash_format(top);
	struct hash cached;

	if (store_sync(store) == 0 && !(store_read_cache(store, &cached) && hash_equals(&cached, top)))
		(void)store_replace_file(store, CACHE_FILE, text.text, strlen(text.text));
}

void store_drop_cache(struct store *store)
{
	unlinkat(store->fd, CACHE_FILE, 0);
}

static int open_large(const struct store *store, const struct hash *hash)
{
	AUTO_FREE char *name = large_name(hash);
	int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC);

	return fd >= 0 ? fd : errno == ENOENT ? -EBADMSG : negative_errno();
}

int store_get(const struct store *store, const struct hash *hash, struct buffer *out)
{
	const struct pack *pack;
	const struct pack_slot *slot = find_packed(store, hash, &pack);
	AUTO_CLOSE int fd = slot ? -1 : open_large(store, hash);
	size_t start = out->length;
	int r = slot ? pack_read(pack, slot, out) : fd < 0 ? fd : read_all(fd, out);

	if (r < 0)
		return r;
	struct hash found = hash_of(buffer_text(out) + start, out->length - start);
	return hash_equals(&found, hash) ? 0 : -EBADMSG;
}

int store_copy_out(const struct store *store, const struct hash *hash, int fd)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(STORE_OBJECT_MAX);
	const struct pack *pack;
	struct hash found;

	if (find_packed(store, hash, &pack)) {
		int r = store_get(store, hash, &bytes);
		return r < 0 ? r : write_all(fd, bytes.data, bytes.length);
	}
	AUTO_CLOSE int object = open_large(store, hash);
	int r = object < 0 ? object : clone_or_copy(object, fd, UINT64_MAX, &found);
	return r < 0 ? r : hash_equals(&found, hash) ? 0 : -EBADMSG;
}
