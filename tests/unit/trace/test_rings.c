/* The rings here are plain memory, written as the kernel writes one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/vec.h"
#include "trace/ring.h"
#include "trace/ring_layout.h"

enum {
	RING_BYTES = 4096,
	ENTRY_BYTES = BPF_RINGBUF_HDR_SZ + sizeof(struct record_header),
	RING_COUNT = 3,
};

struct fake_ring {
	unsigned long consumed, produced;
	char data[RING_BYTES + ENTRY_BYTES];
	struct record_header next;
};

static struct fake_ring fakes[RING_COUNT];
static struct ring rings[RING_COUNT];
static VEC(uint64_t) seen;
static void (*while_handling)(void);

static int make_rings(void **state)
{
	(void)state;
	memset(fakes, 0, sizeof(fakes));
	for (int i = 0; i < RING_COUNT; i++)
		rings[i] = (struct ring){ .consumed = &fakes[i].consumed,
					  .produced = &fakes[i].produced,
					  .data = fakes[i].data,
					  .size = RING_BYTES,
					  .next = &fakes[i].next };
	vec_deinit(&seen);
	while_handling = NULL;
	return 0;
}

/* Returns the entry's first word, or NULL if the ring is full. */
static uint32_t *put(int ring, uint64_t sent_ns, uint32_t flags)
{
	struct fake_ring *fake = &fakes[ring];
	uint32_t *word = (uint32_t *)(fake->data + fake->produced % RING_BYTES);

	if (fake->produced + ENTRY_BYTES - fake->consumed > RING_BYTES)
		return NULL;
	*word = sizeof(struct record_header) | flags;
	*(struct record_header *)(word + 2) = (struct record_header){ .sent_ns = sent_ns };
	fake->produced += ENTRY_BYTES;
	return word;
}

static void take(void *context, const struct record_header *record)
{
	void (*once)(void) = take_ptr(&while_handling);

	(void)context;
	if (once)
		once();
	vec_push(&seen, record->sent_ns);
}

static void read_expecting_1_to(uint64_t last)
{
	rings_read_merged(rings, RING_COUNT, take, NULL);
	assert_int_equal(seen.count, last);
	for (uint64_t i = 0; i < last; i++)
		assert_int_equal(seen.items[i], i + 1);
}

static void test_rings_are_merged_in_the_order_of_sending(void **state)
{
	(void)state;
	for (uint64_t sent_ns = 1; sent_ns <= 500; sent_ns++) {
		put((int)(sent_ns * sent_ns / 7 % RING_COUNT), sent_ns, 0);
		if (sent_ns % 9 == 0)
			put(1, 0, BPF_RINGBUF_DISCARD_BIT);
		if (sent_ns % 20 == 0)
			read_expecting_1_to(sent_ns);
	}
}

static void test_nothing_overtakes_a_record_that_lies_behind_an_unfinished_one(void **state)
{
	uint32_t *unfinished = put(0, 1, BPF_RINGBUF_BUSY_BIT);

	(void)state;
	put(0, 2, 0);
	put(2, 3, 0);
	read_expecting_1_to(0);
	*unfinished &= ~BPF_RINGBUF_BUSY_BIT;
	read_expecting_1_to(3);
}

static uint64_t last_sent_ns;

static void send_until_the_backlog_is_full(void)
{
	for (last_sent_ns = 1; put(0, last_sent_ns + 1, 0); last_sent_ns++)
		ring_spill(&rings[0]);
}

static void test_a_stalled_handler_loses_nothing_until_the_backlog_is_full(void **state)
{
	(void)state;
	put(0, 1, 0);
	while_handling = send_until_the_backlog_is_full;
	read_expecting_1_to(1);
	assert_in_range(last_sent_ns * ENTRY_BYTES, RING_BACKLOG_FACTOR * RING_BYTES,
			(RING_BACKLOG_FACTOR + 1) * RING_BYTES + ENTRY_BYTES);
	read_expecting_1_to(last_sent_ns);
	assert_null(rings[0].first);
}

static void test_the_backlogs_of_large_rings_have_a_limit_in_bytes(void **state)
{
	const size_t size = MAX_BACKLOGS_SIZE / 3, entry_size = size / 2;
	_cleanup_free_ uint32_t *data = calloc(1, size);
	struct ring *ring = &rings[0];
	size_t backlogs_size = 0;

	(void)state;
	ring->backlogs_size = &backlogs_size;
	ring->data = (const char *)data;
	ring->size = size;
	data[0] = data[entry_size / sizeof(*data)] =
		(entry_size - BPF_RINGBUF_HDR_SZ) | BPF_RINGBUF_DISCARD_BIT;
	/* Reading gives the room back. */
	for (int round = 0; round < 2; round++) {
		unsigned long first = fakes[0].consumed;

		while (fakes[0].consumed == fakes[0].produced) {
			fakes[0].produced += entry_size;
			ring_spill(ring);
		}
		assert_in_range(fakes[0].consumed - first, MAX_BACKLOGS_SIZE - entry_size,
				MAX_BACKLOGS_SIZE);
		ring_read(ring, take, NULL);
	}
}

static void test_rings_and_scratch_space_follow_the_cpus_that_are_there(void **state)
{
	const struct {
		uint32_t total_size, stack_size, present, possible;
		struct ring_layout layout;
	} cases[] = {
		{ 32 * MIB, 64 * KIB, 1, 1, { 1, 1, 32 * MIB, 3 } },
		{ 16 * MIB, 64 * KIB, 2, 2, { 2, 1, 8 * MIB, 5 } },
		{ 32 * MIB, 64 * KIB, 6, 240, { 4, 2, 8 * MIB, 25 } },
		{ 32 * MIB, 64 * KIB, 256, 256, { 16, 16, 2 * MIB, 513 } },
		{ 32 * MIB, MIB, 64, 64, { 1, 64, 32 * MIB, 129 } },
		{ 4 * KIB, 64 * KIB, 64, 64, { 1, 64, 4 * KIB, 129 } },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ring_layout layout =
			ring_layout_for(cases[i].total_size, cases[i].stack_size, cases[i].present,
					cases[i].possible);

		assert_memory_equal(&layout, &cases[i].layout, sizeof(layout));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_rings_are_merged_in_the_order_of_sending, make_rings),
		cmocka_unit_test_setup(
			test_nothing_overtakes_a_record_that_lies_behind_an_unfinished_one,
			make_rings),
		cmocka_unit_test_setup(
			test_a_stalled_handler_loses_nothing_until_the_backlog_is_full, make_rings),
		cmocka_unit_test_setup(test_the_backlogs_of_large_rings_have_a_limit_in_bytes,
				       make_rings),
		cmocka_unit_test(test_rings_and_scratch_space_follow_the_cpus_that_are_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
