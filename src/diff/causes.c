/* As with findings, what a rebuild or a restart has renamed is matched more loosely. */
#include "diff/causes.h"

#include "diagnose/requests/branches.h"

enum {
	BY_PROGRAM = 1 << 0,
	BY_RESOURCE = 1 << 1,
	BY_FUNCTION = 1 << 2,
	BY_ALL = BY_PROGRAM | BY_RESOURCE | BY_FUNCTION,
};

static const unsigned int looser_rules[] = { BY_RESOURCE | BY_FUNCTION, BY_FUNCTION, BY_RESOURCE };

struct pairing {
	const struct request_side *sides;
	const struct same_builds *builds;
	diff_causes pairs;
	struct intern names;
};

static char *stable_function(const struct pairing *pairing, const struct capture *capture,
			     const struct cause *cause)
{
	for (uint32_t id = cause->finding.user_stack; id; id = capture->stacks.items[id].parent) {
		const struct capture_frame *frame =
			&capture->frames.items[capture->stacks.items[id].frame];

		if (strcmp(frame->name, cause->place.function) == 0)
			return stable_frame_name(pairing->builds, frame);
	}
	return xstrdup(cause->place.function);
}

/* Causes with one number are the same by this rule. Returns 0 if the rule does not apply. */
static uint32_t number_of(struct pairing *pairing, enum side side, const struct cause *cause,
			  unsigned int rule)
{
	const struct capture *capture = pairing->sides[side].traffic->view->capture;
	const struct finding *finding = &cause->finding;
	enum thread_state state = state_of_kind(finding->kind);
	/* Where most of the running was, and who had the CPU meanwhile, is chance. */
	bool waits = state == STATE_BLOCKED;
	bool of_program = rule & BY_PROGRAM && (waits || state == STATE_RUNNING);
	_cleanup_free_ char *resource =
		stable_resource(waits && rule & BY_RESOURCE ? finding->resource : "");
	_cleanup_free_ char *function = waits && rule & BY_FUNCTION
						? stable_function(pairing, capture, cause)
						: xstrdup("");
	_cleanup_free_ char *name =
		xasprintf("%d %d\n%s\n%s\n%s", cause->type == STEP_PEER ? STEP_THREAD : cause->type,
			  finding->kind,
			  of_program ? capture_thread_process(capture, finding->thread)->comm : "",
			  resource, function);

	return rule == BY_ALL || !waits || *resource || *function
		       ? intern_text(&pairing->names, name)
		       : 0;
}

/* `places` maps a cause's key to 1 + the index of its pair. */
static void add_slice(struct pairing *pairing, enum side side, size_t slice,
		      const struct map *places)
{
	const struct traffic *traffic = pairing->sides[side].traffic;
	_cleanup_(ledger_deinit) struct ledger ledger;

	ledger_init(&ledger, traffic->view, traffic->model,
		    request_side_slice(&pairing->sides[side], slice));

	_cleanup_free_ size_t *place_of = xcalloc(ledger.steps.count, sizeof(*place_of));

	for (uint32_t id = 1; id < ledger.steps.count; id++) {
		const struct step *step = &ledger.steps.items[id];

		if (step->cause == id)
			place_of[id] = map_value(places, step_activity(&traffic->context, step));
		if (place_of[id])
			request_series_add(&pairing->pairs.items[place_of[id] - 1].series[side],
					   slice, step->key.kind, step->ns);
	}
	vec_for_each(segment, &ledger.segments) {
		size_t place = place_of[segment->step];

		if (place && segment->event)
			request_series_add_wait(
				&pairing->pairs.items[place - 1].series[side], slice,
				&traffic->view->capture->events.items[segment->event], segment->ns);
	}
}

static void add_side(struct pairing *pairing, enum side side)
{
	_cleanup_(map_deinit) struct map places = {};

	vec_for_each(cause, &pairing->sides[side].report.all.causes) {
		uint32_t place = number_of(pairing, side, cause, BY_ALL);

		if (place > pairing->pairs.count)
			vec_add(&pairing->pairs);

		struct diff_cause *pair = &pairing->pairs.items[place - 1];

		pair->heaviest[side] = pair->heaviest[side] ?: cause;
		pair->time.ns[side] += (double)cause->request_ns;
		map_insert(&places, cause->key)->value = place;
	}
	for (size_t slice = 0; slice < SLICE_COUNT; slice++)
		add_slice(pairing, side, slice, &places);
}

/* Moves a cause that only AFTER has to the heaviest like it that only BEFORE has. */
static void apply_rule(struct pairing *pairing, unsigned int rule)
{
	_cleanup_(map_deinit) struct map singles = {};
	size_t kept = 0;

	vec_for_each(pair, &pairing->pairs) {
		enum side side = pair->heaviest[BEFORE] ? BEFORE : AFTER;
		uint32_t number = pair->heaviest[!side]
					  ? 0
					  : number_of(pairing, side, pair->heaviest[side], rule);
		struct map_entry *single = map_insert(&singles, number);

		if (number && side == AFTER && single->value) {
			struct diff_cause *earlier = &pairing->pairs.items[single->value - 1];

			earlier->heaviest[AFTER] = pair->heaviest[AFTER];
			earlier->time.ns[AFTER] = pair->time.ns[AFTER];
			earlier->series[AFTER] = pair->series[AFTER];
			single->value = 0;
			continue;
		}
		pairing->pairs.items[kept++] = *pair;
		if (side == BEFORE && !single->value)
			single->value = kept;
	}
	pairing->pairs.count = kept;
}

diff_causes diff_causes_pair(const struct request_side sides[SIDE_COUNT],
			     const struct same_builds *builds)
{
	struct pairing pairing = { .sides = sides, .builds = builds };

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (sides[side].traffic)
			add_side(&pairing, side);
	for (size_t i = 0; i < ARRAY_SIZE(looser_rules); i++)
		apply_rule(&pairing, looser_rules[i]);
	intern_deinit(&pairing.names);
	return pairing.pairs;
}
