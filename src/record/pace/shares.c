#include "record/pace/shares.h"

#include <math.h>
#include <sys/param.h>

#include "base/units.h"
#include "base/vec.h"

#define YOUNG_NS NS_PER_S

struct demand {
	uint64_t service;
	double rate; /* records a second */
	struct claim *claim;
};

typedef VEC(struct demand) demand_list;

DEFINE_ORDER_THEN(by_service_and_rate, struct demand, service, rate)
DEFINE_ORDER(by_rate, struct demand, rate)

void shares_deinit(struct shares *shares)
{
	map_for_each(entry, &shares->by_key)
		free(entry->pointer);
	map_deinit(&shares->by_key);
}

static struct share *get_share(struct shares *shares, uint64_t key, uint64_t service,
			       uint64_t start_ns)
{
	struct map_entry *entry = map_insert(&shares->by_key, key);
	struct share *share = entry->pointer;

	if (!share) {
		share = entry->pointer = xmalloc(sizeof(*share));
		*share = (struct share){ .key = key, .service = service, .start_ns = start_ns };
		for (int kind = 0; kind < CLAIM_KIND_COUNT; kind++)
			share->claims[kind].governor.max_shift = SAMPLER_MAX_SHIFT;
	}
	return share;
}

static bool is_young(const struct shares *shares, uint64_t start_ns)
{
	return start_ns > shares->young_since_ns;
}

/* The share that a young process has with the others of its service, or NULL. */
static const struct share *joint_share(const struct shares *shares, const struct share *share)
{
	return is_young(shares, share->start_ns) ? map_pointer(&shares->by_key, share->service)
						 : NULL;
}

const struct share *shares_meet(struct shares *shares, const struct identity *thread)
{
	if (!is_young(shares, thread->process_start_ns))
		return NULL;
	return get_share(shares, thread->process_key, thread->service, thread->process_start_ns);
}

/* One that was on its way when the shift rose must not raise it again. */
static void count_record(struct claim *claim, uint32_t shift)
{
	claim->records += shift < claim->shift ? 1.0 / (1U << (claim->shift - shift)) : 1;
}

void shares_count(struct shares *shares, const struct identity *thread, enum claim_kind kind,
		  uint32_t shift)
{
	struct share *share =
		get_share(shares, thread->process_key, thread->service, thread->process_start_ns);

	share->service = thread->service;
	count_record(&share->claims[kind], shift);
	if (is_young(shares, share->start_ns))
		count_record(&get_share(shares, thread->service, thread->service, 0)->claims[kind],
			     shift);
}

/* Whether a new share would be no different. */
static bool is_at_rest(const struct shares *shares, const struct share *share)
{
	for (int kind = 0; kind < CLAIM_KIND_COUNT; kind++) {
		const struct claim *claim = &share->claims[kind];

		if (claim->records > 0 || claim->shift || claim->governor.records > 0 ||
		    claim->governor.debt > 0)
			return false;
	}
	return !is_young(shares, share->start_ns);
}

static void forget_those_at_rest(struct shares *shares)
{
	_cleanup_vec_ VEC(uint64_t) keys = {};

	map_for_each(entry, &shares->by_key) {
		if (is_at_rest(shares, entry->pointer)) {
			vec_push(&keys, entry->key);
			free(entry->pointer);
		}
	}
	vec_for_each(key, &keys)
		map_remove(&shares->by_key, *key);
}

/* The most that any one may have of `budget`. The demands are sorted by rate. */
static double fair_part(const struct demand *demands, size_t count, double budget)
{
	for (; count > 1 && demands->rate * (double)count <= budget; demands++, count--)
		budget -= demands->rate;
	return budget / (double)count;
}

/* How many demands, from `first` on, are of one service. */
static size_t count_of_service(const demand_list *demands, const struct demand *first)
{
	return vec_upper_bound(demands, service, first->service) - (first - demands->items);
}

static void divide_budget(const demand_list *demands, double budget)
{
	_cleanup_vec_ demand_list services = {};

	vec_for_each(demand, demands) {
		if (demand == demands->items || demand->service != demand[-1].service)
			vec_add(&services);
		services.items[services.count - 1].rate += demand->rate;
	}
	if (!services.count)
		return;
	vec_sort(&services, by_rate);

	double for_service = fair_part(services.items, services.count, budget);

	for (size_t first = 0, count; first < demands->count; first += count) {
		const struct demand *own = &demands->items[first];

		count = count_of_service(demands, own);

		double for_claim = fair_part(own, count, for_service);

		for (size_t i = 0; i < count; i++)
			own[i].claim->governor.max_rate = for_claim;
	}
}

static void set_rates(struct shares *shares, uint64_t elapsed_ns)
{
	_cleanup_vec_ demand_list demands = {};

	map_for_each(entry, &shares->by_key) {
		struct share *share = entry->pointer;

		for (int kind = 0; kind < CLAIM_KIND_COUNT; kind++) {
			struct claim *claim = &share->claims[kind];
			/* One that is raised could use more, and nobody knows how much. */
			double rate = claim->shift ? INFINITY
						   : claim->records * NS_PER_S / (double)elapsed_ns;

			if (!joint_share(shares, share))
				vec_push(&demands, { share->service, rate, claim });
		}
	}
	vec_sort(&demands, by_service_and_rate);
	divide_budget(&demands, (double)shares->max_rate);
}

/* `least_shift` is what others impose. The claim's own rises above it only by its own records. */
static void steer_claim(struct claim *claim, uint64_t elapsed_ns, uint32_t least_shift)
{
	uint32_t in_force = MAX(claim->shift, least_shift);

	claim->governor.records += claim->records;
	claim->records = 0;

	uint32_t steered = governor_steer(&claim->governor, elapsed_ns, in_force);

	claim->shift = steered > in_force ? steered : MIN(claim->shift, steered);
}

static void steer_share(const struct shares *shares, struct share *share, uint64_t elapsed_ns,
			uint32_t least_shift)
{
	const struct share *joint = joint_share(shares, share);

	for (int kind = 0; kind < CLAIM_KIND_COUNT; kind++) {
		struct claim *claim = &share->claims[kind];

		/* So one that is noisy by itself has the right shift by the time that it is old. */
		if (joint)
			claim->governor.max_rate = joint->claims[kind].governor.max_rate;
		steer_claim(claim, elapsed_ns,
			    MAX(kind == CLAIM_WAITS ? least_shift : 0,
				joint ? joint->claims[kind].shift : 0));
	}
}

void shares_steer(struct shares *shares, uint64_t now_ns, uint64_t elapsed_ns, uint32_t least_shift)
{
	forget_those_at_rest(shares);
	set_rates(shares, elapsed_ns);
	/* The young come first, while their joint share still has the shift that they were under.
	 */
	for (int young = true; young >= false; young--) {
		map_for_each(entry, &shares->by_key) {
			struct share *share = entry->pointer;

			if (is_young(shares, share->start_ns) == young)
				steer_share(shares, share, elapsed_ns, least_shift);
		}
	}
	shares->young_since_ns = MAX(shares->young_since_ns, now_ns - MIN(now_ns, YOUNG_NS));
}

struct share_shifts shares_in_force(const struct shares *shares, const struct share *share)
{
	const struct share *joint = joint_share(shares, share);
	struct share_shifts own = share_own_shifts(share);
	struct share_shifts imposed = joint ? share_own_shifts(joint) : own;

	return (struct share_shifts){ MAX(own.waits, imposed.waits),
				      MAX(own.samples, imposed.samples) };
}
