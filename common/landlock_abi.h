/* Landlock's interface, under our own names: distributions' headers lag years behind their kernels. */
#pragma once

#include <stdint.h>

/* The first ABI version with each feature. */
enum {
	LANDLOCK_ABI_REFER = 2,
	LANDLOCK_ABI_TRUNCATE = 3,
	LANDLOCK_ABI_TCP = 4,
	LANDLOCK_ABI_IOCTL = 5,
	LANDLOCK_ABI_SCOPES = 6,
	LANDLOCK_ABI_UNIX = 9,
	LANDLOCK_ABI_UDP = 10,
};

enum {
	RIGHT_EXECUTE = 1 << 0,
	RIGHT_WRITE_FILE = 1 << 1,
	RIGHT_READ_FILE = 1 << 2,
	RIGHT_READ_DIR = 1 << 3,
	RIGHT_REMOVE_DIR = 1 << 4,
	RIGHT_REMOVE_FILE = 1 << 5,
	RIGHT_MAKE_CHAR = 1 << 6,
	RIGHT_MAKE_DIR = 1 << 7,
	RIGHT_MAKE_REG = 1 << 8,
	RIGHT_MAKE_SOCK = 1 << 9,
	RIGHT_MAKE_FIFO = 1 << 10,
	RIGHT_MAKE_BLOCK = 1 << 11,
	RIGHT_MAKE_SYM = 1 << 12,
	RIGHT_REFER = 1 << 13,
	RIGHT_TRUNCATE = 1 << 14,
	RIGHT_IOCTL_DEV = 1 << 15,
	RIGHT_RESOLVE_UNIX = 1 << 16,
};

/* The others apply to folders only. */
#define RIGHTS_ON_FILES                                                                                      \
	(RIGHT_EXECUTE | RIGHT_WRITE_FILE | RIGHT_READ_FILE | RIGHT_TRUNCATE | RIGHT_IOCTL_DEV |             \
	 RIGHT_RESOLVE_UNIX)

enum {
	RIGHT_BIND_TCP = 1 << 0,
	RIGHT_CONNECT_TCP = 1 << 1,
	RIGHT_BIND_UDP = 1 << 2,
	RIGHT_SEND_UDP = 1 << 3,
};

enum {
	SCOPE_ABSTRACT_SOCKET = 1 << 0,
	SCOPE_SIGNAL = 1 << 1
};
enum {
	RULE_PATH_BENEATH = 1,
	RULE_NET_PORT = 2
};
enum {
	CREATE_RULESET_VERSION = 1
};

struct ruleset_attributes {
	uint64_t handled_files;
	uint64_t handled_network;
	uint64_t scoped;
};

struct path_attributes {
	uint64_t allowed;
	int32_t fd;
} __attribute__((packed));

struct port_attributes {
	uint64_t allowed;
	uint64_t port;
};
