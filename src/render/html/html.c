/* The HTML report: the viewer of src/render/web/viewer, followed by the data that it shows. */
#include "base/embed.h"
#include "diagnose/judge/judge.h"
#include "render/format.h"
#include "render/html/parts.h"
#include "render/json/report.h"

EMBED(html_viewer_page, "web/viewer.html");

enum {
	DEFAULT_FINDINGS = 100,
	SLOWEST_OF_SERVICE = 10,
};

/* Judges the capture again without presets, for the page's switch. NULL if none is in force. */
static struct error *create_plain_view(const struct render_input *input, const json_t *report,
				       struct view_options *options, struct view **out)
{
	static const char *no_preset[] = { "none" };

	if (!json_array_size(json_object_get(report, "presets")))
		return NULL;
	*options = (struct view_options){ .presets = { .items = no_preset, .count = 1 } };
	return view_create(input->view->capture, options, out);
}

static struct error *add_diagnosis_and_events(struct html_data *data,
					      const struct render_input *input)
{
	_cleanup_(diagnosis_destroyp) struct findings *findings = render_findings(input);
	struct findings first = *findings;
	size_t limit = input->top ?: DEFAULT_FINDINGS;

	if (first.ranked.count > limit)
		first.ranked.count = limit;

	json_t *report = json_report(input->view, &first, SLOWEST_OF_SERVICE);

	json_object_set_new(data->head, "report", report);
	json_object_set_new(data->head, "finding_count",
			    json_integer((json_int_t)findings->ranked.count));

	struct view_options plain_options;
	_cleanup_(view_destroyp) struct view *plain = NULL;
	_cleanup_(html_groups_deinit) struct html_groups groups = {};

	TRY(create_plain_view(input, report, &plain_options, &plain));
	html_groups_init(&groups, input->view, plain ?: input->view, &first);
	html_add_groups(data, input->view, &groups);
	html_add_spans(data, input->view, &groups);
	return NULL;
}

static struct error *write_html(const struct render_input *input, FILE *out)
{
	_cleanup_(html_data_deinit) struct html_data data = {};

	html_data_init(&data);
	TRY(add_diagnosis_and_events(&data, input));
	html_add_facts(&data, input->view);

	fputs(html_viewer_page, out);
	fputs("<script id=\"data\" type=\"application/octet-stream\">", out);
	TRY(html_data_write(&data, out));
	fputs("</script>\n</body>\n</html>\n", out);
	return NULL;
}

static const struct format html_format = { .name = "html",
					   .has_requests_first = true,
					   .endings = { ".html", ".htm" },
					   .write = write_html };
REGISTER(formats, html_format);
