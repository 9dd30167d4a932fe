/* How a launcher talks to its broker.
 *
 * The broker starts with the descriptors below. It writes the jail's certificate files, confines itself, and
 * sends BROKER_READY or BROKER_FAILED. Then the launcher sends a struct broker_connection for each
 * connection, with the client's socket and the server's. When the launcher shuts its end, the broker writes
 * its last events and exits. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"
#include "common/proc.h"

enum broker_descriptor {
	/* SOCK_SEQPACKET. */
	BROKER_FD_CHANNEL = 3,
	BROKER_FD_RUN_FOLDER,
	BROKER_FD_EVENTS,
	/* The same settings as an observer's worker gets. */
	BROKER_FD_SETTINGS,
	/* For each credential and host, the strings of a struct broker_binding, each ending with a NUL. */
	BROKER_FD_BINDINGS,
	/* The folder in which the jail finds the two files below. */
	BROKER_FD_TRUST_FOLDER,
	/* The jail's stand-in for the agent's folder, if there is a login to keep. */
	BROKER_FD_LOGIN_FOLDER,
	BROKER_FD_END,
};

/* The run's authority with those that the user added; and these with the system's. */
#define BROKER_EXTRA_AUTHORITIES "extra.pem"
#define BROKER_ALL_AUTHORITIES "all.pem"

/* The kinds of binding. */
#define BINDING_VARIABLE "variable"
#define BINDING_LOGIN "login"
#define BINDING_GIT "git"
#define BINDING_REGISTRY "registry"
#define BINDING_AUTHORITY "authority"

/*            name          value                      path
 * variable   its name      its value
 * login      the agent's   the agent's folder         where its format's `moved_file` lies
 * git        the URL                                  the PATH to run git with
 * registry   its URL       a value for Authorization  of that URL
 * authority                                          a file of certificates that a tool's settings name */
struct broker_binding {
	const char *kind, *name, *value, *host, *path;
};

static inline struct broker_binding broker_binding_next(struct cursor *bindings)
{
	struct broker_binding binding;

	binding.kind = cursor_text(bindings);
	binding.name = cursor_text(bindings);
	binding.value = cursor_text(bindings);
	binding.host = cursor_text(bindings);
	binding.path = cursor_text(bindings);
	return binding;
}

struct broker_connection {
	/* The cookie of the jail's socket. */
	uint64_t conn;
	uint64_t pid_start;
	int32_t pid;
	uint16_t port;
	uint16_t is_tls;
	char comm[COMM_SIZE];
	char host[256];
};

enum broker_notice_kind {
	BROKER_READY = 1,
	BROKER_FAILED,
	BROKER_TOKENS_SPENT,
};

struct broker_notice {
	uint32_t kind;
	char text[1024];
};
