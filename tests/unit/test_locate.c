#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "observer/locate/binary.h"
#include "observer/locate/locate.h"
#include "tests/unit/unit.h"

/* The fuzzer's seeds are small files of each stack. */
#define SEEDS "tests/fuzz/corpus/locate/"

static void overwrite(int file, const char *path)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(1 << 20);

	assert_int_equal(read_file_at(AT_FDCWD, path, &bytes), 0);
	assert_int_equal(pwrite(file, bytes.data, bytes.length, 0), bytes.length);
}

static int copy_of(const char *path)
{
	int file = memfd_create("copy", MFD_CLOEXEC);

	overwrite(file, path);
	return file;
}

static int new_cache(void)
{
	int cache = memfd_create("cache", MFD_CLOEXEC);

	assert_int_equal(ftruncate(cache, LOCATE_CACHE_SIZE), 0);
	return cache;
}

static const char *first_stack(int cache, int file)
{
	struct probe_plan plan;

	if (locate_tls_cached(cache, file, &plan) < 0)
		return "unreadable";
	return plan.count ? tls_stack_name(plan.probes[0].stack) : "none";
}

static void each_seed_holds_its_stack(void **state)
{
	static const char *const seeds[][2] = {
		{ SEEDS "openssl", "openssl" },
		{ SEEDS "boringssl", "boringssl" },
		{ SEEDS "aws-lc", "rustls" },
		{ SEEDS "go", "go" },
	};

	for (size_t i = 0; i < COUNT_OF(seeds); i++) {
		AUTO_CLOSE int file = copy_of(seeds[i][0]);

		assert_string_equal(first_stack(-1, file), seeds[i][1]);
	}
}

static void a_cached_file_is_not_read_again(void **state)
{
	AUTO_CLOSE int cache = new_cache(), path_only = open(SEEDS "openssl", O_PATH),
	               file = open(SEEDS "openssl", O_RDONLY);

	assert_string_equal(first_stack(cache, path_only), "unreadable");
	assert_string_equal(first_stack(cache, file), "openssl");
	assert_string_equal(first_stack(cache, path_only), "openssl");
}

static void a_file_that_is_rewritten_is_read_again(void **state)
{
	AUTO_CLOSE int cache = new_cache(), file = copy_of(SEEDS "openssl");

	assert_string_equal(first_stack(cache, file), "openssl");
	assert_int_equal(ftruncate(file, 0), 0);
	overwrite(file, SEEDS "boringssl");
	assert_string_equal(first_stack(cache, file), "boringssl");
}

static void a_damaged_entry_is_ignored(void **state)
{
	AUTO_CLOSE int cache = new_cache(), file = copy_of(SEEDS "openssl");
	uint8_t *bytes = mmap(NULL, LOCATE_CACHE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, cache, 0);
	struct probe_plan right, plan;
	uint64_t seed = 1;

	assert_int_equal(locate_tls_cached(cache, file, &right), 0);
	uint8_t *entry = memmem(bytes, LOCATE_CACHE_SIZE, &right, sizeof(right));
	assert_non_null(entry);
	for (int i = 0; i < 100; i++) {
		entry[random_below(&seed, sizeof(right))] ^= 1 + random_below(&seed, 255);
		assert_int_equal(locate_tls_cached(cache, file, &plan), 0);
		assert_memory_equal(&plan, &right, sizeof(plan));
	}
	munmap(bytes, LOCATE_CACHE_SIZE);
}

static void truncating_an_open_file_does_not_crash(void **state)
{
	AUTO_CLOSE int file = copy_of(SEEDS "boringssl");
	AUTO(binary_close) struct binary binary;

	assert_int_equal(binary_open(&binary, file), 0);
	assert_int_not_equal(binary_find(&binary, "ssl_lib", 7, 0), 0);
	assert_int_equal(ftruncate(file, 0), 0);
	assert_int_equal(binary_find(&binary, "ssl_lib", 7, 0), 0);
	assert_true(binary_was_truncated());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_seed_holds_its_stack),
		cmocka_unit_test(a_cached_file_is_not_read_again),
		cmocka_unit_test(a_file_that_is_rewritten_is_read_again),
		cmocka_unit_test(a_damaged_entry_is_ignored),
		cmocka_unit_test(truncating_an_open_file_does_not_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
