/* The index of `agentjail runs`. It only saves time: each entry is kept with the size, inode and change time
 * of its record, and is made again if they differ. Deleting it loses nothing. */
#pragma once

#include <sqlite3.h>

#include "common/error.h"
#include "common/memory.h"

struct catalog {
	/* NULL where no index can be kept. */
	sqlite3 *database;
	sqlite3_stmt *find;
	/* What is to be stored at the end, in threes: folder, stamp and entry. */
	struct strings fresh;
};

void catalog_open(struct catalog *catalog);
/* As entry_make() gives it, for an absolute path. NULL, with an error, if the run cannot be read. */
char *catalog_entry(struct catalog *catalog, const char *folder, struct error *error);
void catalog_close(struct catalog *catalog);
/* Drops the entries of runs that were removed, if there is an index. */
void catalog_forget_removed(void);
