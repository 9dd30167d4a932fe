/* What answers each trapped call on a file. */
#pragma once

#include "launcher/gate/files/paths.h"

/* terminal.c */
int64_t answer_open_terminal(struct call *call);

/* modes.c. `value` is the argument that holds the mode, the owner or the attribute's name. */
enum mode_change {
	CHANGE_MODE,
	CHANGE_OWNER,
	SET_ATTRIBUTE,
	REMOVE_ATTRIBUTE
};
int64_t answer_mode_change(struct call *call, enum mode_change change, const struct path_arguments *where,
                           unsigned value);

/* trace.c */
enum path_use {
	USE_OPEN,
	USE_OPEN_HOW,
	USE_CREAT,
	USE_TRUNCATE,
	USE_EXEC,
	USE_MKDIR,
	USE_CREATE,
	USE_REMOVE,
	USE_RMDIR,
	USE_RENAME
};
void trace_path(struct call *call, enum path_use use, const struct path_arguments *where);

/* locks.c. Whatever is not a granted lock gets CALL_CONTINUE, and so is left to Landlock. */
int64_t answer_lock(struct call *call, enum path_use use, const struct path_arguments *where);

/* copies.c. An open with one of these flags, or of any other file, gets CALL_CONTINUE. */
#define BEYOND_READING (O_ACCMODE | O_CREAT | O_TRUNC | O_DIRECTORY | O_PATH)
int64_t answer_open_copy(struct call *call, const struct path_arguments *where);

/* The group that a chown() of `fd` to `asked` is meant to give it. */
gid_t group_meant(struct call *call, int fd, gid_t asked);
