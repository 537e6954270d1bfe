#include "top/screen/trend.h"

#include <math.h>

void trend_add(struct trend *trend, uint64_t number, const struct top_table *table)
{
	struct trend_interval *interval = &trend->intervals[number % TREND_LENGTH];

	*interval = (struct trend_interval){ .number = number };
	for (size_t i = 0; i < table->rows.count && i < TREND_ROWS; i++) {
		const struct row *row = &table->rows.items[i];

		interval->points[i] = (struct trend_point){
			.key = row->key,
			.height_ns = (float)(row->requests ? row->p99_ns : row->work_ns),
			.major = row_is_major(row),
			.of_requests = row->requests,
		};
	}
}

static const struct trend_point *find_point(const struct trend *trend, uint64_t key,
					    uint64_t number)
{
	const struct trend_interval *interval = &trend->intervals[number % TREND_LENGTH];

	for (size_t i = 0; interval->number == number && i < TREND_ROWS; i++)
		if (interval->points[i].key == key)
			return &interval->points[i];
	return NULL;
}

struct short_text trend_print(glyphs *line, const struct trend *trend, uint64_t key, uint64_t first,
			      uint64_t last)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	float tallest_ns[2] = {}; /* by of_requests */
	struct short_text label = {};

	for (uint64_t number = first; number <= last; number++) {
		const struct trend_point *point = find_point(trend, key, number);

		if (point)
			tallest_ns[point->of_requests] =
				fmaxf(tallest_ns[point->of_requests], point->height_ns);
	}

	bool of_requests = tallest_ns[true] > 0;
	const size_t highest = ARRAY_SIZE(blocks) - 1;
	float scale = (float)highest / fmaxf(tallest_ns[of_requests], 1);

	for (uint64_t number = first; number <= last; number++) {
		const struct trend_point *point = find_point(trend, key, number);

		if (point && point->of_requests == of_requests && point->height_ns > 0)
			line_print(line, point->major ? STYLE_RED : STYLE_GREEN, "%s",
				   blocks[lroundf(point->height_ns * scale)]);
		else if (point && point->major)
			line_print(line, STYLE_RED, "!");
		else
			line_print(line, STYLE_DIM, "·");
	}
	if (tallest_ns[of_requests] > 0)
		snprintf(label.text, sizeof(label.text), "%s to %s", of_requests ? "p99" : "busy",
			 format_duration((uint64_t)tallest_ns[of_requests]).text);
	return label;
}
