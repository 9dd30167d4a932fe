/* The layout of agentjail's state folder, which no jail can reach. */
#pragma once

#include "common/places.h"

enum store_part {
	/* A folder a run, by its id. */
	STORE_RUNS,
	/* For each live run, a FIFO named by its id, and files that add the endings below to that. */
	STORE_LIVE,
	/* An empty file for each workspace that has had a .git of its own. */
	STORE_REPOSITORIES,
	/* An empty file for each folder that a jail could write, named like a workspace. Never pruned. */
	STORE_WRITTEN,
	/* By a workspace's key: the rules of `allow --save`, and its project file as it was trusted. */
	STORE_SAVED,
	STORE_TRUSTED,
	/* A folder for each workspace, by its key, that holds the entries named below. */
	STORE_HOMES,
	/* The database that makes `agentjail runs` quick. */
	STORE_INDEX,
	/* A folder of checkpoints a workspace, by its key. */
	STORE_CHECKPOINTS,
	/* A file whose time says when old runs were last removed. */
	STORE_PRUNED,
};

#define LIVE_RECORD_LINK ".record"
/* What `ps` shows: the supervisor's pid, the start time, then the arguments, each ended by a NUL. */
#define LIVE_SUMMARY ".summary"
/* What is to be removed if the run is killed; see launcher/supervisor/remains.h. */
#define LIVE_REMAINS ".remains"
#define LIVE_REPLY_PREFIX ".reply-"

/* The jail's home. */
#define HOME_FOLDER "home"
/* HOME_FORMAT, then the workspace's path, unless the home is for one run. Its time is that of the last run,
 * and each live run holds a shared lock on the folder that it lies in. */
#define HOME_LABEL "workspace"
#define HOME_FORMAT "1\n"
/* A line for each folder of packages, as it was when it had no hard link to a store. Only a cache. */
#define HOME_SEPARATE "separate"
/* $XDG_CACHE_HOME/agentjail has the workspace's caches under its key, and its copies under this ending. */
#define CACHE_COPIES_ENDING ".copies"

/* The part's path, or that of `entry` in it unless that is NULL. A new string. */
char *store_part_path(const struct places *places, enum store_part part, const char *entry);

/* Removes a folder of STORE_HOMES, with the caches and copies that belong to it. Hold its lock. */
int store_remove_home(const char *store, const char *cache);

/* The name under which something is kept for a workspace. */
struct workspace_key {
	char text[17];
};
struct workspace_key store_workspace_key(const char *workspace);

/* For the parts that hold an empty file for a folder. The path is a new string. */
char *store_mark_path(const struct places *places, enum store_part part, const char *folder);
void store_mark(const struct places *places, enum store_part part, const char *folder);

/* Where the jails of a workspace find their own policies. Unlike the rest, it is in the cache. A new string.
 */
char *store_view_folder(const struct places *places, const char *workspace);
