#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "symbols/files.h"
#include "unwind/kernel.h"

static const char kallsyms[] = "ffff1000 T __sched_text_start\n"
			       "ffff1000 t __schedule\n"
			       "ffff10f0 T __pfx_schedule\n"
			       "ffff1100 T schedule\n"
			       "ffff1200 t finish_task_switch.isra.0\n"
			       "ffff1300 T bpf_trace_run1\n"
			       "ffff1400 t htab_map_lookup_elem\n"
			       "ffff1500 T asm_sysvec_apic_timer_interrupt\n"
			       "ffff1600 T _etext\n"
			       "ffff2000 D jiffies\n"
			       "ffff9000 t bpf_prog_0123_on_resume\t[bpf]\n"
			       "ffff8000 t xfs_file_fsync\t[xfs]\n";

/* The addresses end with 0. Gives the names, leaf first, and then any note. */
static void expect(const char *symbols, const uint64_t *addresses, const char *expected)
{
	static struct unwound stack;
	_cleanup_close_ int fd = file_from_bytes(symbols, strlen(symbols));
	_cleanup_free_ char *path = xasprintf("/proc/self/fd/%d", fd);
	_cleanup_(notes_deinit) struct notes notes = {};
	_cleanup_(kernel_names_deinit) struct kernel_names kernel = { &notes, .path = path };
	char names[256] = "";
	size_t count = 0, length = 0;

	while (addresses[count])
		count++;
	kernel_names_unwind(&kernel, addresses, count, &stack);
	for (size_t i = 0; i < stack.depth; i++)
		length += snprintf(names + length, sizeof(names) - length, "%s;",
				   stack.frames[i]->name);

	_cleanup_free_ char *note = notes_take(&notes);

	snprintf(names + length, sizeof(names) - length, "%.25s", note ?: "");
	assert_string_equal(names, expected);
}

static void test_only_the_first_address_is_exact(void **state)
{
	(void)state;
	expect(kallsyms, (uint64_t[]){ 0xffff1100, 0xffff1100, 0 }, "schedule;__schedule;");
}

static void test_modules_and_clones_have_names(void **state)
{
	(void)state;
	expect(kallsyms, (uint64_t[]){ 0xffff1210, 0xffff8010, 0 },
	       "finish_task_switch;xfs_file_fsync;");
}

static void test_an_address_outside_code_has_no_name(void **state)
{
	(void)state;
	expect(kallsyms, (uint64_t[]){ 0xffff1610, 0xffff2010, 0x1ffff0000, 0 }, "[kernel];");
}

static void test_hooks_are_hidden_with_what_they_call(void **state)
{
	(void)state;
	expect(kallsyms, (uint64_t[]){ 0xffff1410, 0xffff9010, 0xffff1310, 0xffff1010, 0 },
	       "__schedule;");
	expect(kallsyms, (uint64_t[]){ 0x1ffff0000, 0xffff1310, 0xffff1010, 0 }, "__schedule;");
}

static void test_an_interrupt_of_a_hook_is_kept(void **state)
{
	(void)state;
	expect(kallsyms, (uint64_t[]){ 0xffff1510, 0xffff1410, 0xffff1310, 0xffff1010, 0 },
	       "asm_sysvec_apic_timer_interrupt;__schedule;");
}

static void test_hidden_addresses_give_one_frame_and_a_note(void **state)
{
	(void)state;
	expect("0000000000000000 T schedule\n\n0\n", (uint64_t[]){ 0xffff1100, 0xffff1200, 0 },
	       "[kernel];kernel symbols are hidden");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_first_address_is_exact),
		cmocka_unit_test(test_modules_and_clones_have_names),
		cmocka_unit_test(test_an_address_outside_code_has_no_name),
		cmocka_unit_test(test_hooks_are_hidden_with_what_they_call),
		cmocka_unit_test(test_an_interrupt_of_a_hook_is_kept),
		cmocka_unit_test(test_hidden_addresses_give_one_frame_and_a_note),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
