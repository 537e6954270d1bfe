/* The wording of a diff's requests. */
#include <inttypes.h>
#include <math.h>

#include "diagnose/call_path.h"
#include "render/cause_words.h"
#include "render/diff.h"

struct short_text diff_request_count(const struct diff_service *service, enum side side)
{
	struct short_text result = { "not measured" };

	if (service->timed[side])
		snprintf(result.text, sizeof(result.text), "%" PRIu64,
			 diff_service_count(service, side));
	return result;
}

const struct diff_service *diff_next_service(const struct diff *diff,
					     const struct diff_service *last)
{
	if (!last && diff->requests.probed)
		return &diff->requests;

	size_t next =
		last && last != &diff->requests ? (size_t)(last - diff->services.items) + 1 : 0;

	return next < diff->services.count ? &diff->services.items[next] : NULL;
}

bool diff_cause_is_shown(const struct diff_service *service, const struct diff_cause *cause)
{
	return comparison_changed(&cause->time) ||
	       cause->time.ns[BEFORE] > NOISE_SHARE * service->mean.ns[BEFORE] ||
	       cause->time.ns[AFTER] > NOISE_SHARE * service->mean.ns[AFTER];
}

char *diff_describe_service(const struct diff_service *service)
{
	const struct capture_service *before = diff_service_socket(service, BEFORE),
				     *after = diff_service_socket(service, AFTER);

	if (!before && !after)
		return xstrdup(service->probed ? "the probed requests" : "all requests");

	const struct capture *capture =
		service->sides[after ? AFTER : BEFORE].traffic->view->capture;
	const struct capture_service *socket = after ?: before;
	bool moved = before && strcmp(before->listen, socket->listen) != 0;

	return xasprintf("%s on %s%s%s%s", capture->processes.items[socket->process].comm,
			 socket->listen, moved ? " (before: " : "", moved ? before->listen : "",
			 moved ? ")" : "");
}

/* "11 times faster", "30% slower". */
static char *describe_speed(const struct comparison *time)
{
	bool faster = comparison_delta_ns(time) < 0;
	double ratio =
		time->ns[faster ? BEFORE : AFTER] / fmax(time->ns[faster ? AFTER : BEFORE], 1);
	const char *way = faster ? "faster" : "slower";

	if (ratio >= 2)
		return xasprintf("%.*f times %s", ratio < 10, ratio, way);
	return xasprintf("%.0f%% %s",
			 100 * fabs(comparison_delta_ns(time)) / fmax(time->ns[BEFORE], 1), way);
}

static char *describe_no_change(const struct diff_service *service)
{
	if (service->mean.unclear || !diff_service_is_judged(service))
		return xstrdup("Requests are too few or too uneven to tell");
	for (size_t i = 0; i <= DIFF_P99; i++)
		if (service->percentiles[i].unclear)
			return xasprintf("Requests did not change on average; at %s they are too "
					 "few or too uneven to tell",
					 request_percentiles[i].name);
	return xstrdup("Requests did not change by more than the noise");
}

char *diff_describe_requests(const struct diff_service *service)
{
	const struct comparison *time = &service->mean;
	const char *figure = "on average";

	if (time->change == CHANGE_UNMEASURED)
		return NULL;
	for (size_t i = 0; !comparison_changed(time) && i <= DIFF_P99; i++) {
		time = &service->percentiles[i];
		figure = request_percentiles[i].name;
	}
	if (!comparison_changed(time))
		return describe_no_change(service);

	_cleanup_free_ char *speed = describe_speed(time);

	return xasprintf("Requests got %s %s%s: from %s to %s", speed,
			 time == &service->mean ? "" : "at ", figure,
			 diff_time(time->ns[BEFORE]).text, diff_time(time->ns[AFTER]).text);
}

char *diff_describe_cause(const struct diff_cause *pair)
{
	const struct cause *cause = pair->heaviest[diff_cause_side(pair)];
	const struct source_place *place = &cause->place;
	enum wait_kind kind = cause->finding.kind;
	_cleanup_free_ char *words = step_words(cause->type, kind, cause->finding.resource);
	_cleanup_free_ char *function = short_name(place->function);
	_cleanup_free_ char *line =
		place->file ? xasprintf(" (%s:%u)", basename(place->file), place->line) : NULL;

	if (!*function || kind == KIND_RUNQUEUE)
		return take_ptr(&words);
	return xasprintf("%s%s in %s%s", words, kind == KIND_CPU ? ", most" : "", function,
			 line ?: "");
}
