/* Go's crypto/tls. The runtime needs its own table of functions, so stripping leaves that in place. */
#include <string.h>

#include "common/cleanup.h"
#include "observer/locate/stack.h"
#include "observer/locate/x86.h"

#define RETURNS_MAX 14
#define FUNCTION_SIZE_MAX (32 << 10)
#define TABLE_CANDIDATES_MAX 64
#define ARM64_RET 0xd65f03c0

/* Go 1.18 and 1.20 each changed the table's magic number. Earlier ones have another layout. */
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

struct function_table {
	uint64_t count;
	uint64_t text;
	struct cursor names;
	/* Pairs of a function's offset in the text and the offset of its details from here. */
	struct cursor functions;
};

static struct cursor skip(struct cursor cursor, uint64_t length)
{
	cursor_bytes(&cursor, length);
	return cursor;
}

static uint64_t word_at(struct cursor cursor, uint64_t offset, size_t width)
{
	cursor = skip(cursor, offset);
	return cursor_little_endian(&cursor, width);
}

/* The header lacks the start of the text where a relocation fills it in, and always since Go 1.26. The
 * runtime's `moduledata` has it too. That starts with the addresses of this table and of its names. */
static uint64_t text_in_module_data(const struct binary *binary, uint64_t table, uint64_t names)
{
	const uint64_t start[] = { table, names }, text_field = 22 * sizeof(uint64_t);

	for (size_t i = binary->segments.count; i-- > 0;) {
		const struct region *segment = &binary->segments.items[i];
		const uint8_t *found = memmem(segment->bytes, segment->size, start, sizeof(start));

		if (found)
			return word_at(CURSOR_OVER(found, segment->size - (size_t)(found - segment->bytes)),
			               text_field, 8);
	}
	return 0;
}

static bool read_table(const struct binary *binary, uint64_t address, struct function_table *table)
{
	struct cursor header = binary_cursor(binary, address);
	uint64_t magic = word_at(header, 0, 4), names = word_at(header, 32, 8);

	*table = (struct function_table){
		.count = word_at(header, 8, 8),
		.text = word_at(header, 24, 8),
		.names = skip(header, names),
		.functions = skip(header, word_at(header, 64, 8)),
	};
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || !table->count ||
	    table->count >= table->functions.left / 8 || !table->names.left)
		return false;
	if (!table->text)
		table->text = text_in_module_data(binary, address, address + names);
	return region_at(&binary->code, table->text);
}

/* The table's section has several names, and none where an external linker merged it into another. */
static bool find_table(const struct binary *binary, struct function_table *table)
{
	/* The magic number but for its first byte, padding, and the sizes of an instruction and a pointer. */
	const uint8_t mark[] = { 0xff, 0xff, 0xff, 0, 0, binary->machine == EM_X86_64 ? 1 : 4, 8 };
	int candidates = 0;

	for (size_t i = 0; i < binary->segments.count; i++) {
		const struct region *segment = &binary->segments.items[i];
		const uint8_t *at = segment->bytes, *end = at + segment->size;

		for (; (at = memmem(at, (size_t)(end - at), mark, sizeof(mark))); at++) {
			if (++candidates > TABLE_CANDIDATES_MAX)
				return false;
			if (read_table(binary, segment->address + (uint64_t)(at - segment->bytes) - 1, table))
				return true;
		}
	}
	return false;
}

static struct span find_function(const struct function_table *table, const char *name)
{
	for (uint64_t i = 0; i < table->count; i++) {
		uint64_t details = word_at(table->functions, 8 * i + 4, 4);
		struct cursor text = skip(table->names, word_at(table->functions, details + 4, 4));
		const uint8_t *candidate = cursor_bytes(&text, strlen(name) + 1);

		if (candidate && !memcmp(candidate, name, strlen(name) + 1)) {
			uint64_t start = word_at(table->functions, 8 * i, 4);

			return (struct span){ table->text + start,
				              word_at(table->functions, 8 * i + 8, 4) - start };
		}
	}
	return (struct span){ 0 };
}

static size_t arm64_find_returns(const struct binary *binary, struct span function, uint64_t *returns,
                                 size_t room)
{
	struct cursor code = binary_cursor(binary, function.address);
	size_t count = 0;

	for (uint64_t at = 0; at < function.size && function.size <= FUNCTION_SIZE_MAX; at += 4) {
		if (cursor_little_endian(&code, 4) != ARM64_RET)
			continue;
		if (count == room)
			return 0;
		returns[count++] = function.address + at;
	}
	return count;
}

static bool plan_method(struct search *search, struct span method, enum tls_hook start, enum tls_hook end)
{
	uint64_t returns[RETURNS_MAX];
	size_t count = (search->binary->machine == EM_X86_64 ? x86_find_returns : arm64_find_returns)(
	        search->binary, method, returns, COUNT_OF(returns));

	for (size_t i = 0; i < count; i++)
		if (!plan_address(search, end, returns[i]))
			return false;
	return count && plan_address(search, start, method.address);
}

bool find_go(struct search *search)
{
	struct function_table table;

	if (!binary_section(search->binary, ".go.buildinfo").left)
		return false;
	if (!find_table(search->binary, &table))
		return refuse(search,
		              "it was built by a Go before 1.18, or its table of functions is damaged");
	struct span write = find_function(&table, "crypto/tls.(*Conn).Write");
	struct span read = find_function(&table, "crypto/tls.(*Conn).Read");
	if (!write.size && !read.size)
		return false;
	if (!plan_method(search, write, HOOK_GO_WRITE, HOOK_GO_WRITE_END) ||
	    !plan_method(search, read, HOOK_GO_READ, HOOK_GO_READ_END))
		return refuse(search, "it has Go's crypto/tls, whose Read and Write could not be decoded");
	return true;
}
