#include "render/export/flame_graph.h"

#include <math.h>

#include "base/embed.h"
#include "base/escape.h"
#include "base/units.h"

EMBED(flame_svg_css, "src/render/web/flame_svg.css");
EMBED(flame_svg_header_js, "src/render/web/flame_svg_header.js");
EMBED(flame_svg_js, "src/render/web/flame_svg.js");

/* In pixels. flame_svg.js reads those that it needs from the root element. */
enum {
	MARGIN = 10,
	ROW_HEIGHT = 17,
	LINE_HEIGHT = 18,
	TITLE_BASELINE = 24,
	LABEL_INSET = 3,
	SWATCH = 10,
};
#define CHARACTER_WIDTH 7.25

/* A frame of this many pixels is always drawn; thinner ones are there to zoom into, if few. */
#define ALWAYS_DRAWN_WIDTH 0.1
enum {
	THIN_FRAME_BUDGET = 20000
};

struct canvas {
	const struct flame_graph *graph;
	FILE *out;
	double total;
	unsigned int width, header_height, rows;
};

/* The lightest frame to draw: halved for as long as the number of frames stays in the budget. */
static double lightest_drawn(const struct canvas *canvas)
{
	double busy = canvas->total - canvas->graph->idle_ns;
	double lightest = (busy > 0 ? busy : canvas->total) * ALWAYS_DRAWN_WIDTH /
			  (canvas->width - 2 * MARGIN);
	size_t by_halvings[32] = {};
	size_t count = 0;

	if (canvas->graph->tree->nodes.count <= THIN_FRAME_BUDGET || lightest == 0)
		return 0;
	vec_for_each(node, &canvas->graph->tree->nodes) {
		if (node->total >= lightest)
			count++;
		else if (node->total > ldexp(lightest, -(int)ARRAY_SIZE(by_halvings)))
			by_halvings[ilogb(lightest / node->total) % ARRAY_SIZE(by_halvings)]++;
	}
	for (size_t i = 0; i < ARRAY_SIZE(by_halvings); i++) {
		count += by_halvings[i];
		if (count > THIN_FRAME_BUDGET)
			break;
		lightest /= 2;
	}
	return lightest;
}

/* The length of the start of valid UTF-8 that fits `columns`. East Asian characters take two. */
static size_t fitting_length(const char *text, long columns)
{
	size_t length = 0;

	while (text[length]) {
		uint32_t character;
		size_t size = utf8_decode(text + length, &character);

		columns -= character >= 0x1100 ? 2 : 1;
		if (columns < 0)
			break;
		length += size;
	}
	return length;
}

static void write_fitted(FILE *out, const char *text, double pixels)
{
	long columns = (long)(pixels / CHARACTER_WIDTH);

	if (columns < 3)
		return;

	bool fits = !text[fitting_length(text, columns)];
	_cleanup_free_ char *start = xstrndup(text, fitting_length(text, columns - !fits));

	escape_write(out, start, ESCAPE_XML);
	fputs(fits ? "" : "…", out);
}

/* "1,234,567" or "0.25". */
static void write_count(FILE *out, double count)
{
	char digits[64];
	int length = snprintf(digits, sizeof(digits), count < 1 ? "%.3g" : "%.2f", count);
	size_t whole = strspn(digits, "0123456789");

	while (count >= 1 && (size_t)length > whole && strchr("0.", digits[length - 1]))
		digits[--length] = '\0';
	for (size_t i = 0; digits[i]; i++) {
		if (i && i < whole && (whole - i) % 3 == 0)
			fputc(',', out);
		fputc(digits[i], out);
	}
}

static void write_amount(const struct canvas *canvas, double weight)
{
	if (canvas->graph->count_name) {
		write_count(canvas->out, weight);
		fputc(' ', canvas->out);
		escape_write(canvas->out, canvas->graph->count_name, ESCAPE_XML);
	} else {
		fputs(format_duration((uint64_t)weight).text, canvas->out);
	}
	fprintf(canvas->out, ", %.2f%%", 100 * weight / canvas->total);
}

static void write_tooltip(const struct canvas *canvas, const char *name, double weight,
			  const struct flame_look *look)
{
	char *rest = look->more;

	fputs("<title>", canvas->out);
	escape_write(canvas->out, name, ESCAPE_XML);
	fputs(" (", canvas->out);
	if (look->amount)
		escape_write(canvas->out, look->amount, ESCAPE_XML);
	else
		write_amount(canvas, weight);
	fputc(')', canvas->out);
	for (const char *line; (line = strsep(&rest, "\n"));) {
		fputc('\n', canvas->out);
		escape_write(canvas->out, line, ESCAPE_XML);
	}
	fputs("</title>", canvas->out);
}

static void write_frame(const struct canvas *canvas, const struct tree_box *box)
{
	const struct flame_graph *graph = canvas->graph;
	double weight = graph->tree->nodes.items[box->node].total;
	struct flame_look look = { .name = profile_tree_name(graph->tree, box->node) };

	look.length = strlen(look.name);
	graph->look(graph->context, box->node, &look);

	_cleanup_free_ char *raw = xstrndup(look.name, look.length);
	_cleanup_free_ char *name = escape_copy(raw, ESCAPE_TEXT);
	double scale = (canvas->width - 2 * MARGIN) / canvas->total;
	double x = MARGIN + box->start * scale, width = weight * scale;
	unsigned int row = graph->inverted ? box->depth : canvas->rows - 1 - box->depth;
	unsigned int y = canvas->header_height + row * ROW_HEIGHT;
	FILE *out = canvas->out;

	fputs("<g class=\"frame\" ", out);
	if (look.idle_ns > 0)
		fprintf(out, "data-idle=\"%.15g\" ", look.idle_ns);
	fputs("data-name=\"", out);
	escape_write(out, name, ESCAPE_XML);
	fprintf(out, "\" data-depth=\"%u\" data-start=\"%.15g\" data-weight=\"%.15g\">", box->depth,
		box->start, weight);
	write_tooltip(canvas, name, weight, &look);
	fprintf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>", x,
		y, width, ROW_HEIGHT - 1, look.rgb);
	fprintf(out, "<text x=\"%.2f\" y=\"%u\">", x + LABEL_INSET, y + ROW_HEIGHT - 5);
	write_fitted(out, name, width - 2 * LABEL_INSET);
	fputs("</text></g>\n", out);
	free(look.amount);
	free(look.more);
}

/* The writers of the header step *baseline down. With no `out`, they only measure. */
static void write_line(FILE *out, const char *id, const char *text, unsigned int *baseline)
{
	if (!text)
		return;
	if (out) {
		fprintf(out, "<text id=\"%s\" x=\"%d\" y=\"%u\">", id, MARGIN, *baseline);
		escape_write(out, text, ESCAPE_XML);
		fputs("</text>\n", out);
	}
	*baseline += LINE_HEIGHT;
}

static void write_legend(const struct canvas *canvas, FILE *out, unsigned int *baseline)
{
	const double *weights = canvas->graph->legend_weights;
	double x = MARGIN;

	for (size_t i = 0; i < canvas->graph->legend_count; i++) {
		const struct flame_legend_entry *entry = &canvas->graph->legend[i];
		double weight = weights ? weights[i] : 0;
		_cleanup_free_ char *label = weight > 0 ? xasprintf("%s %.1f%%", entry->label,
								    100 * weight / canvas->total)
							: xstrdup(entry->label);
		double width = 3 * SWATCH + CHARACTER_WIDTH * (double)strlen(label);

		if (x + width > canvas->width) {
			x = MARGIN;
			*baseline += LINE_HEIGHT;
		}
		if (out) {
			fprintf(out, "<g class=\"legend\" data-weight=\"%.15g\">", weight);
			fprintf(out,
				"<rect x=\"%.0f\" y=\"%u\" width=\"%d\" "
				"height=\"%d\" fill=\"#%06x\"/><text x=\"%.0f\" y=\"%u\">",
				x, *baseline - SWATCH, SWATCH, SWATCH, entry->rgb, x + SWATCH + 4,
				*baseline);
			escape_write(out, label, ESCAPE_XML);
			fputs("</text></g>\n", out);
		}
		x += width;
	}
	if (canvas->graph->legend_count)
		*baseline += LINE_HEIGHT;
}

/* Returns the header's height. */
static unsigned int write_header(const struct canvas *canvas, FILE *out)
{
	const struct flame_graph *graph = canvas->graph;
	unsigned int baseline = TITLE_BASELINE;

	write_line(out, "title", graph->title, &baseline);
	baseline += 4;
	write_line(out, "subtitle", graph->subtitle, &baseline);
	write_line(out, "warning", graph->warning, &baseline);
	write_legend(canvas, out, &baseline);
	write_line(out, "details",
		   canvas->total > 0 ? "" : "There is no time of this kind to show.", &baseline);
	return baseline - LINE_HEIGHT + MARGIN;
}

static void write_start(const struct canvas *canvas, bool whole)
{
	const struct flame_graph *graph = canvas->graph;

	if (!graph->embedded)
		fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", canvas->out);
	fprintf(canvas->out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"%u\" "
		"height=\"%u\" data-margin=\"%d\" data-label-inset=\"%d\" "
		"data-character-width=\"%g\" data-fluid=\"%d\" data-inverted=\"%d\" "
		"data-whole=\"%d\">\n",
		canvas->width, canvas->header_height + canvas->rows * ROW_HEIGHT + MARGIN, MARGIN,
		LABEL_INSET, CHARACTER_WIDTH, !graph->width, graph->inverted, whole);
	fprintf(canvas->out, "<style><![CDATA[\n%s]]></style>\n", flame_svg_css);
	fputs("<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n", canvas->out);
}

void flame_graph_write(const struct flame_graph *graph, FILE *out)
{
	struct canvas canvas = {
		.graph = graph,
		.out = out,
		.total = graph->tree->nodes.items[0].total,
		.width = graph->width ?: FLAME_DEFAULT_WIDTH,
	};
	_cleanup_vec_ tree_boxes boxes = profile_tree_layout(graph->tree, lightest_drawn(&canvas));
	bool whole = boxes.count == graph->tree->nodes.count;

	if (canvas.total == 0)
		boxes.count = 0;
	vec_for_each(box, &boxes)
		if (box->depth >= canvas.rows)
			canvas.rows = box->depth + 1;
	canvas.header_height = write_header(&canvas, NULL);

	write_start(&canvas, whole);
	fputs("<g id=\"frames\">\n", out);
	vec_for_each(box, &boxes)
		write_frame(&canvas, box);
	fprintf(out,
		"</g>\n<g id=\"header\"><rect class=\"paper\" width=\"100%%\" height=\"%u\"/>\n",
		canvas.header_height - 1);
	write_header(&canvas, out);
	fprintf(out, "</g>\n<script><![CDATA[\n%s%s]]></script>\n</svg>\n", flame_svg_header_js,
		flame_svg_js);
}
