/* An output format of `wallprof report` is one file that ends in REGISTER(formats, ...). */
#pragma once

#include "base/registry.h"
#include "diagnose/rank/diagnosis.h"
#include "profile/profile.h"

struct render_input {
	const struct view *view;
	const struct view_options *options;
	enum profile_kind kind;
	uint64_t top; /* how many findings to print; 0 leaves it to the format */
	bool color;
};

struct format {
	const char *name;
	const char *endings[4];  /* of an output file that choose this format, such as ".json" */
	bool binary;             /* never written to a terminal */
	bool has_requests_first; /* it always shows them, and so takes no --kind request */
	/* The caller checks `out` for failed writes. */
	struct error *(*write)(const struct render_input *input, FILE *out);
};

/* The format that the longest ending of `path` names ("x.trace.json" is a trace), or NULL. */
const struct format *format_of_path(const char *path);

/* The findings of the time that input->kind asks for. */
struct findings *render_findings(const struct render_input *input);
