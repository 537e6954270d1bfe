/* The options of the pprof writer. tests/e2e/render/test_exports.py gives its files to real
 * readers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <zlib.h>

#include <cmocka.h>

#include "render/export/pprof.h"
#include "render/export/pprof.pb-c.h"
#include "unit/lib/capture_builder.h"

enum {
	STACKS = 500,
	MESSAGE_MAX = 1 << 20,
};

struct fixture {
	struct capture *capture;
	struct profile *profile;
	Pprof__Profile *message;
	size_t size; /* before compression */
};

/* Two threads each spend N ms in the stack "main;fN". Odd numbers are disk waits, even locks. */
static int set_up(void **state)
{
	struct fixture *fixture = xcalloc(1, sizeof(*fixture));
	struct builder *builder = builder_create(NULL, NS_PER_S);

	fixture->profile = xcalloc(1, sizeof(*fixture->profile));
	for (unsigned int i = 2 * STACKS + 1; i > 1; i--) {
		_cleanup_free_ char *stack = xasprintf("main;f%u", i / 2);
		struct profile_sample sample = {
			.comm = i % 2 ? "one" : "other",
			.user_stack = builder_stack(builder, stack),
			.kind = i / 2 % 2 ? KIND_DISK : KIND_LOCK,
			.weight_ns = i / 2 * NS_PER_MS,
		};

		vec_push(&fixture->profile->samples, sample);
		fixture->profile->total_ns += sample.weight_ns;
	}
	fixture->profile->capture = fixture->capture = builder_finish(builder);
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	if (fixture->message)
		pprof__profile__free_unpacked(fixture->message, NULL);
	profile_destroy(fixture->profile);
	capture_destroy(fixture->capture);
	free(fixture);
	return 0;
}

static const Pprof__Profile *write_and_read(struct fixture *fixture,
					    const struct pprof_options *options)
{
	_cleanup_fclose_ FILE *file = tmpfile();
	_cleanup_free_ uint8_t *bytes = xmalloc(MESSAGE_MAX);

	assert_null(pprof_write(fixture->profile, options, file));
	assert_int_equal(fseek(file, 0, SEEK_SET), 0);
	assert_int_equal(lseek(fileno(file), 0, SEEK_SET), 0);

	gzFile unzipped = gzdopen(dup(fileno(file)), "r");

	fixture->size = gzread(unzipped, bytes, MESSAGE_MAX);
	assert_int_equal(gzclose(unzipped), Z_OK);
	fixture->message = pprof__profile__unpack(NULL, fixture->size, bytes);
	assert_non_null(fixture->message);
	return fixture->message;
}

static const char *leaf_name(const Pprof__Profile *message, size_t sample)
{
	const Pprof__Location *leaf =
		message->location[message->sample[sample]->location_id[0] - 1];

	return message->string_table[message->function[leaf->line[0]->function_id - 1]->name];
}

static uint64_t total_of(const Pprof__Profile *message, const char *kind)
{
	uint64_t total = 0;

	for (size_t i = 0; i < message->n_sample; i++)
		if (!kind ||
		    !strcmp(message->string_table[message->sample[i]->label[0]->str], kind))
			total += message->sample[i]->value[0];
	return total;
}

static void test_a_cap_on_samples_folds_the_lightest_and_keeps_each_kinds_total(void **state)
{
	struct fixture *fixture = *state;
	struct pprof_options options = pprof_default_options(fixture->profile);

	options.max_samples = 50;

	const Pprof__Profile *message = write_and_read(fixture, &options);

	assert_int_equal(message->n_sample, 50);
	assert_string_equal(leaf_name(message, 0), "f500");
	assert_string_equal(leaf_name(message, 47), "f477");
	assert_string_equal(leaf_name(message, 48), "[other stacks]");
	assert_int_equal(total_of(message, NULL), fixture->profile->total_ns);
	assert_int_equal(total_of(message, "disk"), 2 * NS_PER_MS * 250 * 250);
}

static void test_a_cap_on_size_is_met_and_mostly_used(void **state)
{
	struct fixture *fixture = *state;
	struct pprof_options options = pprof_default_options(fixture->profile);

	options.max_bytes = 8000;
	assert_int_equal(total_of(write_and_read(fixture, &options), NULL),
			 fixture->profile->total_ns);
	assert_in_range(fixture->size, 6000, 8000);
}

static void test_limits_that_nothing_can_meet_are_an_error(void **state)
{
	struct fixture *fixture = *state;
	struct pprof_options few = pprof_default_options(fixture->profile), small = few;

	few.max_samples = 1;
	small.max_bytes = 20;

	_cleanup_error_ struct error *too_few = pprof_write(fixture->profile, &few, stdout);
	_cleanup_error_ struct error *too_small = pprof_write(fixture->profile, &small, stdout);

	assert_non_null(too_few);
	assert_non_null(too_small);
}

static void test_without_thread_labels_equal_stacks_are_one_sample(void **state)
{
	struct fixture *fixture = *state;
	struct pprof_options options = pprof_default_options(fixture->profile);

	options.thread_labels = false;

	const Pprof__Profile *message = write_and_read(fixture, &options);

	assert_int_equal(message->n_sample, STACKS);
	assert_int_equal(message->sample[0]->n_label, 1);
	assert_int_equal(message->sample[0]->value[0], NS_PER_S);
}

static void test_values_may_count_periods_under_the_callers_names(void **state)
{
	struct fixture *fixture = *state;
	struct pprof_options options = pprof_default_options(fixture->profile);

	options.sample_type = (struct pprof_type){ "samples", "count" };
	options.period_type = (struct pprof_type){ "cpu", "nanoseconds" };
	options.period = options.value_ns = 100 * NS_PER_MS;

	const Pprof__Profile *message = write_and_read(fixture, &options);

	assert_string_equal(message->string_table[message->sample_type[0]->unit], "count");
	assert_string_equal(message->string_table[message->period_type->type], "cpu");
	assert_int_equal(total_of(message, NULL) * message->period, fixture->profile->total_ns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			test_a_cap_on_samples_folds_the_lightest_and_keeps_each_kinds_total, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(test_a_cap_on_size_is_met_and_mostly_used, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_limits_that_nothing_can_meet_are_an_error,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			test_without_thread_labels_equal_stacks_are_one_sample, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			test_values_may_count_periods_under_the_callers_names, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
