/* What answers each trapped call. traps.c maps the calls to these. */
#pragma once

#include "launcher/gate/call.h"
#include "launcher/gate/endpoint.h"

/* connect.c, and the two files that it passes a socket to. Those take over `fd`. */
int64_t answer_connect(struct call *call);
int64_t answer_getpeername(struct call *call);
int64_t connect_tcp(struct call *call, int fd, const struct socket_address *address);
int64_t connect_unix(struct call *call, int fd, const struct socket_address *address);

/* listen.c */
int64_t answer_bind(struct call *call);
int64_t answer_listen(struct call *call);

/* datagram.c */
int64_t answer_socket(struct call *call);
int64_t answer_datagram_pair(struct call *call);
int64_t answer_getsockname(struct call *call);
int64_t answer_setsockopt(struct call *call);
int64_t answer_sendto(struct call *call);
int64_t answer_recvfrom(struct call *call);
int64_t answer_recvmsg(struct call *call);

/* terminal.c */
int64_t answer_open_terminal(struct call *call);

/* Where a call has its path. Arguments count from 1, so that 0 means none. */
struct path_arguments {
	/* The folder that a relative path starts from; with no `path`, the file itself. */
	uint8_t folder;
	uint8_t path;
	/* AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH, or for open() its own flags. */
	uint8_t flags;
	bool no_follow;
};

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
