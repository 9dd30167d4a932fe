#include <stdbool.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/table.h"
#include "tests/unit/unit.h"

static void a_table_holds_what_was_added_and_not_removed(void **state)
{
	AUTO(table_free) struct table table = { 0 };
	bool present[500] = { 0 };
	uint64_t seed = 2;

	for (int round = 0; round < 5000; round++) {
		size_t key = random_below(&seed, COUNT_OF(present));
		void *entry = table_find(&table, key);

		assert_int_equal(entry != NULL, present[key]);
		if (entry)
			table_delete(&table, entry);
		else
			table_add_new(&table, key, sizeof(struct entry));
		present[key] = !entry;
	}
	for (struct entry *entry; (entry = table_any(&table)); table_delete(&table, entry))
		present[entry->key] = false;
	assert_null(memchr(present, true, sizeof(present)));
}

static void keys_with_a_pattern_share_no_bucket(void **state)
{
	for (int shift = 0; shift <= 48; shift += 8) {
		AUTO(table_free) struct table table = { 0 };

		for (uint32_t i = 1; i <= 10000; i++)
			table_set(&table, (uint64_t)i << shift, i);
		assert_int_equal(table_get(&table, (uint64_t)77 << shift), 77);
		assert_int_equal(table_get(&table, 0), 0);
		for (size_t i = 0; i < table.size; i++) {
			size_t length = 0;

			for (const struct entry *entry = table.buckets[i]; entry; entry = entry->next)
				length++;
			assert_in_range(length, 0, 20);
		}
	}
}

static void trailing_zeros_change_a_hash(void **state)
{
	static const char zeros[24];

	for (size_t length = 1; length < sizeof(zeros); length++)
		assert_true(hash_bytes(0, zeros, length) != hash_bytes(0, zeros, length - 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_holds_what_was_added_and_not_removed),
		cmocka_unit_test(keys_with_a_pattern_share_no_bucket),
		cmocka_unit_test(trailing_zeros_change_a_hash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
