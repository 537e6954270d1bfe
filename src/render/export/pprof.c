/* --format pprof, and the limits that servers put on a profile. */
#include "render/export/pprof.h"

#include <zlib.h>

#include "render/format.h"

struct pprof_options pprof_default_options(const struct profile *profile)
{
	static const char *const names[PROFILE_KIND_COUNT] = {
		[PROFILE_WALL] = "wall",           [PROFILE_CPU] = "cpu",
		[PROFILE_OFFCPU] = "off_cpu",      [PROFILE_WAKEUP] = "wakeup",
		[PROFILE_TASK] = "goroutine_wait", [PROFILE_REQUEST] = "request",
	};
	const struct capture_info *info = &profile->capture->info;
	struct pprof_type type = { names[profile->kind], "nanoseconds" };

	return (struct pprof_options){
		.sample_type = type,
		.period_type = type,
		.period = profile->kind == PROFILE_CPU ? info->cpu_period_ns : 1,
		.value_ns = 1,
		.start_unix_ns = info->start_unix_ns,
		.duration_ns = info->window_ns,
		.thread_labels = true,
	};
}

/* Samples that differ only in what the message leaves out count once against the limits. */
static profile_samples distinct_samples(const struct profile *profile,
					const struct pprof_options *options)
{
	bool keeps_comm = options->thread_labels || profile->kind == PROFILE_WAKEUP;
	_cleanup_(intern_deinit) struct intern keys = {};
	profile_samples samples = {};

	vec_for_each(original, &profile->samples) {
		struct profile_sample sample = *original;

		if (!keeps_comm)
			sample.comm = NULL;
		profile_samples_add(&samples, &keys, &sample);
	}
	profile_samples_sort(&samples);
	return samples;
}

/* The first `kept` samples, and the rest summed by the value of their "kind" label. */
static profile_samples fold_after(const profile_samples *samples, size_t kept)
{
	_cleanup_(intern_deinit) struct intern keys = {};
	profile_samples folded = {};

	for (size_t i = 0; i < samples->count; i++) {
		const struct profile_sample *sample = &samples->items[i];
		struct profile_sample other = {
			.marker = "[other stacks]",
			.kind = sample->idle ? KIND_OTHER : sample->kind,
			.idle = sample->idle,
			.weight_ns = sample->weight_ns,
		};

		profile_samples_add(&folded, &keys, i < kept ? sample : &other);
	}
	return folded;
}

/* Packs as many of the heaviest stacks as the limits allow. */
static struct error *pack_within_limits(const struct profile *profile,
					const struct pprof_options *options, uint8_t **bytes,
					size_t *size)
{
	_cleanup_vec_ profile_samples samples = distinct_samples(profile, options);
	size_t max_samples = options->max_samples ?: SIZE_MAX;
	size_t max_bytes = options->max_bytes ?: SIZE_MAX;
	size_t kept = samples.count < max_samples ? samples.count : max_samples;

	for (;;) {
		_cleanup_vec_ profile_samples folded = fold_after(&samples, kept);
		size_t excess = folded.count > max_samples ? folded.count - max_samples : 0;

		if (!excess) {
			*bytes = pprof_pack(profile, folded.items, folded.count, options, size);
			if (*size <= max_bytes)
				return NULL;
			free(take_ptr(bytes));
			/* Stacks share frames, so the size falls more slowly than their number. */
			excess = kept -
				 (size_t)(0.9 * (double)kept * (double)max_bytes / (double)*size);
		}
		if (!kept)
			return error_hint(error_new("no pprof profile fits the limits"),
					  "allow at least %d samples and 4 KiB", KIND_COUNT + 1);
		kept -= excess < kept ? excess : kept;
	}
}

static struct error *write_gzip(uint8_t *bytes, size_t size, FILE *out)
{
	enum {
		GZIP_WINDOW_BITS = 16 + MAX_WBITS,
		MEMORY_LEVEL = 8,
	};
	z_stream stream = { .next_in = bytes, .avail_in = size };
	uint8_t chunk[BUFSIZ];

	if (size > INT32_MAX)
		return error_hint(error_new("the profile is over pprof's limit of 2 GiB"),
				  "narrow it with a filter or a range of time");

	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
				  MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
	if (status != Z_STREAM_END)
		return error_new("cannot compress the profile: %s", zError(status));
	return NULL;
}

struct error *pprof_write(const struct profile *profile, const struct pprof_options *options,
			  FILE *out)
{
	_cleanup_free_ uint8_t *bytes = NULL;
	size_t size = 0;

	TRY(pack_within_limits(profile, options, &bytes, &size));
	return write_gzip(bytes, size, out);
}

static struct error *write_pprof(const struct render_input *input, FILE *out)
{
	_cleanup_(profile_destroyp) struct profile *profile =
		profile_create(input->view, input->kind);
	struct pprof_options options = pprof_default_options(profile);

	options.start_unix_ns += input->view->since_ns;
	options.duration_ns = input->view->until_ns - input->view->since_ns;
	return pprof_write(profile, &options, out);
}

static const struct format pprof = {
	.name = "pprof",
	.endings = { ".pprof", ".pb.gz", ".pprof.gz", ".prof" },
	.binary = true,
	.write = write_pprof,
};
REGISTER(formats, pprof);
