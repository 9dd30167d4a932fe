/* A policy as the kernel holds it for an attached cgroup. observer/survey/tables.c fills these tables with
 * the evaluator's answers, so the programs only look up and never judge a rule themselves. */
#pragma once

#include <linux/types.h>

enum enforcement_mode {
	MODE_OFF,
	MODE_AUDIT,
	MODE_ENFORCE,
};

/* The one value of the `enforcement` map. */
struct enforcement {
	__u64 cgroup;
	__u32 level;
	__u32 mode;
	/* Counted whether or not an observer is there to record them. */
	__u64 refusals;
	/* A kernel that was booted without "bpf" among its LSMs takes the programs and never runs them. */
	__u32 lsm_runs;
	__u16 has_file_rules;
	/* It was started to audit, with rules that are not in the tables. */
	__u16 is_incomplete;
};

/* The ports that rules name each have a class of their own. All others are in class 0. */
#define PORT_CLASSES 128

enum says {
	SAYS_ALLOW = 1,
	SAYS_REFUSE = 2,
};

/* What a name's rules say depends on where the name leads. */
enum reach {
	REACH_PUBLIC,
	REACH_LOOPBACK,
	REACH_INWARD,
	REACHES,
};

#define SAYS_SHIFT(reach) (2 * (reach))

/* By port number, with 0 for those that no rule names. */
struct port_entry {
	__u8 class;
	__u8 may_listen;
	__u8 may_send_datagrams;
	/* As a name_entry's `says`: whether any name at all is allowed on this port. */
	__u8 some_name_says;
};

/* IPv4 is mapped into IPv6. */
struct address_key {
	__u32 prefix;
	__u32 words[4];
};

struct address_entry {
	__u8 reach;
	__u8 is_resolver;
	__u8 says[PORT_CLASSES];
};

/* The name in lower case and backwards, so that a suffix is a prefix. A whole name ends with a NUL. */
struct name_key {
	__u32 prefix;
	char bytes[256];
};

/* By port class, two bits for each reach. An address gathers those of all the names that led to it. */
union name_says {
	__u8 by_class[PORT_CLASSES];
	__u64 words[PORT_CLASSES / 8];
};

struct name_entry {
	union name_says says;
	__u64 may_look_up;
};

#define RULE_ENTRIES_MAX 65536
#define LEARNT_ADDRESSES_MAX 16384

enum path_right {
	MAY_READ = 1 << 0,
	MAY_WRITE = 1 << 1,
	MAY_EXEC = 1 << 2,
	MAY_MKDIR = 1 << 3,
	MAY_CHANGE_MODE = 1 << 4,
	MAY_CONNECT = 1 << 5,
	/* No `hide` or `protect` lies beneath it, which a rename would carry out from under its rule. */
	MAY_MOVE = 1 << 6,
	/* MAY_MKDIR, for a name that ends in ".lock". */
	MAY_LOCK = 1 << 7,
};

/* The paths are a tree, with an entry for each component of each rule. These parents are no entries. */
enum path_parent {
	PARENT_OF_ROOT,
	/* Of the one entry for pipes and memory files, which have no path. */
	PARENT_OF_NAMELESS,
	PARENT_OF_ABSTRACT_SOCKETS,
	PARENT_FIRST_FREE,
};

/* A power of two. The paths that are judged may be deeper than the rules. */
#define RULE_DEPTH_MAX 64

struct path_key {
	__u32 parent;
	char name[256];
};

struct path_entry {
	__u32 id;
	__u16 rights;
	/* Of all beneath it that has no entry of its own. */
	__u16 rights_beneath;
};
