#include "diff/services.h"

#include <math.h>

#include "diff/percentiles.h"

static int largest_change_first(const void *left, const void *right)
{
	const struct comparison *a = &((const struct diff_cause *)left)->time,
				*b = &((const struct diff_cause *)right)->time;

	if (!comparison_changed(a) && !comparison_changed(b))
		return COMPARE(fmax(b->ns[BEFORE], b->ns[AFTER]),
			       fmax(a->ns[BEFORE], a->ns[AFTER]));
	return COMPARE(comparison_changed(b), comparison_changed(a))
		       ?: COMPARE(fabs(comparison_delta_ns(b)), fabs(comparison_delta_ns(a)));
}

static void judge(const struct diff_service *service, const struct request_series *series,
		  struct comparison *time)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		time->unmeasured[side] = !diff_service_count(service, side);
	compare_per_request(&service->noise, service->sides, series, time);
	if (service->differ)
		time->change = CHANGE_UNMEASURED;
	time->unclear &= time->change == CHANGE_SAME;
}

/* A cause that came in mid-capture is uneven, but no less sure than a change that is mostly its. */
static void settle_by_mean(struct comparison *cause, const struct comparison *mean)
{
	double rest_ns = fabs(comparison_delta_ns(mean) - comparison_delta_ns(cause));

	if (!cause->unclear || !comparison_changed(mean) ||
	    2 * rest_ns > fabs(comparison_delta_ns(mean)))
		return;
	cause->noise_ns = fmin(cause->noise_ns, mean->noise_ns + rest_ns);
	comparison_decide(cause);
	cause->unclear = !comparison_changed(cause);
}

static void compare(struct diff_service *service, const struct comparing *comparing)
{
	struct request_series whole[SIDE_COUNT] = {};

	service->causes = diff_causes_pair(service->sides, comparing->builds);
	service->noise =
		request_noise(service->sides, comparing->floor_ns, comparing->noise->figure_count);
	vec_for_each(cause, &service->causes)
		service->noise.figure_count += fmax(cause->time.ns[BEFORE], cause->time.ns[AFTER]) >
					       service->noise.floor_ns;
	vec_for_each(cause, &service->causes) {
		judge(service, cause->series, &cause->time);
		for (enum side side = 0; side < SIDE_COUNT; side++)
			request_series_merge(&whole[side], &cause->series[side]);
	}
	for (enum side side = 0; side < SIDE_COUNT; side++)
		service->mean.ns[side] = (double)service->sides[side].report.latencies.mean_ns;
	judge(service, whole, &service->mean);
	vec_for_each(cause, &service->causes)
		settle_by_mean(&cause->time, &service->mean);
	vec_sort(&service->causes, largest_change_first);
	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++) {
		service->percentiles[i] = diff_compare_percentile(service->sides, &service->noise,
								  request_percentiles[i].permille);
		if (service->differ)
			service->percentiles[i].change = CHANGE_UNMEASURED;
		service->percentiles[i].unclear &= !service->differ;
	}
}

/* "handle" and "./new-build:handle" time the same thing. */
static const char *probed_name(const struct diff_side *side)
{
	const char *spec = side->view->capture->info.request ?: "";
	const char *colon = strrchr(spec, ':');

	return colon ? colon + 1 : spec;
}

static bool has_probes(const struct diff_side *side)
{
	return side->traffic && requests_were_probed(side->view->capture);
}

static bool has_sockets(const struct diff_side *side)
{
	return side->traffic && side->view->capture->services.count > 1;
}

void diff_requests_init(struct diff_service *service, const struct comparing *comparing)
{
	const struct diff_side *sides = comparing->sides;
	const char *before = probed_name(&sides[BEFORE]), *after = probed_name(&sides[AFTER]);

	*service = (struct diff_service){
		.probed = has_probes(&sides[BEFORE]) || has_probes(&sides[AFTER]),
		.differ = *before && *after && strcmp(before, after) != 0,
	};
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		service->timed[side] = (service->probed ? has_probes : has_sockets)(&sides[side]);
		if (service->timed[side])
			request_side_init(&service->sides[side], sides[side].traffic,
					  (struct request_scope){ .probed = service->probed });
	}
	compare(service, comparing);
}

/* From the strictest on. A restart may change a port, or the folder of a unix socket. */
enum rule {
	RULE_NETWORK_TOO, /* containers often have the same program on the same address */
	RULE_PROGRAM_AND_ADDRESS,
	RULE_ADDRESS,
	RULE_PROGRAM_AND_FILE,
	RULE_PROGRAM,
	RULE_COUNT,
};

static bool is_same(const struct diff_side *sides, uint32_t before, uint32_t after, enum rule rule)
{
	const struct capture *old = sides[BEFORE].view->capture, *new = sides[AFTER].view->capture;
	const struct capture_service *a = &old->services.items[before],
				     *b = &new->services.items[after];
	bool program = !strcmp(old->processes.items[a->process].comm,
			       new->processes.items[b->process].comm);
	bool address = !strcmp(a->listen, b->listen);
	const bool same[RULE_COUNT] = {
		[RULE_NETWORK_TOO] = program && address && a->net_namespace == b->net_namespace,
		[RULE_PROGRAM_AND_ADDRESS] = program && address,
		[RULE_ADDRESS] = address,
		[RULE_PROGRAM_AND_FILE] =
			program && !strcmp(basename(a->listen), basename(b->listen)),
		[RULE_PROGRAM] = program && a->type == b->type,
	};

	return same[rule];
}

/* Returns the partner of each of AFTER's, or 0, and clears the id of those in BEFORE's list. */
static uint32_t *find_partners(const struct diff_side *sides, busy_services busy[SIDE_COUNT])
{
	uint32_t *partners = xcalloc(busy[AFTER].count + 1, sizeof(*partners));

	for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
		for (size_t i = 0; i < busy[AFTER].count; i++) {
			vec_for_each(old, &busy[BEFORE]) {
				if (partners[i] || !old->id ||
				    !is_same(sides, old->id, busy[AFTER].items[i].id, rule))
					continue;
				partners[i] = old->id;
				old->id = 0;
			}
		}
	}
	return partners;
}

static void add_service(diff_services *services, const struct comparing *comparing,
			const uint32_t ids[SIDE_COUNT])
{
	struct diff_service *service = vec_add(services);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		service->timed[side] = has_sockets(&comparing->sides[side]);
		if (ids[side])
			request_side_init(&service->sides[side], comparing->sides[side].traffic,
					  (struct request_scope){ .service = ids[side] });
	}
	compare(service, comparing);
}

diff_services diff_services_create(const struct comparing *comparing)
{
	busy_services busy[SIDE_COUNT] = {};
	diff_services services = {};

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (has_sockets(&comparing->sides[side]))
			busy[side] = traffic_services(comparing->sides[side].traffic);

	_cleanup_free_ uint32_t *partners = find_partners(comparing->sides, busy);

	for (size_t i = 0; i < busy[AFTER].count; i++)
		add_service(&services, comparing,
			    (const uint32_t[]){ partners[i], busy[AFTER].items[i].id });
	vec_for_each(old, &busy[BEFORE])
		if (old->id)
			add_service(&services, comparing, (const uint32_t[]){ old->id, 0 });
	vec_deinit(&busy[BEFORE]);
	vec_deinit(&busy[AFTER]);
	return services;
}

void diff_service_deinit(struct diff_service *service)
{
	request_side_deinit(&service->sides[BEFORE]);
	request_side_deinit(&service->sides[AFTER]);
	vec_deinit(&service->causes);
}

const struct capture_service *diff_service_socket(const struct diff_service *service,
						  enum side side)
{
	const struct request_side *own = &service->sides[side];
	uint32_t id = own->report.scope.service;

	return id ? &own->traffic->view->capture->services.items[id] : NULL;
}

bool diff_service_is_judged(const struct diff_service *service)
{
	return !service->differ && diff_service_count(service, BEFORE) >= MIN_REQUESTS &&
	       diff_service_count(service, AFTER) >= MIN_REQUESTS;
}
