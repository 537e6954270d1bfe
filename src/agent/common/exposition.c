#include "agent/common/exposition.h"

void family_begin(FILE *out, const struct family *family)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
		family->type);
}

void family_sample(FILE *out, const struct family *family, double value, const char *labels, ...)
{
	va_list arguments;

	fprintf(out, "%s{", family->name);
	va_start(arguments, labels);
	vfprintf(out, labels, arguments);
	va_end(arguments);
	fprintf(out, "} %.15g\n", value);
}

void label_write(FILE *out, const char *name, const char *value)
{
	fprintf(out, "%s=\"", name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

void distribution_add(struct distribution *distribution, const bucket_bounds bounds,
		      uint64_t value_ns, double count)
{
	size_t bucket = 0;

	while (bounds[bucket] && value_ns > bounds[bucket])
		bucket++;
	distribution->counts[bucket] += count;
	distribution->sum_ns += count * (double)value_ns;
}

void distribution_write(FILE *out, const struct family *family, const char *labels,
			const struct distribution *distribution, const bucket_bounds bounds)
{
	const char *name = family->name;
	double count = 0;
	size_t bucket = 0;

	if (distribution->sum_ns == 0)
		return;
	for (; bounds[bucket]; bucket++) {
		count += distribution->counts[bucket];
		fprintf(out, "%s_bucket{%s,le=\"%g\"} %.0f\n", name, labels,
			seconds(bounds[bucket]), count);
	}
	count += distribution->counts[bucket];
	fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %.0f\n", name, labels, count);
	fprintf(out, "%s_sum{%s} %.15g\n", name, labels, distribution->sum_ns / NS_PER_S);
	fprintf(out, "%s_count{%s} %.0f\n", name, labels, count);
}
