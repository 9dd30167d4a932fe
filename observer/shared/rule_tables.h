/* The kernel's tables of rules, as the surveyor hands them to root. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/rules.h"

enum rule_table {
	TABLE_PORTS,
	TABLE_ADDRESSES,
	TABLE_NAMES,
	TABLE_HOSTS,
	TABLE_PATHS,
	RULE_TABLES,
};

struct table_shape {
	const char *map;
	size_t key_size, value_size;
};

static const struct table_shape table_shapes[RULE_TABLES] = {
	[TABLE_PORTS] = { "rule_ports", sizeof(uint32_t), sizeof(struct port_entry) },
	[TABLE_ADDRESSES] = { "rule_addresses", sizeof(struct address_key), sizeof(struct address_entry) },
	[TABLE_NAMES] = { "rule_names", sizeof(struct name_key), sizeof(struct name_entry) },
	[TABLE_HOSTS] = { "rule_hosts", sizeof(struct address_key), sizeof(union name_says) },
	[TABLE_PATHS] = { "rule_paths", sizeof(struct path_key), sizeof(struct path_entry) },
};

/* The tables are written as rows: a byte for the table, a key and a value. */
#define TABLE_ROWS_SIZE_MAX ((size_t)128 << 20)
