#include "observer/locate/x86.h"

#include <capstone.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/memory.h"

/* These bound the work that a crafted file can cause. */
#define FUNCTION_SIZE_MAX (32 << 10)
#define NAME_COPIES_MAX 4
#define NAME_LENGTH_MAX 512
#define REFERENCES_MAX 1024
#define NEAR_BYTES (1 << 20)
#define BLOCK_CONSTANTS_MAX 8

struct disassembly {
	csh handle;
	cs_insn *instruction;
	const uint8_t *next;
	size_t left;
	uint64_t address;
};

static struct disassembly disassemble(const struct binary *binary, struct span function)
{
	const struct region *code = region_at(&binary->code, function.address);
	struct disassembly walk = { .address = function.address };

	if (!code || function.size > FUNCTION_SIZE_MAX ||
	    function.size > code->size - (function.address - code->address) ||
	    cs_open(CS_ARCH_X86, CS_MODE_64, &walk.handle) != CS_ERR_OK)
		return walk;
	cs_option(walk.handle, CS_OPT_DETAIL, CS_OPT_ON);
	walk.instruction = cs_malloc(walk.handle);
	walk.next = code->bytes + (function.address - code->address);
	walk.left = function.size;
	return walk;
}

static const cs_insn *next_instruction(struct disassembly *walk)
{
	if (walk->instruction &&
	    cs_disasm_iter(walk->handle, &walk->next, &walk->left, &walk->address, walk->instruction))
		return walk->instruction;
	return NULL;
}

static void disassembly_end(struct disassembly *walk)
{
	if (walk->instruction)
		cs_free(walk->instruction, 1);
	if (walk->handle)
		cs_close(&walk->handle);
}

size_t x86_find_returns(const struct binary *binary, struct span function, uint64_t *returns, size_t room)
{
	AUTO(disassembly_end) struct disassembly walk = disassemble(binary, function);
	size_t count = 0;

	for (const cs_insn *instruction; (instruction = next_instruction(&walk));) {
		if (instruction->id != X86_INS_RET)
			continue;
		if (count == room)
			return 0;
		returns[count++] = instruction->address;
	}
	return walk.left ? 0 : count;
}

static bool span_holds(struct span span, uint64_t address)
{
	return address - span.address < span.size;
}

static bool loads_address_in(const cs_insn *instruction, struct span name)
{
	const cs_x86_op *source = &instruction->detail->x86.operands[1];

	if (instruction->id == X86_INS_LEA && source->mem.base == X86_REG_RIP)
		return span_holds(name,
		                  instruction->address + instruction->size + (uint64_t)source->mem.disp);
	return instruction->id == X86_INS_MOV && source->type == X86_OP_IMM &&
	       span_holds(name, (uint64_t)source->imm);
}

/* Compilers merge error paths, so a reason may wait in any register, but for the ones that take the
 * library's number and the line's. A line number must not pass for a reason. */
static bool loads_reason(const cs_insn *instruction, uint32_t *reason)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;

	if (instruction->id != X86_INS_MOV || operands[0].type != X86_OP_REG ||
	    operands[1].type != X86_OP_IMM || operands[0].reg == X86_REG_EDI ||
	    operands[0].reg == X86_REG_R8D)
		return false;
	*reason = (uint32_t)operands[1].imm;
	return true;
}

/* Straight-line code, up to a jump or a call. */
struct block {
	uint32_t constants[BLOCK_CONSTANTS_MAX];
	size_t count;
	bool names_it;
	unsigned calls;
};

static void end_block(struct reporter *reporter, struct block *block)
{
	for (size_t i = 0; block->names_it && i < block->count && reporter->reason_count < REASONS_MAX; i++)
		reporter->reasons[reporter->reason_count++] = block->constants[i];
	*block = (struct block){ 0 };
}

static void note_callee(struct reporter *reporter, const cs_insn *instruction)
{
	const cs_x86_op *target = &instruction->detail->x86.operands[0];

	if (target->type == X86_OP_IMM && reporter->callee_count < CALLEES_MAX)
		reporter->callees[reporter->callee_count++] = (uint64_t)target->imm;
}

/* Decodes from the function's start. If that is a wrong guess, it will not arrive at the name. */
static bool read_reporter(const struct binary *binary, struct reporter *reporter, struct span name,
                          unsigned later_calls)
{
	AUTO(disassembly_end) struct disassembly walk = disassemble(binary, reporter->function);
	struct block block = { 0 };
	bool names_it = false;

	for (const cs_insn *instruction;
	     (instruction = next_instruction(&walk)) && instruction->id != X86_INS_INT3;) {
		if (loads_address_in(instruction, name)) {
			names_it = block.names_it = true;
		} else if (instruction->id == X86_INS_CALL) {
			note_callee(reporter, instruction);
			if (block.names_it && block.calls++ < later_calls)
				block.count = 0;
			else
				end_block(reporter, &block);
		} else if (instruction->id == X86_INS_RET ||
		           cs_insn_group(walk.handle, instruction, CS_GRP_JUMP)) {
			end_block(reporter, &block);
		} else if (block.count < BLOCK_CONSTANTS_MAX &&
		           loads_reason(instruction, &block.constants[block.count])) {
			block.count++;
		}
	}
	return names_it;
}

static bool starts_with_frame(const struct region *code, uint64_t address)
{
	static const uint8_t push_rbp_mov_rbp_rsp[] = { 0x55, 0x48, 0x89, 0xe5 };
	uint64_t at = address - code->address;

	return at < code->size && code->size - at >= sizeof(push_rbp_mov_rbp_rsp) &&
	       !memcmp(code->bytes + at, push_rbp_mov_rbp_rsp, sizeof(push_rbp_mov_rbp_rsp));
}

/* Bun has no unwind tables for most of its code, but aligns its functions and keeps frame pointers. */
static struct span framed_function(const struct region *code, uint64_t address)
{
	const uint64_t alignment = 16;
	uint64_t start = address - address % alignment, end = start + alignment;

	while (!starts_with_frame(code, start)) {
		if (start <= code->address || address - start > FUNCTION_SIZE_MAX)
			return (struct span){ 0 };
		start -= alignment;
	}
	while (end - start < FUNCTION_SIZE_MAX && !starts_with_frame(code, end))
		end += alignment;
	uint64_t room = code->size - (start - code->address);
	return (struct span){ start, end - start < room ? end - start : room };
}

struct scan {
	const struct binary *binary;
	struct reporter_query query;
	struct span name;
	struct reporters *found;
	unsigned references;
};

static void consider_reference(struct scan *scan, const struct region *code, uint64_t address)
{
	struct reporters *found = scan->found;

	if (found->count == REPORTERS_MAX || ++scan->references > REFERENCES_MAX)
		return;
	struct span function = binary_unwound_function(scan->binary, address);
	if (!function.size)
		function = framed_function(code, address);
	if (!span_holds(function, address))
		return;
	for (size_t i = 0; i < found->count; i++)
		if (found->items[i].function.address == function.address)
			return;
	found->items[found->count] = (struct reporter){ .function = function };
	if (read_reporter(scan->binary, &found->items[found->count], scan->name, scan->query.later_calls))
		found->count++;
}

typedef uint32_t lanes __attribute__((vector_size(16)));

/* Whether the four bytes at any of 16 offsets, plus `bias`, are below `limit`. `bias` grows by `slope` at
 * each offset. This is the loop that reads a program's hundreds of megabytes of code. */
static bool any_of_sixteen(const uint8_t *bytes, uint32_t bias, uint32_t slope, uint32_t limit)
{
	lanes biases = bias + slope * (lanes){ 0, 4, 8, 12 }, hits = { 0 }, values;

#pragma GCC unroll 4
	for (uint32_t phase = 0; phase < 4; phase++) {
		memcpy(&values, bytes + phase, sizeof(values));
		hits |= (lanes)(values + biases + phase * slope < limit);
	}
	uint64_t halves[2];
	memcpy(halves, &hits, sizeof(halves));
	return halves[0] | halves[1];
}

/* Looks for `lea REG, [rip + name]` if `slope` is 1, and for `mov REG, name` if it is 0. */
static void scan_code(struct scan *scan, const struct region *code, size_t at, size_t end, uint32_t slope)
{
	const uint32_t limit = (uint32_t)scan->name.size;
	const uint32_t first_bias = slope * (uint32_t)(code->address + 4) - (uint32_t)scan->name.address;

	for (; at + 4 <= end; at++) {
		while (at + 20 <= end &&
		       !any_of_sixteen(code->bytes + at, first_bias + slope * (uint32_t)at, slope, limit))
			at += 16;
		uint32_t value;
		memcpy(&value, code->bytes + at, sizeof(value));
		if (at < 2 || value + first_bias + slope * (uint32_t)at >= limit)
			continue;
		if (slope ? code->bytes[at - 2] == 0x8d : (code->bytes[at - 1] & 0xf8) == 0xb8)
			consider_reference(scan, code, code->address + at);
	}
}

static void scan_region(struct scan *scan, const struct region *code)
{
	size_t start = 0, end = code->size;

	if (scan->query.near) {
		uint64_t middle = scan->query.near - code->address;

		if (middle >= code->size)
			return;
		start = middle > NEAR_BYTES ? middle - NEAR_BYTES : 0;
		end = end - middle > NEAR_BYTES ? middle + NEAR_BYTES : end;
	}
	scan_code(scan, code, start, end, 1);
	if (scan->binary->fixed_address)
		scan_code(scan, code, start, end, 0);
}

/* Where the string may start whose end is at `tail`: anywhere after the NUL before it. */
static struct span possible_starts(const struct binary *binary, uint64_t tail)
{
	const struct region *region = region_at(&binary->constants, tail);
	uint64_t start = tail;

	while (region && start > region->address && tail - start < NAME_LENGTH_MAX &&
	       region->bytes[start - 1 - region->address])
		start--;
	return (struct span){ start, tail - start + 1 };
}

struct reporters *find_reporters(const struct binary *binary, struct reporter_query query)
{
	struct scan scan = { .binary = binary, .query = query, .found = must_calloc(1, sizeof(*scan.found)) };
	uint64_t tail = 0;

	for (int copy = 0; copy < NAME_COPIES_MAX; copy++) {
		tail = binary_find(binary, query.name, strlen(query.name) + 1, tail + 1);
		if (!tail)
			break;
		scan.found->name_exists = true;
		scan.name = possible_starts(binary, tail);
		for (size_t i = 0; binary->machine == EM_X86_64 && i < binary->code.count; i++)
			scan_region(&scan, &binary->code.items[i]);
	}
	return scan.found;
}

static bool reports(const struct reporter *reporter, uint32_t reason)
{
	for (size_t i = 0; i < reporter->reason_count; i++)
		if (reporter->reasons[i] == reason)
			return true;
	return false;
}

static bool fits(const struct reporter *reporter, struct reporter_pattern pattern)
{
	for (const uint32_t *reason = pattern.all_of; reason && *reason; reason++)
		if (!reports(reporter, *reason))
			return false;
	for (const uint32_t *reason = pattern.none_of; reason && *reason; reason++)
		if (reports(reporter, *reason))
			return false;
	for (size_t i = 0; pattern.calls && i < reporter->callee_count; i++)
		if (reporter->callees[i] == pattern.calls->function.address)
			return true;
	return !pattern.calls;
}

const struct reporter *only_reporter(const struct reporters *reporters, struct reporter_pattern pattern)
{
	const struct reporter *match = NULL;

	for (size_t i = 0; i < reporters->count; i++) {
		if (!fits(&reporters->items[i], pattern))
			continue;
		if (match)
			return NULL;
		match = &reporters->items[i];
	}
	return match;
}
