#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "capture/checksum.h"
#include "capture/pack.h"
#include "top/screen/state.h"
#include "top/screen/terminal.h"

#define FIXTURE "tests/fixtures/format-2.wallprof"

static struct chunk *load_fixture(void)
{
	struct capture *capture = NULL;

	assert_null(capture_load(FIXTURE, &capture));
	return chunk_create(capture, 0);
}

/* Adds it as the interval after the last. */
static void add_next(struct history *history, struct chunk *chunk)
{
	assert_null(history_add(history, chunk));
	chunk->start_ns = chunk_end_ns(chunk);
}

static void assert_same_rows(enum capture_table id, const void *rows, const void *others,
			     size_t count)
{
	const struct schema_table *table = &capture_tables[id];

	for (size_t at = 0; at < count * table->row_size; at += table->row_size)
		assert_int_equal(checksum_of_row(table, 1, (const char *)rows + at),
				 checksum_of_row(table, 1, (const char *)others + at));
}

static void test_packed_capture_comes_back_whole(void **state)
{
	_cleanup_(chunk_releasep) struct chunk *chunk = load_fixture();
	_cleanup_(capture_destroyp) struct capture *copy = NULL;
	const struct capture *capture = chunk->capture;
	struct packed_capture packed;

	(void)state;
	assert_null(capture_pack(capture, &packed));
	assert_null(capture_unpack(&packed, &copy));
	free(packed.bytes);
	assert_true(capture->socket_requests.count > 1);
#define CHECK_TABLE(constant, name, type)                        \
	assert_int_equal(copy->name.count, capture->name.count); \
	assert_same_rows(constant, capture->name.items, copy->name.items, copy->name.count);
	CAPTURE_TABLES(CHECK_TABLE)
	assert_string_equal(copy->info.target, capture->info.target);
	assert_ptr_equal(copy->threads.items[0].comm, copy->processes.items[0].comm);
}

static void test_history_keeps_within_its_age_and_its_size(void **state)
{
	_cleanup_(chunk_releasep) struct chunk *chunk = load_fixture();
	uint64_t window_ns = chunk->capture->info.window_ns;
	struct packed_capture packed;

	(void)state;
	assert_null(capture_pack(chunk->capture, &packed));
	free(packed.bytes);

	const struct {
		uint64_t keep_ns, max_bytes, kept;
	} cases[] = {
		{ 3 * window_ns, GIB, 3 },
		{ 100 * window_ns, 2 * packed.size, 2 },
		{ 1, 1, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_(history_destroyp) struct history *history = NULL;
		_cleanup_(chunk_releasep) struct chunk *all = NULL, *gone = NULL;

		assert_null(history_create(cases[i].keep_ns, cases[i].max_bytes, &history));
		for (int n = 0; n < 6; n++)
			add_next(history, chunk);
		assert_int_equal(history_read_state(history).oldest, 7 - cases[i].kept);
		assert_null(history_load(history, 1, 6, &all));
		assert_int_equal(all->capture->info.window_ns, cases[i].kept * window_ns);
		assert_null(history_load(history, 1, 3, &gone));
		assert_null(gone);
	}
}

static void assert_line(const glyphs *line, const wchar_t *text)
{
	assert_int_equal(line->count, wcslen(text));
	for (size_t i = 0; i < line->count; i++)
		assert_int_equal(line->items[i].character, text[i]);
}

static void test_lines_count_cells_and_break_between_words(void **state)
{
	_cleanup_vec_ glyphs wide = {};
	_cleanup_(lines_deinit) line_list lines = {};

	(void)state;
	line_print(&wide, STYLE_PLAIN, "漢字漢\u200b\033");
	assert_line(&wide, L"漢字漢?\\x1b");
	assert_int_equal(line_width(&wide), 11);
	line_cut(&wide, 4);
	assert_line(&wide, L"漢…");

	line_print(vec_add(&lines), STYLE_PLAIN, " one two three four unbreakablewordthatislong");
	lines_wrap(&lines, 16);
	assert_int_equal(lines.count, 4);
	assert_line(&lines.items[0], L" one two three");
	assert_line(&lines.items[1], L"     four unbrea");
	assert_line(&lines.items[3], L"     atislong");
}

static void assert_drawing_fits(struct screen *screen)
{
	_cleanup_(lines_deinit) line_list lines = screen_draw(screen);

	assert_int_equal(lines.count, screen->height);
	vec_for_each(line, &lines)
		assert_in_range(line_width(line), 0, screen->width);
}

static void test_any_keys_at_any_size_give_a_screen_that_fits(void **state)
{
	static const uint32_t keys[] = {
		'\n',
		'\t',
		'\t',
		PRESSED_BACK_TAB,
		' ',
		'<',
		'>',
		'+',
		'-',
		'/',
		'n',
		'g',
		'w',
		'?',
		'e',
		L'漢',
		PRESSED_UP,
		PRESSED_DOWN,
		PRESSED_END,
		PRESSED_LEFT,
		PRESSED_ESCAPE,
		PRESSED_ESCAPE,
		PRESSED_RIGHT,
		'\n',
		PRESSED_PAGE_DOWN,
		PRESSED_BACKSPACE,
	};
	static const size_t sizes[] = { 1, 2, 3, 5, 16, 17, 24, 50, 80, 100, 300, 700 };
	_cleanup_(chunk_releasep) struct chunk *chunk = load_fixture();
	const struct top_options options = { .interval_ns = chunk->capture->info.window_ns };
	_cleanup_(history_destroyp) struct history *history = NULL;
	_cleanup_(screen_deinit) struct screen screen = {};
	uint32_t panels = 0;

	(void)state;
	assert_null(history_create(4 * options.interval_ns, GIB, &history));
	screen_init(&screen, &options, history);
	for (uint64_t turn = 1; turn <= 1000; turn++) {
		uint64_t draw = hash_number(turn);

		screen.width = sizes[draw % ARRAY_SIZE(sizes)];
		screen.height = sizes[(draw >> 16) % ARRAY_SIZE(sizes)];
		if (turn % 50 == 0)
			add_next(history, chunk);
		screen_press(&screen, keys[(draw >> 32) % ARRAY_SIZE(keys)]);
		screen_update(&screen);
		assert_drawing_fits(&screen);
		panels |= 1U << screen.panel;
	}
	assert_int_equal(panels, (2U << PANEL_HELP) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_packed_capture_comes_back_whole),
		cmocka_unit_test(test_history_keeps_within_its_age_and_its_size),
		cmocka_unit_test(test_lines_count_cells_and_break_between_words),
		cmocka_unit_test(test_any_keys_at_any_size_give_a_screen_that_fits),
	};

	setenv("LC_ALL", "C.UTF-8", true);
	lines_set_locale();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
