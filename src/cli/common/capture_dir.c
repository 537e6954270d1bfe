#include "cli/common/capture_dir.h"

#include <sys/param.h>

#include "base/units.h"
#include "capture/folder.h"
#include "capture/merge.h"
#include "render/message.h"

/* A time of day may lie a little after the newest capture; one further on means the day before. */
#define LOOK_AHEAD_SECONDS 3600

struct range {
	uint64_t since_ns, until_ns; /* Unix time */
};

static struct short_text format_moment(uint64_t unix_ns)
{
	struct short_text result = {};
	time_t seconds = (time_t)(unix_ns / NS_PER_S);

	strftime(result.text, sizeof(result.text), "%F %T %Z",
		 localtime_r(&seconds, &(struct tm){}));
	return result;
}

static time_t to_seconds(struct tm moment, bool utc)
{
	moment.tm_isdst = -1;
	return utc ? timegm(&moment) : mktime(&moment);
}

static bool parse_clock_time(const char *text, time_t newest, uint64_t *out_ns)
{
	static const char *const formats[] = {
		"%H:%M", "%H:%M:%S", "%F %H:%M", "%F %H:%M:%S", "%FT%H:%M", "%FT%H:%M:%S",
	};
	bool utc = *text && text[strlen(text) - 1] == 'Z';
	time_t latest = newest + LOOK_AHEAD_SECONDS;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm moment = {};

		(utc ? gmtime_r : localtime_r)(&latest, &moment);
		moment.tm_sec = 0;

		const char *rest = strptime(text, formats[i], &moment);

		if (!rest || strcmp(rest, utc ? "Z" : "") != 0)
			continue;
		if (!strstr(formats[i], "%F") && to_seconds(moment, utc) > latest)
			moment.tm_mday--;
		*out_ns = MIN(MAX(to_seconds(moment, utc), 0), UINT32_MAX) * NS_PER_S;
		return true;
	}
	return false;
}

static struct error *parse_moment(const char *flag, const char *text, const folder_entries *entries,
				  uint64_t *out_ns)
{
	uint64_t newest_ns = entries->items[entries->count - 1].start_unix_ns;
	const char *ago = strstr(text, " ago");
	bool looks_back = ago && strcmp(ago, " ago") == 0;
	_cleanup_free_ char *amount =
		looks_back ? xstrndup(text, ago - text) : xstrdup(text + (*text == '@'));
	uint64_t ns = 0, now_ns = clock_ns(CLOCK_REALTIME);

	if (parse_clock_time(text, (time_t)(newest_ns / NS_PER_S), out_ns))
		return NULL;

	_cleanup_error_ struct error *error = parse_duration(flag, amount, NS_PER_S, &ns);

	if (error)
		return error_hint(
			error_usage("%s: '%s' is not a time", flag, text),
			"give one such as 03:10, 03:10:30, '2026-03-14 03:10' or '5m ago'");
	if (looks_back)
		*out_ns = now_ns - MIN(ns, now_ns);
	else
		*out_ns = *text == '@' ? ns : entries->items[0].start_unix_ns + ns;
	return NULL;
}

/* One bad file must not hide the others. */
static struct error *merge_file(struct merger *merger, const char *folder, const char *name,
				struct range range)
{
	_cleanup_free_ char *path = xasprintf("%s/%s", folder, name);
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	_cleanup_error_ struct error *error = capture_load(path, &capture);

	if (error) {
		_cleanup_free_ char *note = xasprintf("%s; it is left out", error->message);

		message_warning("%s", note);
		merger_add_note(merger, note);
		return NULL;
	}

	const struct capture_info *info = &capture->info;

	if (info->start_unix_ns >= range.until_ns ||
	    info->start_unix_ns + info->window_ns <= range.since_ns)
		return NULL;
	return merger_add(merger, capture, info->start_unix_ns);
}

static struct error *advise_on_spill(struct error *error)
{
	if (!error)
		return NULL;
	return error_hint(error, "give a shorter range or more --memory, or set TMPDIR to a folder "
				 "with room for a copy of these captures");
}

/* Past the budget, rows go to a capture without a path, which is then sampled like any other. */
static struct error *spill_if_long(struct merger *merger, const struct capture_budget *budget,
				   struct capture_writer **spilled)
{
	if (!*spilled && !capture_exceeds(merger_peek(merger), budget))
		return NULL;
	if (!*spilled)
		TRY(capture_writer_create(NULL, spilled));
	merger_spill(merger, *spilled);
	return capture_writer_commit(*spilled, &merger_peek(merger)->info);
}

static struct error *merge_range(const char *folder, const folder_entries *entries,
				 struct range range, struct report_options *options,
				 struct capture **out)
{
	_cleanup_(merger_destroyp) struct merger *merger = merger_create();
	_cleanup_(capture_writer_destroyp) struct capture_writer *spilled = NULL;
	const struct folder_entry *newest = &entries->items[entries->count - 1];
	const struct capture_budget budget = report_budget(options);

	for (const struct folder_entry *entry = entries->items; entry <= newest; entry++) {
		if (entry->start_unix_ns >= range.until_ns ||
		    (entry != newest && entry[1].start_unix_ns <= range.since_ns))
			continue;
		TRY(merge_file(merger, folder, entry->name, range));
		TRY(advise_on_spill(spill_if_long(merger, &budget, &spilled)));
	}

	_cleanup_(capture_destroyp) struct capture *merged = merger_finish(merger);

	if (!merged)
		return NULL;

	uint64_t start_ns = merged->info.start_unix_ns;

	options->view.since_ns = MAX(range.since_ns, start_ns) - start_ns;
	options->view.until_ns = MIN(range.until_ns - start_ns, merged->info.window_ns);
	if (!spilled) {
		*out = take_ptr(&merged);
		return NULL;
	}
	capture_add_all(spilled, merged);
	capture_writer_set_budget(spilled, report_budget(options));
	TRY(advise_on_spill(capture_writer_finish(spilled, &merged->info, out)));
	(*out)->format = merged->format;
	return NULL;
}

struct error *capture_dir_load(const char *folder, struct report_options *options,
			       struct capture **out)
{
	const char *since = options->since, *until = options->until;
	_cleanup_vec_ folder_entries entries = {};
	struct range range = { 0, UINT64_MAX };

	TRY(folder_list(folder, &entries));
	if (!entries.count)
		return error_hint(error_new("%s holds no captures of the agent", folder),
				  "give a capture file, or the --dir of `wallprof agent`");
	if (since)
		TRY(parse_moment("--since", since, &entries, &range.since_ns));
	if (until)
		TRY(parse_moment("--until", until, &entries, &range.until_ns));
	if (range.until_ns <= range.since_ns)
		return error_usage("the range of time is empty: from %s to %s",
				   format_moment(range.since_ns).text,
				   format_moment(range.until_ns).text);
	TRY(merge_range(folder, &entries, range, options, out));
	if (!*out)
		return error_hint(
			error_new("%s has no capture of that time", folder),
			"its oldest starts at %s, and its newest at %s",
			format_moment(entries.items[0].start_unix_ns).text,
			format_moment(entries.items[entries.count - 1].start_unix_ns).text);

	uint64_t start_ns = (*out)->info.start_unix_ns;

	message_note("from %s to %s", format_moment(start_ns + options->view.since_ns).text,
		     format_moment(start_ns + options->view.until_ns).text);
	return NULL;
}
