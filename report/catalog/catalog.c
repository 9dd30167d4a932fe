#include "report/catalog/catalog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/record.h"
#include "report/catalog/entry.h"
#include "report/record/store.h"

#define BUSY_TIMEOUT_MS 5000

static const char setup[] = "PRAGMA secure_delete = ON; CREATE TABLE IF NOT EXISTS entries_1 (folder TEXT "
                            "PRIMARY KEY, stamp TEXT, entry TEXT)";

static int open_database(struct catalog *catalog, const char *path)
{
	/* Made here, so that it is as private as the records. */
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return SQLITE_CANTOPEN;
	close(fd);
	int code = sqlite3_open(path, &catalog->database);
	sqlite3_busy_timeout(catalog->database, BUSY_TIMEOUT_MS);
	code = code ?: sqlite3_exec(catalog->database, setup, NULL, NULL, NULL);
	code = code
	               ?: sqlite3_prepare_v2(catalog->database,
	                                     "SELECT entry FROM entries_1 WHERE folder = ? AND stamp = ?", -1,
	                                     &catalog->find, NULL);
	/* One read transaction, or each lookup would take and drop the file's lock. */
	code = code ?: sqlite3_exec(catalog->database, "BEGIN", NULL, NULL, NULL);
	if (code != SQLITE_OK) {
		sqlite3_finalize(take_pointer(&catalog->find));
		sqlite3_close(take_pointer(&catalog->database));
	}
	return code;
}

static bool is_damage(int code)
{
	return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

void catalog_open(struct catalog *catalog)
{
	struct error ignored;
	AUTO_FREE char *path = store_path(STORE_INDEX, NULL, &ignored),
	               *folder = path ? path_parent(path) : NULL;

	*catalog = (struct catalog){ 0 };
	if (path && make_directories(folder, 0700) == 0 && is_damage(open_database(catalog, path)) &&
	    unlink(path) == 0)
		open_database(catalog, path);
}

/* Findings are ranked by this version's rules, so another's entries do not count. */
static char *stamp_of(const char *folder)
{
	AUTO_FREE char *path = path_join(folder, RECORD_EVENTS_FILE);
	struct stat status = { 0 };

	(void)stat(path, &status);
	return must_format(AGENTJAIL_VERSION " %jd %ju %jd.%ld", (intmax_t)status.st_size,
	                   (uintmax_t)status.st_ino, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static char *find_kept(struct catalog *catalog, const char *folder, const char *stamp)
{
	if (!catalog->find)
		return NULL;
	sqlite3_bind_text(catalog->find, 1, folder, -1, SQLITE_STATIC);
	sqlite3_bind_text(catalog->find, 2, stamp, -1, SQLITE_STATIC);
	int code = sqlite3_step(catalog->find);
	const char *text = code == SQLITE_ROW ? (const char *)sqlite3_column_text(catalog->find, 0) : NULL;
	char *entry = text ? must_strdup(text) : NULL;

	sqlite3_reset(catalog->find);
	if (is_damage(code))
		unlink(sqlite3_db_filename(catalog->database, "main"));
	return entry;
}

char *catalog_entry(struct catalog *catalog, const char *folder, struct error *error)
{
	AUTO_FREE char *stamp = stamp_of(folder);
	AUTO(run_free) struct run run = { 0 };
	char *entry = find_kept(catalog, folder, stamp);

	if (entry)
		return entry;
	if (run_open(&run, folder, error) < 0 || run_catch_up(&run, error) < 0)
		return NULL;
	run_link(&run);
	bool has_changed = entry_source_has_changed(&run);
	entry = entry_make(&run, has_changed);
	/* Putting a seal back would not change the stamp. */
	if (!run.is_live && !has_changed) {
		strings_add(&catalog->fresh, folder);
		strings_add(&catalog->fresh, stamp);
		strings_add(&catalog->fresh, entry);
	}
	return entry;
}

static void is_gone(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const char *folder = count == 1 ? (const char *)sqlite3_value_text(arguments[0]) : NULL;

	sqlite3_result_int(context, !folder || access(folder, F_OK) < 0);
}

static void drop_removed(sqlite3 *database)
{
	sqlite3_create_function(database, "is_gone", 1, SQLITE_UTF8, NULL, is_gone, NULL, NULL);
	sqlite3_exec(database, "DELETE FROM entries_1 WHERE is_gone(folder)", NULL, NULL, NULL);
}

/* A failure costs only time, at the next query. */
static void store_fresh(struct catalog *catalog)
{
	sqlite3_stmt *insert = NULL;

	if (sqlite3_exec(catalog->database, "COMMIT; BEGIN IMMEDIATE", NULL, NULL, NULL) != SQLITE_OK)
		return;
	sqlite3_prepare_v2(catalog->database, "INSERT OR REPLACE INTO entries_1 VALUES (?, ?, ?)", -1,
	                   &insert, NULL);
	for (size_t i = 0; insert && i < catalog->fresh.count; i++) {
		sqlite3_bind_text(insert, (int)(i % 3) + 1, catalog->fresh.items[i], -1, SQLITE_STATIC);
		if (i % 3 == 2) {
			sqlite3_step(insert);
			sqlite3_reset(insert);
		}
	}
	sqlite3_finalize(insert);
	drop_removed(catalog->database);
}

void catalog_close(struct catalog *catalog)
{
	sqlite3_finalize(catalog->find);
	if (catalog->database) {
		if (catalog->fresh.count > 0)
			store_fresh(catalog);
		sqlite3_exec(catalog->database, "COMMIT", NULL, NULL, NULL);
	}
	sqlite3_close(catalog->database);
	strings_free(&catalog->fresh);
}

void catalog_forget_removed(void)
{
	struct error ignored;
	AUTO_FREE char *path = store_path(STORE_INDEX, NULL, &ignored);
	AUTO(catalog_close) struct catalog catalog = { 0 };

	if (path && access(path, F_OK) == 0 && open_database(&catalog, path) == SQLITE_OK)
		drop_removed(catalog.database);
}
