#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "symbols/file_window.h"

static void test_what_is_cut_from_a_mapped_file_reads_as_zeros(void **state)
{
	const size_t page = getpagesize();
	int fd = memfd_create("cut", MFD_CLOEXEC);
	struct file_window *window = file_window_create(3 * page);
	const volatile uint8_t *bytes = window->bytes;

	(void)state;
	assert_int_equal(pwrite(fd, "a", 1, 8), 1);
	assert_int_equal(pwrite(fd, "b", 1, (off_t)page), 1);
	assert_true(file_window_map(window, window->bytes + 8, fd, 8, page));
	assert_int_equal(bytes[page], 'b');

	assert_int_equal(ftruncate(fd, 16), 0);
	file_window_trim(window);
	assert_int_equal(bytes[8], 'a');
	assert_int_equal(bytes[page], 0);
	file_window_destroy(window);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_is_cut_from_a_mapped_file_reads_as_zeros),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
