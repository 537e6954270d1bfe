#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/intern.h"

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void test_vec_keeps_its_items_as_it_grows(void **state)
{
	_cleanup_vec_ VEC(int) numbers = {};
	int expected = 0;

	(void)state;
	vec_sort(&numbers, ascending);
	vec_for_each(number, &numbers)
		fail();
	for (int i = 1000; i > 0; i--)
		vec_push(&numbers, i);
	assert_int_equal(*vec_add(&numbers), 0);
	vec_sort(&numbers, ascending);
	vec_for_each(number, &numbers)
		assert_int_equal(*number, expected++);
	assert_int_equal(expected, 1001);
}

static void test_vec_may_push_one_of_its_own_items(void **state)
{
	_cleanup_vec_ VEC(int) numbers = {};

	(void)state;
	vec_push(&numbers, 7);
	for (int i = 0; i < 100; i++)
		vec_push(&numbers, numbers.items[i]);
	assert_int_equal(numbers.items[100], 7);
}

static void test_map_takes_any_key(void **state)
{
	_cleanup_(map_deinit) struct map map = {};

	(void)state;
	assert_null(map_find(&map, 0));
	assert_null(map_next(&map, NULL));
	assert_false(map_remove(&map, 0));
	map_insert(&map, 0)->value = 1;
	map_insert(&map, UINT64_MAX)->value = 2;
	assert_int_equal(map_value(&map, 0), 1);
	assert_int_equal(map_value(&map, UINT64_MAX), 2);
	assert_null(map_pointer(&map, 1));
}

static void test_map_agrees_with_an_array_through_inserts_and_removals(void **state)
{
	_cleanup_(map_deinit) struct map map = {};
	uint64_t model[300] = {};
	size_t count = 0;

	(void)state;
	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t dice = hash_number(step), key = dice % ARRAY_SIZE(model);

		count -= model[key] != 0;
		if (dice >> 63) {
			assert_int_equal(map_remove(&map, key), model[key] != 0);
			model[key] = 0;
		} else {
			assert_int_equal(map_insert(&map, key)->value, model[key]);
			map_find(&map, key)->value = model[key] = step;
			count++;
		}
		assert_int_equal(map.count, count);
	}
	map_for_each(entry, &map) {
		assert_int_equal(entry->value, model[entry->key]);
		count--;
	}
	assert_int_equal(count, 0);
}

static void test_intern_numbers_each_distinct_string_once(void **state)
{
	_cleanup_(intern_deinit) struct intern table = {};
	const char *first = intern_get(&table, intern_text(&table, "0"));

	(void)state;
	for (int pass = 0; pass < 2; pass++) {
		for (int i = 0; i < 5000; i++) {
			_cleanup_free_ char *text = xasprintf("%d", i);

			assert_int_equal(intern_text(&table, text), i + 1);
			assert_string_equal(intern_get(&table, i + 1), text);
		}
	}
	assert_int_equal(intern_count(&table), 5000);
	assert_ptr_equal(intern_get(&table, 1), first);
}

static void test_intern_tells_bytes_apart_by_length_and_after_a_nul(void **state)
{
	_cleanup_(intern_deinit) struct intern table = {};

	(void)state;
	assert_int_equal(intern_find(&table, "", 0), 0);
	assert_int_equal(intern_bytes(&table, "", 0), 1);
	assert_int_equal(intern_bytes(&table, "\0", 1), 2);
	assert_int_equal(intern_bytes(&table, "\0a", 2), 3);
	assert_int_equal(intern_bytes(&table, "\0b", 2), 4);
	assert_int_equal(intern_find(&table, "\0a", 2), 3);
	assert_int_equal(intern_find(&table, "\0c", 2), 0);
}

static void test_arena_gives_zeroed_aligned_memory_that_stays_put(void **state)
{
	_cleanup_(arena_deinit) struct arena arena = {};
	const char *text = arena_printf(&arena, "pid %d", 7);

	(void)state;
	for (size_t size = 1; size < 2000000; size = size * 3 + 1) {
		char *bytes = arena_alloc(&arena, size);

		assert_int_equal((uintptr_t)bytes % 8, 0);
		assert_int_equal(bytes[0] | bytes[size - 1], 0);
		memset(bytes, 0xff, size);
	}
	assert_string_equal(text, "pid 7");
	assert_string_equal(arena_copy(&arena, "abcdef", 3), "abc");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_vec_keeps_its_items_as_it_grows),
		cmocka_unit_test(test_vec_may_push_one_of_its_own_items),
		cmocka_unit_test(test_map_takes_any_key),
		cmocka_unit_test(test_map_agrees_with_an_array_through_inserts_and_removals),
		cmocka_unit_test(test_intern_numbers_each_distinct_string_once),
		cmocka_unit_test(test_intern_tells_bytes_apart_by_length_and_after_a_nul),
		cmocka_unit_test(test_arena_gives_zeroed_aligned_memory_that_stays_put),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
