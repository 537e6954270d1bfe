#include "cli/common/output.h"

#include "render/format.h"

#define CAPTURE "capture"

/* Endings that choose no format, but promise something. Any that is not known may hold anything. */
static const struct promise {
	const char *ending;
	const char *kept_by; /* the format that fits, if any */
} promises[] = {
	{ ".wallprof", CAPTURE },
	{ ".sqlite", CAPTURE },
	{ ".db", CAPTURE },
	{ ".gz", "pprof" },
	{ ".pb", "pprof" },
	{ ".xml", "svg" },
	{ ".log", "text" },
	{ ".md", "text" },
	/* clang-format off */
	{ ".png", NULL }, { ".jpg", NULL }, { ".jpeg", NULL }, { ".gif", NULL }, { ".webp", NULL },
	{ ".bmp", NULL }, { ".tif", NULL }, { ".tiff", NULL }, { ".svgz", NULL }, { ".eps", NULL },
	{ ".pdf", NULL }, { ".doc", NULL }, { ".docx", NULL }, { ".xls", NULL }, { ".xlsx", NULL },
	{ ".csv", NULL }, { ".tsv", NULL }, { ".yaml", NULL }, { ".yml", NULL }, { ".jfr", NULL },
	{ ".zip", NULL }, { ".tar", NULL }, { ".tgz", NULL }, { ".bz2", NULL }, { ".xz", NULL },
	{ ".zst", NULL },
	/* clang-format on */
};

/* The ending of `path` if `format` is not what that promises, or NULL. */
static const char *broken_promise(const char *path, const char *format, bool asked_for)
{
	const struct format *named = format_of_path(path);
	const char *ending = strrchr(path, '.');

	if (named && !asked_for && strcmp(named->name, format) != 0)
		return ending;
	for (size_t i = 0; ending && i < ARRAY_SIZE(promises); i++)
		if (strcasecmp(ending, promises[i].ending) == 0)
			return strcmp(promises[i].kept_by ?: "", format) ? ending : NULL;
	return NULL;
}

static bool is_standard_output(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

static struct error *spare_capture(const char *path)
{
	if (is_standard_output(path) || !capture_is_at(path))
		return NULL;
	return error_hint(error_usage("this would overwrite the capture %s", path),
			  "give -o another name");
}

struct error *output_check(const char *path, const char *format, bool asked_for)
{
	if (is_standard_output(path))
		return NULL;
	TRY(spare_capture(path));

	const char *ending = broken_promise(path, format, asked_for);

	if (ending)
		return error_hint(
			error_usage("-o %s: this would be %s, not a %s file", path, format, ending),
			"end the name in that of a format, such as .svg or .pb.gz, or give "
			"--format");
	return outfile_check(path);
}

struct error *output_check_capture_name(const char *path)
{
	const char *ending = path ? broken_promise(path, CAPTURE, false) : NULL;

	if (!ending)
		return NULL;
	return error_hint(
		error_usage("-o %s: this would be a capture, not a %s file", path, ending),
		"end the name in .wallprof; `wallprof TARGET -o FILE` and `wallprof "
		"report` also write .html, .svg, .json, .txt and more");
}

struct error *output_open(struct outfile *file, const char *path)
{
	TRY(spare_capture(path));
	return outfile_open(file, path, 0666);
}
