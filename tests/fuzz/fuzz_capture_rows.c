/*
 * A well-formed capture whose rows are anything that the reader lets through, in every format.
 * The input is four bytes of choices and then rows: a table's number, and its columns in order.
 */
#include <sys/param.h>

#include "capture/merge.h"
#include "capture/schema.h"
#include "capture/writer.h"
#include "captures.h"
#include "fuzz.h"

enum {
	SEEDS = 18,
};

/* Returns false if the row needs an owner and there is none. */
static bool read_column(struct cursor *input, const struct schema_column *column,
			const uint32_t *counts, void *row)
{
	uint64_t value = 0;

	if (column->type == COLUMN_TEXT) {
		*(const char **)((char *)row + column->offset) = cursor_string(input);
		return true;
	}
	cursor_read(input, &value, column->size);
	if (column->type == COLUMN_TIME)
		value %= 1ULL << 60;
	else if (column->type != COLUMN_NUMBER)
		value %= counts[column->limit] + 1;
	else if (column->limit)
		value %= column->limit;
	column_set(column, row, value);
	return value || column->type != COLUMN_OWNER;
}

static void keep_within(uint64_t *time_ns, uint64_t limit_ns)
{
	*time_ns = MIN(*time_ns, limit_ns);
}

/* The reader refuses times that disagree, and few random ones would get past it. */
static void make_times_agree(enum capture_table id, void *row)
{
	struct capture_socket_request *request = row;
	struct capture_socket_call *call = row;
	struct capture_bucket *bucket = row;

	if (id == TABLE_BUCKETS) {
		bucket->high_ns = MAX(bucket->high_ns, bucket->low_ns + 1);
		keep_within(&bucket->queued_ns, bucket->total_ns);
	} else if (id == TABLE_SOCKET_CALLS) {
		call->duration_ns = call->duration_ns ?: 1;
		keep_within(&call->answer_ns, call->duration_ns);
		keep_within(&call->received_ns, call->duration_ns);
		keep_within(&call->stalled_ns, call->duration_ns);
	} else if (id == TABLE_SOCKET_REQUESTS) {
		uint64_t left_ns = request->duration_ns = request->duration_ns ?: 1;

		keep_within(&request->read_ns, left_ns);
		keep_within(&request->received_ns, left_ns);
		keep_within(&request->handover_ns, left_ns);
		keep_within(&request->reply_ns, left_ns);
		keep_within(&request->stalled_ns, left_ns);
		left_ns -= request->read_ns;
		for (int state = STATE_COUNT - 1; state > STATE_RUNNING; state--) {
			keep_within(&request->state_ns[state], left_ns);
			left_ns -= request->state_ns[state];
		}
		request->state_ns[STATE_RUNNING] = left_ns;
	}
}

/* As the agent's windows are: the capture, and then itself again. */
static bool render_merged(const struct capture *window, uint32_t choices)
{
	_cleanup_(merger_destroyp) struct merger *merger = merger_create();

	if (!fuzz_succeeded(merger_add(merger, window, 0)) ||
	    !fuzz_succeeded(merger_add(merger, window, window->info.window_ns)))
		return false;

	_cleanup_(capture_destroyp) struct capture *whole = merger_finish(merger);

	return render_capture(whole, choices);
}

static bool run(const uint8_t *data, size_t size)
{
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = NULL;
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	struct cursor input = cursor_over(data, size);
	uint32_t choices = cursor_u32(&input), counts[TABLE_COUNT] = {};
	struct capture_info info = {};

	FUZZ_CHECK(fuzz_succeeded(capture_writer_create(NULL, &writer)));
	while (cursor_left(&input)) {
		enum capture_table id = cursor_u8(&input) % TABLE_COUNT;
		const struct schema_table *table = &capture_tables[id];
		_cleanup_free_ void *row = xcalloc(1, table->row_size);
		bool whole = true;

		for (size_t i = 0; i < table->column_count; i++)
			whole &= read_column(&input, &table->columns[i], counts, row);
		make_times_agree(id, row);
		if (id == TABLE_INFO)
			memcpy(&info, row, sizeof(info));
		else if (whole)
			counts[id] = capture_add(writer, id, row);
	}
	return fuzz_succeeded(capture_writer_finish(writer, &info, &capture)) &&
	       (choices & 1 ? render_merged : render_capture)(capture, choices >> 1);
}

static void write_rows(fuzz_bytes *out, enum capture_table id, const void *rows, size_t count)
{
	const struct schema_table *table = &capture_tables[id];

	for (size_t number = 1; number < count; number++) {
		vec_push(out, id);
		for (size_t i = 0; i < table->column_count; i++) {
			const struct schema_column *column = &table->columns[i];
			const void *field =
				(const char *)rows + number * table->row_size + column->offset;
			const char *const *text = field;

			if (column->type == COLUMN_TEXT)
				fuzz_append(out, *text, strlen(*text) + 1);
			else
				fuzz_append(out, field, column->size);
		}
	}
}

static void add_seeds(fuzz_inputs *seeds)
{
	_cleanup_(capture_destroyp) struct capture *capture = sample_capture(NULL);

	for (uint32_t choices = 0; choices < SEEDS; choices++) {
		fuzz_bytes *seed = vec_add(seeds);

		fuzz_append(seed, &choices, sizeof(choices));
#define WRITE_TABLE(constant, name, type) \
	write_rows(seed, constant, capture->name.items, capture->name.count);
		CAPTURE_TABLES(WRITE_TABLE)
	}
}

static const struct fuzz_target capture_rows = { "capture_rows", run, add_seeds };
REGISTER(fuzz_targets, capture_rows);
