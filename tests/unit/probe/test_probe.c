#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "probe/calls.h"
#include "probe/holds.h"

static void test_x86_return_inside_an_operand_is_no_instruction(void **state)
{
	/* endbr64; sub $24, %rsp; mov $0xc3, %eax; jne .-13; jmp *%rax; repz ret; half of a call */
	const uint8_t code[] = { 0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x83, 0xec, 0x18, 0xb8, 0xc3, 0,
				 0,    0,    0x75, 0xf1, 0xff, 0xe0, 0xf3, 0xc3, 0xe8, 0 };
	const enum flow flows[] = { FLOW_NEXT,   FLOW_NEXT, FLOW_NEXT,
				    FLOW_BRANCH, FLOW_JUMP, FLOW_RETURN };
	_cleanup_vec_ instruction_list found = {};

	(void)state;
	assert_int_equal(decode_x86_64(code, sizeof(code), 0x1000, &found), sizeof(code) - 2);
	assert_int_equal(found.count, ARRAY_SIZE(flows));
	for (size_t i = 0; i < found.count; i++)
		assert_int_equal(found.items[i].flow, flows[i]);
	assert_int_equal(found.items[1].grows_stack, 24);
	assert_int_equal(found.items[3].target, 0x1000);
	assert_int_equal(found.items[4].target, 0);
}

struct encoding {
	uint8_t size, bytes[15];
};

/* It is followed by nops, so that a wrong length can be decoded too. */
static struct instruction decode_one(const struct encoding *encoding)
{
	_cleanup_vec_ instruction_list found = {};
	uint8_t code[32];

	memset(code, 0x90, sizeof(code));
	memcpy(code, encoding->bytes, encoding->size);
	assert_int_equal(decode_x86_64(code, sizeof(code), 0, &found), sizeof(code));
	assert_int_equal(found.items[0].size, encoding->size);
	return found.items[0];
}

static void test_x86_instructions_that_the_kernel_mistakes_are_unsafe(void **state)
{
	static const struct encoding unsafe[] = {
		{ 4, { 0xc5, 0xf9, 0xeb, 0xc1 } },             /* vpor */
		{ 5, { 0xc4, 0xe1, 0xf9, 0x7e, 0xc0 } },       /* vmovq */
		{ 5, { 0x67, 0xc5, 0xf9, 0x7f, 0x00 } },       /* vmovdqa %xmm0, (%eax) */
		{ 6, { 0x62, 0xf1, 0x7d, 0x48, 0xeb, 0xc1 } }, /* vpord */
		{ 5, { 0x8f, 0xe9, 0x78, 0x90, 0xc1 } },       /* vprotb */
		{ 2, { 0x49, 0x90 } },                         /* xchg %rax, %r8 */
		{ 2, { 0x0f, 0x05 } },                         /* syscall */
	};
	static const struct encoding safe[] = {
		{ 4, { 0x66, 0x0f, 0xeb, 0xc1 } }, /* por */
		{ 2, { 0x8f, 0x00 } },             /* pop (%rax) */
		{ 2, { 0x66, 0x90 } },             /* nop */
		{ 2, { 0x41, 0x54 } },             /* push %r12 */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(unsafe); i++)
		assert_true(decode_one(&unsafe[i]).unsafe);
	for (size_t i = 0; i < ARRAY_SIZE(safe); i++)
		assert_false(decode_one(&safe[i]).unsafe);
}

static void test_x86_instructions_that_set_their_rounding_have_their_true_size(void **state)
{
	static const struct encoding encodings[] = {
		{ 6, { 0x62, 0xf2, 0xf5, 0x78, 0xa8, 0xe2 } },       /* vfmadd213pd {rz-sae} */
		{ 7, { 0x62, 0xf1, 0xf5, 0x18, 0xc2, 0xca, 0x01 } }, /* vcmpltpd {sae} */
		{ 7, { 0x62, 0xf3, 0xfd, 0x18, 0x09, 0xc1, 0x03 } }, /* vrndscalepd {sae} */
		{ 7, { 0x62, 0xf1, 0xf5, 0x58, 0x58, 0x40, 0x01 } }, /* vaddpd 8(%rax){1to8} */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
		assert_true(decode_one(&encodings[i]).unsafe);
}

static void test_x86_decoding_stops_at_a_trap_with_operands(void **state)
{
	/* nop; ud1 0x16(%eax), %eax; ret */
	const uint8_t code[] = { 0x90, 0x67, 0x0f, 0xb9, 0x40, 0x16, 0xc3 };
	_cleanup_vec_ instruction_list found = {};

	(void)state;
	assert_int_equal(decode_x86_64(code, sizeof(code), 0, &found), 1);
}

static void test_arm64_branches_lead_both_ways(void **state)
{
	/* stp; bl .+8; cbz w0, .-8; tbnz w0, #1, .+4; b.ne .-4; br x16; retaa; ret */
	const uint32_t code[] = { 0xa9bf7bfd, 0x94000002, 0x34ffffc0, 0x37080020,
				  0x54ffffe1, 0xd61f0200, 0xd65f0bff, 0xd65f03c0 };
	const enum flow flows[] = { FLOW_NEXT,   FLOW_CALL, FLOW_BRANCH, FLOW_BRANCH,
				    FLOW_BRANCH, FLOW_JUMP, FLOW_RETURN, FLOW_RETURN };
	const uint64_t targets[] = { 0, 0x100c, 0x1000, 0x1010, 0x100c, 0, 0, 0 };
	_cleanup_vec_ instruction_list found = {};

	(void)state;
	assert_int_equal(decode_arm64((const uint8_t *)code, sizeof(code), 0x1000, &found),
			 sizeof(code));
	for (size_t i = 0; i < found.count; i++) {
		assert_int_equal(found.items[i].flow, flows[i]);
		assert_int_equal(found.items[i].target, targets[i]);
	}
}

static void test_spec_tells_a_file_from_a_cxx_name(void **state)
{
	_cleanup_(spec_deinit) struct spec bare = {};
	_cleanup_(spec_deinit) struct spec filed = {};
	_cleanup_(spec_deinit) struct spec method = {};

	(void)state;
	assert_null(spec_parse(&bare, "shop::Cart::add"));
	assert_null(bare.file);
	assert_null(spec_parse(&filed, "/bin/shop:shop::*"));
	assert_string_equal(filed.file, "/bin/shop");
	assert_string_equal(filed.function, "shop::*");
	assert_true(filed.is_pattern);
	assert_null(spec_parse(&method, "main.(*Server).handle"));
	assert_false(method.is_pattern);
}

struct step {
	enum site_role role;
	uint64_t sp, return_address;
	uint32_t lost;
};

static void add_call(void *context, const struct call *call, const struct hit *end)
{
	fprintf(context, "%llu-%llu ", call->start.time_ns, end->time_ns);
}

/* A step's time is its index. `wanted` lists each timed call as "START-END ". */
static void expect_calls(const struct step *steps, size_t count, const char *wanted,
			 uint64_t abandoned)
{
	_cleanup_(attach_log_deinit) struct attach_log log;
	char text[64] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");
	_cleanup_(calls_deinit) struct calls calls = { .log = &log,
						       .handler = add_call,
						       .context = out };

	attach_log_init(&log);
	attach_log_add_function(&log, (struct timed_function){ .name = "f" });
	for (size_t i = 0; i < count; i++)
		calls_take(&calls, &(struct hit){ .time_ns = i,
						  .site.role = steps[i].role,
						  .sp = steps[i].sp,
						  .return_address = steps[i].return_address,
						  .lost = steps[i].lost });
	fclose(out);
	assert_string_equal(text, wanted);
	assert_int_equal(calls.abandoned, abandoned);
}

static void test_jump_out_of_inner_calls_leaves_the_outer_one_timed(void **state)
{
	const struct step steps[] = { { SITE_ENTRY, 900, 1, 0 },
				      { SITE_ENTRY, 800, 2, 0 },
				      { SITE_ENTRY, 700, 2, 0 },
				      { SITE_RETURN, 900, 1, 0 } };

	(void)state;
	expect_calls(steps, ARRAY_SIZE(steps), "0-3 ", 2);
}

static void test_return_to_another_caller_ends_no_call(void **state)
{
	const struct step steps[] = { { SITE_RETURN, 900, 1, 0 },
				      { SITE_ENTRY, 900, 1, 0 },
				      { SITE_RETURN, 900, 2, 0 },
				      { SITE_ENTRY, 900, 1, 0 },
				      { SITE_RETURN, 900, 1, 0 } };

	(void)state;
	expect_calls(steps, ARRAY_SIZE(steps), "3-4 ", 1);
}

static void test_no_call_is_timed_across_lost_hits(void **state)
{
	const struct step steps[] = { { SITE_ENTRY, 900, 1, 0 },
				      { SITE_RETURN, 900, 1, 2 },
				      { SITE_ENTRY, 900, 1, 2 },
				      { SITE_RETURN, 900, 1, 2 } };

	(void)state;
	expect_calls(steps, ARRAY_SIZE(steps), "2-3 ", 0);
}

static void count_open(void *context, const struct call *call, const struct hit *end)
{
	(void)call;
	*(int *)context += !end;
}

static void test_first_hit_after_the_end_tells_whether_a_call_was_open(void **state)
{
	_cleanup_(attach_log_deinit) struct attach_log log;
	int open = 0;
	_cleanup_(calls_deinit) struct calls calls = { .log = &log,
						       .handler = count_open,
						       .context = &open };
	const enum site_role later[][2] = { { SITE_RETURN, SITE_ENTRY },
					    { SITE_ENTRY, SITE_RETURN } };

	(void)state;
	attach_log_init(&log);
	attach_log_add_function(&log, (struct timed_function){ .name = "f" });
	for (size_t thread = 0; thread < ARRAY_SIZE(later); thread++) {
		struct hit hit = { .site.role = SITE_ENTRY, .thread_key = thread + 1, .sp = 900 };

		calls_take(&calls, &hit);
		for (size_t i = 0; i < ARRAY_SIZE(*later); i++) {
			hit.site.role = later[thread][i];
			calls_take_late(&calls, &hit);
		}
	}
	calls_visit_open(&calls);
	assert_int_equal(open, 1);
	assert_int_equal(calls.abandoned, 1);
}

static void test_no_hold_is_timed_across_lost_hits(void **state)
{
	static const struct {
		const char *name;
		uint64_t time_ns;
		uint32_t lost;
	} steps[] = { { "pthread_mutex_lock", 10, 0 },
		      { "pthread_mutex_unlock", 500, 4 },
		      { "pthread_mutex_lock", 600, 4 },
		      { "pthread_mutex_lock", 900, 6 },
		      { "pthread_mutex_unlock", 907, 6 } };
	_cleanup_(holds_deinit) struct holds holds = {};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const struct hit hit = { .time_ns = steps[i].time_ns,
					 .thread_key = 1,
					 .lost = steps[i].lost };

		holds_take(&holds, &(struct call){ .start = hit, .name = steps[i].name }, &hit);
	}
	assert_int_equal(holds.locks.items[0].count, 1);
	assert_int_equal(holds.locks.items[0].total_ns, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_x86_return_inside_an_operand_is_no_instruction),
		cmocka_unit_test(test_x86_instructions_that_the_kernel_mistakes_are_unsafe),
		cmocka_unit_test(
			test_x86_instructions_that_set_their_rounding_have_their_true_size),
		cmocka_unit_test(test_x86_decoding_stops_at_a_trap_with_operands),
		cmocka_unit_test(test_arm64_branches_lead_both_ways),
		cmocka_unit_test(test_spec_tells_a_file_from_a_cxx_name),
		cmocka_unit_test(test_jump_out_of_inner_calls_leaves_the_outer_one_timed),
		cmocka_unit_test(test_return_to_another_caller_ends_no_call),
		cmocka_unit_test(test_no_call_is_timed_across_lost_hits),
		cmocka_unit_test(test_first_hit_after_the_end_tells_whether_a_call_was_open),
		cmocka_unit_test(test_no_hold_is_timed_across_lost_hits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
