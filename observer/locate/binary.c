#include "observer/locate/binary.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/text.h"

/* Far above any real program. libelf reads a whole table at once. */
#define TABLE_SIZE_MAX ((uint64_t)256 << 20)
#define HEADERS_MAX 4096

/* The agent may truncate a file while it is mapped here, which must not end the process. So SIGBUS
 * swaps the whole mapping for zeros. Headers and symbols are copies, read by libelf. */
static struct {
	void *start;
	size_t size;
	volatile sig_atomic_t truncated;
	struct sigaction previous;
} guarded;

static void replace_with_zeros(int number, siginfo_t *fault, void *context)
{
	(void)context;
	if ((uintptr_t)fault->si_addr - (uintptr_t)guarded.start >= guarded.size ||
	    mmap(guarded.start, guarded.size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
	            MAP_FAILED)
		sigaction(number, &guarded.previous, NULL);
	guarded.truncated = true;
}

bool binary_was_truncated(void)
{
	return guarded.truncated;
}

static int map_guarded(struct binary *binary, int fd, size_t size)
{
	const struct sigaction action = { .sa_sigaction = replace_with_zeros, .sa_flags = SA_SIGINFO };
	void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (start == MAP_FAILED)
		return negative_errno();
	binary->bytes = guarded.start = start;
	binary->size = guarded.size = size;
	guarded.truncated = false;
	sigaction(SIGBUS, &action, &guarded.previous);
	return 0;
}

static bool is_in_file(const struct binary *binary, uint64_t offset, uint64_t size)
{
	return offset <= binary->size && size <= binary->size - offset;
}

static void add_region(const struct binary *binary, struct regions *regions, uint64_t address,
                       uint64_t offset, uint64_t size)
{
	uint64_t total = size;

	if (!size || !is_in_file(binary, offset, size) || address + size < address)
		return;
	/* Regions that repeat the same bytes would multiply the work of every search. */
	for (size_t i = 0; i < regions->count; i++)
		total += regions->items[i].size;
	if (regions->count < BINARY_REGIONS_MAX && total / 2 <= binary->size)
		regions->items[regions->count++] =
		        (struct region){ address, offset, binary->bytes + offset, size };
}

static void read_symbol_table(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
	struct symbol_table *table = &binary->tables[header->sh_type == SHT_SYMTAB];
	Elf_Scn *names_section = elf_getscn(binary->elf, header->sh_link);
	GElf_Shdr names_header;

	if (table->count || !gelf_getshdr(names_section, &names_header) ||
	    names_header.sh_type != SHT_STRTAB || header->sh_size > TABLE_SIZE_MAX ||
	    names_header.sh_size > TABLE_SIZE_MAX)
		return;
	const Elf_Data *symbols = elf_getdata(section, NULL), *names = elf_getdata(names_section, NULL);
	if (!symbols || !names || symbols->d_type != ELF_T_SYM || !symbols->d_buf || !names->d_buf ||
	    !names->d_size || ((const char *)names->d_buf)[names->d_size - 1])
		return;
	*table = (struct symbol_table){ symbols->d_buf, symbols->d_size / sizeof(Elf64_Sym), names->d_buf,
		                        names->d_size };
}

static const char *section_name(const struct binary *binary, const GElf_Shdr *header)
{
	size_t names;
	const char *name = NULL;

	if (!elf_getshdrstrndx(binary->elf, &names))
		name = elf_strptr(binary->elf, names, header->sh_name);
	return name ? name : "";
}

/* Sections are narrower than segments: Bun's hold hundreds of megabytes of JavaScript as well. */
static void read_sections(struct binary *binary)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			read_symbol_table(binary, section, &header);
		if (header.sh_type != SHT_PROGBITS)
			continue;
		if (header.sh_flags & SHF_EXECINSTR)
			add_region(binary, &binary->code, header.sh_addr, header.sh_offset, header.sh_size);
		else if (text_after(section_name(binary, &header), ".rodata"))
			add_region(binary, &binary->constants, header.sh_addr, header.sh_offset,
			           header.sh_size);
	}
}

static void read_segments(struct binary *binary, size_t count)
{
	bool has_sections = binary->code.count > 0;
	GElf_Phdr header;

	for (size_t i = 0; i < count && gelf_getphdr(binary->elf, (int)i, &header); i++) {
		if (header.p_type == PT_GNU_EH_FRAME)
			binary->unwind_index = header.p_vaddr;
		if (header.p_type != PT_LOAD)
			continue;
		add_region(binary, &binary->segments, header.p_vaddr, header.p_offset, header.p_filesz);
		if (!has_sections && header.p_flags & PF_X)
			add_region(binary, &binary->code, header.p_vaddr, header.p_offset, header.p_filesz);
		if (!has_sections && !(header.p_flags & PF_W))
			add_region(binary, &binary->constants, header.p_vaddr, header.p_offset,
			           header.p_filesz);
	}
}

static int read_headers(struct binary *binary, int fd)
{
	GElf_Ehdr header;
	size_t segments, sections;

	elf_version(EV_CURRENT);
	binary->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(binary->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB || (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
	    elf_getphdrnum(binary->elf, &segments) || elf_getshdrnum(binary->elf, &sections) ||
	    segments > HEADERS_MAX || sections > HEADERS_MAX)
		return -ENOEXEC;
	binary->machine = header.e_machine;
	binary->fixed_address = header.e_type == ET_EXEC;
	read_sections(binary);
	read_segments(binary, segments);
	return 0;
}

int binary_open(struct binary *binary, int fd)
{
	struct stat status;

	*binary = (struct binary){ 0 };
	if (fstat(fd, &status) < 0)
		return negative_errno();
	if (!S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof(Elf64_Ehdr))
		return -ENOEXEC;
	int result = map_guarded(binary, fd, (size_t)status.st_size);
	return result < 0 ? result : read_headers(binary, fd);
}

void binary_close(struct binary *binary)
{
	elf_end(binary->elf);
	if (binary->bytes) {
		sigaction(SIGBUS, &guarded.previous, NULL);
		munmap(guarded.start, guarded.size);
	}
	*binary = (struct binary){ 0 };
}

const struct region *region_at(const struct regions *regions, uint64_t address)
{
	for (size_t i = 0; i < regions->count; i++)
		if (address - regions->items[i].address < regions->items[i].size)
			return &regions->items[i];
	return NULL;
}

struct cursor binary_cursor(const struct binary *binary, uint64_t address)
{
	const struct region *segment = region_at(&binary->segments, address);

	if (!segment)
		return (struct cursor){ .overrun = true };
	uint64_t skipped = address - segment->address;
	return CURSOR_OVER(segment->bytes + skipped, segment->size - skipped);
}

struct cursor binary_section(const struct binary *binary, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, &header) && text_equals(section_name(binary, &header), name) &&
		    is_in_file(binary, header.sh_offset, header.sh_size))
			return CURSOR_OVER(binary->bytes + header.sh_offset, header.sh_size);
	return (struct cursor){ .overrun = true };
}

#define SYMBOL_NAME_MAX 512

static bool name_matches(const char *name, const char *pattern, size_t before_star)
{
	if (strncmp(name, pattern, before_star) != 0)
		return false;
	if (!pattern[before_star])
		return !name[before_star];
	return strnlen(name, SYMBOL_NAME_MAX) < SYMBOL_NAME_MAX &&
	       text_ends_with(name + before_star, pattern + before_star + 1);
}

struct span binary_function(const struct binary *binary, const char *pattern)
{
	size_t before_star = strcspn(pattern, "*");

	for (size_t t = 0; t < COUNT_OF(binary->tables); t++) {
		const struct symbol_table *table = &binary->tables[t];

		for (size_t i = 0; i < table->count; i++) {
			const Elf64_Sym *symbol = &table->symbols[i];

			if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
			    symbol->st_size && symbol->st_name < table->names_size &&
			    name_matches(table->names + symbol->st_name, pattern, before_star))
				return (struct span){ symbol->st_value, symbol->st_size };
		}
	}
	return (struct span){ 0 };
}

static uint64_t read_relative(struct cursor *cursor, uint64_t base)
{
	return base + (uint64_t)(int32_t)cursor_little_endian(cursor, 4);
}

/* Version 1, with the encodings that every linker uses: 32-bit offsets, and a 32-bit count. */
#define UNWIND_INDEX_FORMAT 0x3b031b01
#define UNWIND_INDEX_ROW_SIZE 8

struct span binary_unwound_function(const struct binary *binary, uint64_t address)
{
	struct cursor index = binary_cursor(binary, binary->unwind_index);
	uint64_t format = cursor_little_endian(&index, 4), start = 0, description = 0;

	cursor_bytes(&index, 4);
	size_t low = 0, high = cursor_little_endian(&index, 4);
	const uint8_t *rows = cursor_bytes(&index, high * UNWIND_INDEX_ROW_SIZE);
	if (format != UNWIND_INDEX_FORMAT || !rows)
		return (struct span){ 0 };
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct cursor row = CURSOR_OVER(rows + middle * UNWIND_INDEX_ROW_SIZE, UNWIND_INDEX_ROW_SIZE);
		uint64_t candidate = read_relative(&row, binary->unwind_index);

		if (candidate > address) {
			high = middle;
			continue;
		}
		low = middle + 1;
		start = candidate;
		description = read_relative(&row, binary->unwind_index);
	}

	/* After its length and parent, a description has the function's start and size. */
	struct cursor range = binary_cursor(binary, description + 8);
	bool agrees = read_relative(&range, description + 8) == start;
	uint64_t size = cursor_little_endian(&range, 4);
	return agrees && address - start < size ? (struct span){ start, size } : (struct span){ 0 };
}

uint64_t binary_find(const struct binary *binary, const void *bytes, size_t length, uint64_t from)
{
	uint64_t lowest = 0;

	for (size_t i = 0; i < binary->constants.count; i++) {
		const struct region *region = &binary->constants.items[i];
		uint64_t skipped = from > region->address ? from - region->address : 0;

		if (skipped >= region->size || (lowest && region->address > lowest))
			continue;
		const uint8_t *found = memmem(region->bytes + skipped, region->size - skipped, bytes, length);
		if (found)
			lowest = region->address + (uint64_t)(found - region->bytes);
	}
	return lowest;
}
