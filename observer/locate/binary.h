/* An ELF file's symbols, code and constants, by the addresses that it was linked for. */
#pragma once

#include <gelf.h>

#include "common/buffer.h"

#define BINARY_REGIONS_MAX 32

struct region {
	uint64_t address;
	uint64_t offset;
	const uint8_t *bytes;
	size_t size;
};

struct regions {
	struct region items[BINARY_REGIONS_MAX];
	size_t count;
};

/* An address and a size; the size is 0 if there is no such thing. */
struct span {
	uint64_t address;
	uint64_t size;
};

struct symbol_table {
	const Elf64_Sym *symbols;
	size_t count;
	const char *names;
	size_t names_size;
};

struct binary {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	uint16_t machine;
	/* Not position-independent, so its code may hold absolute addresses. */
	bool fixed_address;
	struct regions segments, code, constants;
	uint64_t unwind_index;
	struct symbol_table tables[2];
};

/* -ENOEXEC for all but 64-bit little-endian programs and libraries. One at a time in a process. */
int binary_open(struct binary *binary, int fd);
void binary_close(struct binary *binary);
/* Whether the file was cut short while it was open. What is missing has read as zeros. */
bool binary_was_truncated(void);

const struct region *region_at(const struct regions *regions, uint64_t address);
/* From `address` to the end of its segment; overrun if no segment holds it. */
struct cursor binary_cursor(const struct binary *binary, uint64_t address);
/* The bytes of the first section of that name; none if there is no such section. */
struct cursor binary_section(const struct binary *binary, const char *name);

/* A function that the file defines. One `*` in the pattern matches any text. */
struct span binary_function(const struct binary *binary, const char *pattern);
/* The function around `address`, according to the unwind tables. */
struct span binary_unwound_function(const struct binary *binary, uint64_t address);
/* The address of the first such bytes among the constants at or above `from`, or 0. */
uint64_t binary_find(const struct binary *binary, const void *bytes, size_t length, uint64_t from);
