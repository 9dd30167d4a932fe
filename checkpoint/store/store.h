/* One workspace's objects, named by their content. docs/checkpoints.md describes the folder.
 *
 * Every file is written under a temporary name and then renamed, objects before what refers to them.
 * So a kill or a full disk leaves at worst some files that nothing uses. */
#pragma once

#include "checkpoint/store/pack.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/places.h"

#define STORE_FORMAT "1\n"
/* A file from this size on is an object file of its own, so that it can be a reflink. */
#define STORE_LARGE_SIZE ((size_t)128 << 10)
/* The largest object that is read into memory. */
#define STORE_OBJECT_MAX ((size_t)1 << 30)

struct store {
	char *path;
	int fd, lock_fd;
	struct pack *packs;
	size_t pack_count;
	struct pack_writer writer;
	/* What store_sync() has yet to put on the disk. */
	struct strings unsynced;
};

#define STORE_CLOSED ((struct store){ .fd = -1, .lock_fd = -1, .writer.fd = -1 })

/* The folder of a workspace's store, as a new string. */
char *store_path_for(const struct places *places, const char *workspace);
/* Adds the folders of all stores. */
void store_list(const struct places *places, struct strings *paths);
int store_open(struct store *store, const char *path, bool create, struct error *error);
void store_close(struct store *store);

/* Objects may be used only between these two. It waits for whoever has the lock. */
int store_lock(struct store *store, struct error *error);
/* Drops the objects that were not committed. */
void store_unlock(struct store *store);
/* Lets others in, but goes on reading. Only pruning can take an object away. */
void store_release(struct store *store);
/* A run's keeper holds its claim until it ends. */
int store_claim(const struct store *store, const char *id);
bool store_is_claimed(const struct store *store, const char *id);
void store_await_release(const struct store *store, const char *id);

/* Those that put return 1 if the object is new, and 0 if the store had it. */
int store_put(struct store *store, const void *bytes, size_t length, struct hash *hash);
/* Takes the first `size` bytes. With `is_likely_known` it reads them once before it copies any. */
int store_put_file(struct store *store, int fd, uint64_t size, bool is_likely_known, struct hash *hash);
/* Adds an object under a known hash, even if a pack has it. */
int store_add_packed(struct store *store, const struct hash *hash, const void *bytes, size_t length);
/* Makes what was put readable. */
int store_commit(struct store *store);
/* Makes what was committed, and the files that were replaced, outlast a power cut. */
int store_sync(struct store *store);

/* These two check the hash, and give -EBADMSG for an object that is damaged or missing. */
int store_get(const struct store *store, const struct hash *hash, struct buffer *out);
int store_copy_out(const struct store *store, const struct hash *hash, int fd);

/* The top tree whose stamps spare the next checkpoint its reading. Setting it syncs first: after a power
 * cut, a checkpoint must not rest on objects that never reached the disk. */
bool store_read_cache(const struct store *store, struct hash *top);
void store_set_cache(struct store *store, const struct hash *top);
void store_drop_cache(struct store *store);

/* Writes a small file of the store, whole or not at all. */
int store_replace_file(struct store *store, const char *name, const void *bytes, size_t length);
/* Adds the names in one of the store's folders. */
int store_list_folder(const struct store *store, const char *folder, struct strings *names);
