#include "bcc/histogram.h"

#include "base/escape.h"
#include "render/json/json.h"

enum {
	NARROW_SLOTS = 32, /* their bounds fit in ten digits */
	LAST_SLOT = HISTOGRAM_SLOTS - 1,
};

const char *histogram_unit_name(uint64_t unit_ns)
{
	return unit_ns == NS_PER_MS ? "msecs" : unit_ns == NS_PER_US ? "usecs" : "nsecs";
}

uint64_t histogram_count(const struct histogram *histogram)
{
	uint64_t count = 0;

	for (int slot = 0; slot < HISTOGRAM_SLOTS; slot++)
		count += histogram->slots[slot];
	return count;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (int slot = 0; slot < HISTOGRAM_SLOTS; slot++)
		into->slots[slot] += from->slots[slot];
	into->total += from->total;
}

static unsigned long long lowest_in(int slot)
{
	return slot ? 1ULL << slot : 0;
}

static unsigned long long highest_in(int slot)
{
	return UINT64_MAX >> (LAST_SLOT - slot);
}

uint64_t histogram_quantile_bound(const struct histogram *histogram, double share)
{
	double wanted = share * (double)histogram_count(histogram);
	uint64_t seen = 0;

	for (int slot = 0; slot < HISTOGRAM_SLOTS; slot++) {
		seen += histogram->slots[slot];
		if (seen && (double)seen >= wanted)
			return highest_in(slot);
	}
	return 0;
}

static int slots_in_use(const struct histogram *histogram)
{
	int count = HISTOGRAM_SLOTS;

	while (count && !histogram->slots[count - 1])
		count--;
	return count;
}

void histogram_write(FILE *out, const struct histogram *histogram,
		     const struct histogram_style *style)
{
	static const char stars[] = "****************************************";
	int used = slots_in_use(histogram);
	bool linear = !style->unit_ns, wide = !linear && used > NARROW_SLOTS;
	int digits = wide ? 20 : 10, bar = wide ? 20 : 40;
	uint64_t tallest = 1;

	for (int slot = 0; slot < used; slot++)
		tallest = histogram->slots[slot] > tallest ? histogram->slots[slot] : tallest;
	fprintf(out, "%*s%-*s : count     distribution\n", digits - 5, "", linear ? 13 : digits + 9,
		style->title ?: histogram_unit_name(style->unit_ns));
	for (int slot = 0; slot < used; slot++) {
		unsigned long long count = histogram->slots[slot];

		if (linear)
			fprintf(out, "        %-10s",
				short_printf("%d%s", slot, slot == LAST_SLOT ? "+" : "").text);
		else
			fprintf(out, "%*llu -> %-*llu", digits, lowest_in(slot), digits,
				highest_in(slot));
		fprintf(out, " : %-8llu |%-*.*s|\n", count, bar, (int)(count * bar / tallest),
			stars);
	}
}

static json_t *histogram_object(const struct histogram_style *style, uint64_t id, const char *name,
				const struct histogram *histogram)
{
	json_t *object = json_object(), *buckets = json_array();

	if (style->section)
		json_object_set_new(object, style->section,
				    style->section_by_name ? json_text(name)
							   : json_integer((json_int_t)id));
	if (*name && !style->section_by_name)
		json_object_set_new(object, "comm", json_text(name));
	for (int slot = 0; slot < HISTOGRAM_SLOTS; slot++) {
		json_int_t low = style->unit_ns ? (json_int_t)lowest_in(slot) : slot;
		json_int_t high = style->unit_ns ? (json_int_t)highest_in(slot) : slot;

		if (histogram->slots[slot])
			json_array_append_new(
				buckets, json_pack("{sI sI sI}", "low", low, "high", high, "count",
						   (json_int_t)histogram->slots[slot]));
	}
	json_object_update_new(
		object,
		json_pack("{ss sI sI so}", "unit",
			  style->unit_ns ? histogram_unit_name(style->unit_ns) : style->title,
			  "count", (json_int_t)histogram_count(histogram),
			  style->unit_ns ? "total_ns" : "total", (json_int_t)histogram->total,
			  "buckets", buckets));
	return object;
}

static void print_heading(const struct histogram_style *style, uint64_t id, const char *name)
{
	printf("\n%s = ", style->section);
	if (!style->section_by_name)
		printf("%llu%s", (unsigned long long)id, *name ? " " : "");
	escape_write(stdout, name, ESCAPE_TEXT);
	putchar('\n');
}

struct histogram_report histograms_begin(const struct tool *tool,
					 const struct histogram_style *style)
{
	tool_begin_report(tool);
	return (struct histogram_report){ tool, style, tool->json ? json_array() : NULL };
}

void histograms_add(struct histogram_report *report, uint64_t id, const char *name,
		    const struct histogram *histogram)
{
	const struct histogram_style *style = report->style;
	unsigned long long count = histogram_count(histogram);

	if (!count)
		return;
	if (report->all) {
		json_array_append_new(report->all, histogram_object(style, id, name, histogram));
		return;
	}
	if (style->section)
		print_heading(style, id, name);
	histogram_write(stdout, histogram, style);
	if (style->with_average) {
		const char *unit = histogram_unit_name(style->unit_ns);
		unsigned long long total = histogram->total / style->unit_ns;

		printf("\navg = %llu %s, total: %llu %s, count: %llu\n\n", total / count, unit,
		       total, unit, count);
	}
}

void histograms_end(struct histogram_report *report)
{
	if (report->all)
		tool_print_interval(report->tool, "histograms", take_ptr(&report->all));
}

void histograms_print(const struct tool *tool, const struct histogram_style *style,
		      const struct tallies *tallies)
{
	struct histogram_report report = histograms_begin(tool, style);

	vec_for_each(tally, &tallies->all)
		histograms_add(&report, tally->key.id, tally->label.comm, tally->counters);
	histograms_end(&report);
}
