/*
 * A chain is found by a poll. Instants are spread evenly over the finding's time; at each, the
 * capture says who held the wait up and what that thread was doing then. What most instants agree
 * on is the next link, and those instants go on to the step after it. The others make side
 * branches.
 */
#include "diagnose/chain.h"

#include "diagnose/cpu_rivals.h"
#include "diagnose/task_holder.h"
#include "diagnose/votes.h"
#include "model/deadlock.h"
#include "model/kernel_stack.h"
#include "model/timeline.h"

#define CLEAR_SHARE 0.5
/* A smaller part of a finding makes no side branch. */
#define BRANCH_SHARE 0.05

enum {
	MAX_LINKS = 8
};

struct poll {
	const struct view *view;
	struct findings *findings;
	struct finding *finding; /* on a side branch, a stand-in that takes its chain */
	struct finding *whole;
	struct tally *causes;
	vote_vec votes;
	const struct poll *before;
	uint64_t choice; /* what its votes chose at the step before */
	double share;    /* of the whole */
	uint32_t depth;
	bool after_idle;
};

static void poll_deinit(struct poll *poll)
{
	vec_deinit(&poll->votes);
}

/* Equal for the votes that name the same cause. */
static uint64_t choice_of(const struct view *view, const struct blame *blame)
{
	const struct event_class *class = &view->model->events[blame->event];
	const struct capture_event *event = &view->capture->events.items[blame->event];
	uint64_t key[3] = { blame->type };

	if (blame->type == BLAME_UNTRACED)
		key[1] = (uintptr_t)capture_thread_process(view->capture, blame->thread)->comm;
	if (blame->type == BLAME_EVENT)
		key[1] = class->kind;
	if (blame->type == BLAME_EVENT && event->state == STATE_BLOCKED)
		key[2] = (uintptr_t)model_function(view->model, event->user_stack);
	return hash_bytes(key, sizeof(key));
}

static struct chain_link link_to_event(const struct view *view, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];

	return (struct chain_link){
		.thread = event->thread,
		.kind = view->model->events[id].kind,
		.operation = view->model->events[id].operation,
		.resource = model_resource(view->model, id),
		.user_stack = event->user_stack,
		.kernel_stack = event->kernel_stack,
		.thread_count = 1,
		.share = 1,
		.idle = view->events[id].idle,
		.state_known = true,
	};
}

static uint64_t place_of(const struct view *view, const struct vote *vote)
{
	return map_pair(view->capture->events.items[vote->blame.event].user_stack,
			view->model->events[vote->blame.event].resource);
}

/* A winning vote with the heaviest stack and resource, and of those the heaviest thread. */
static const struct blame *typical_blame(const struct poll *poll)
{
	const struct blame *typical = &poll->votes.items[0].blame;
	_cleanup_tally_ struct tally places = {};
	_cleanup_tally_ struct tally threads = {};

	vec_for_each(vote, &poll->votes)
		tally_add(&places, place_of(poll->view, vote), (uint64_t)vote->ns);
	vec_for_each(vote, &poll->votes) {
		if (place_of(poll->view, vote) != places.best)
			continue;
		tally_add(&threads, vote->blame.thread, (uint64_t)vote->ns);
		if (threads.best == vote->blame.thread)
			typical = &vote->blame;
	}
	return typical;
}

/* Not that of any one wait, which may have outlasted the recording and have none. */
static uint32_t usual_wake_stack(const struct poll *poll, const struct blame *typical)
{
	const struct capture_event *events = poll->view->capture->events.items;
	_cleanup_tally_ struct tally stacks = {};

	vec_for_each(vote, &poll->votes) {
		uint32_t stack = events[vote->blame.ended].waker_user_stack;

		if (stack && vote->blame.thread == typical->thread &&
		    events[vote->blame.event].user_stack == events[typical->event].user_stack)
			tally_add(&stacks, stack, (uint64_t)vote->ns);
	}
	return stacks.best;
}

static const char *doubt_of_share(struct findings *findings, double share)
{
	return share < CLEAR_SHARE
		       ? arena_printf(&findings->arena, "this accounts for only %.0f%% of the wait",
				      100 * share)
		       : NULL;
}

static struct chain_link link_to_thread(const struct poll *poll, const struct blame *blame,
					double share)
{
	const struct view *view = poll->view;
	struct chain_link link = link_to_event(view, blame->event);
	_cleanup_(map_deinit) struct map threads = {};
	_cleanup_(map_deinit) struct map events = {};
	bool sampled = true;

	vec_for_each(vote, &poll->votes) {
		map_insert(&threads, vote->blame.thread);
		map_insert(&events, vote->blame.event);
		sampled &= vote->blame.density > 0;
	}
	link.thread = blame->thread;
	link.thread_count = threads.count;
	link.share = share;
	link.wake_stack = usual_wake_stack(poll, blame);
	link.state_known = blame->type == BLAME_EVENT;
	if (!link.state_known) {
		link.kind = KIND_OTHER;
		link.user_stack = link.wake_stack;
		link.doubt =
			blame->type == BLAME_UNSAMPLED
				? "too few samples fell within the waits; the stack is that of the "
				  "wake-up"
				: "it was not being traced then; the stack is that of the wake-up";
	} else if (share < CLEAR_SHARE) {
		link.doubt = doubt_of_share(poll->findings, share);
	} else if (sampled && events.count < FEW_SAMPLES) {
		link.doubt = "it rests on one or two samples";
	}
	return link;
}

static void end_at_interrupt(struct poll *poll, const struct blame *blame, double share)
{
	struct finding *finding = poll->finding;
	uint32_t stack = poll->view->capture->events.items[blame->ended].waker_kernel_stack;
	uint32_t marks = poll->view->model->kernel[stack].marks;
	struct chain_link link = { .kind = KIND_OTHER,
				   .resource = "interrupt",
				   .kernel_stack = stack,
				   .share = share,
				   .state_known = true };

	if (blame->type == BLAME_TIMER) {
		link.kind = KIND_SLEEP;
		link.resource = "timer interrupt";
	} else if (marks & (KERNEL_DISK | KERNEL_NETWORK)) {
		link.kind = marks & KERNEL_DISK ? KIND_DISK : KIND_NETWORK;
		link.resource = marks & KERNEL_DISK ? "disk interrupt" : "network interrupt";
	}
	finding->ended_by = link.resource;
	/* Further down a chain, the thread that waited for the interrupt is the root cause. */
	if (!poll->depth)
		vec_push(&finding->chain, link);
}

static void end_chain(struct poll *poll, const struct blame *blame, double share)
{
	struct finding *finding = poll->finding;

	if (blame->type == BLAME_TIMER || blame->type == BLAME_INTERRUPT)
		end_at_interrupt(poll, blame, share);
	else if (blame->type == BLAME_KERNEL_THREAD)
		finding->ended_by =
			arena_printf(&poll->findings->arena, "kernel thread %s",
				     poll->view->capture->threads.items[blame->thread].comm);
	else if (blame->type == BLAME_OUTSIDER)
		finding->chain_gap = "the wait was ended from outside wallprof's PID namespace";
	else if (poll->view->capture->events.items[blame->ended].flags & EVENT_CLIPPED_END)
		finding->chain_gap =
			"the wait outlasted the recording, so nothing shows who would end it";
	else
		finding->chain_gap = "nothing shows who ended the wait";
}

/* No thread holds these up: whoever ends one only brings the news. */
static bool is_root(enum wait_kind kind)
{
	return kind == KIND_CPU || kind == KIND_RUNQUEUE || kind == KIND_THROTTLED ||
	       kind == KIND_SLEEP || kind == KIND_DISK || kind == KIND_FAULT ||
	       kind == KIND_DEADLOCK || kind == KIND_FROZEN;
}

static void take_step(struct poll *poll);

/* The poll's votes all chose the same, and are `share` of those at this step. */
static void follow_choice(struct poll *poll, double share)
{
	struct finding *finding = poll->finding;
	const struct blame *blame = typical_blame(poll);

	if (blame->type > BLAME_UNTRACED) {
		end_chain(poll, blame, share);
		return;
	}
	if (is_root(finding->kind) || (poll->after_idle && blame->type != BLAME_EVENT))
		return;
	for (const struct poll *earlier = poll->before; earlier; earlier = earlier->before)
		if (earlier->choice == poll->choice && blame->thread == finding->thread)
			return;

	struct chain_link link = link_to_thread(poll, blame, share);

	vec_push(&finding->chain, link);
	vec_push(&poll->whole->branches,
		 { link, source_place_of(poll->view->model, link.user_stack), poll->share,
		   poll->depth });
	if (blame->type != BLAME_EVENT || is_root(link.kind))
		return;
	poll->after_idle = link.idle;
	if (++poll->depth == MAX_LINKS)
		finding->chain_gap = "the chain goes on";
	else
		take_step(poll);
}

/* Returns the time of all votes. */
static double cast_votes(struct poll *poll)
{
	double all_ns = 0;

	votes_cast(&poll->votes, poll->view);
	vec_for_each(vote, &poll->votes) {
		vote->choice = choice_of(poll->view, &vote->blame);
		if (!is_root(poll->finding->kind))
			tally_add(poll->causes, poll->findings->of_event[vote->blame.event],
				  (uint64_t)vote->ns);
		all_ns += vote->ns;
	}
	return all_ns;
}

/* Moves the votes for the heaviest choice to `winner`, and returns their time. */
static double take_winners(struct poll *poll, struct poll *winner)
{
	_cleanup_tally_ struct tally choices = {};
	double won_ns = 0;
	size_t kept = 0;

	vec_for_each(vote, &poll->votes)
		tally_add(&choices, vote->choice, (uint64_t)vote->ns);
	winner->choice = choices.best;
	vec_for_each(vote, &poll->votes) {
		if (vote->choice != choices.best) {
			poll->votes.items[kept++] = *vote;
			continue;
		}
		won_ns += vote->ns;
		vec_push(&winner->votes, *vote);
	}
	poll->votes.count = kept;
	return won_ns;
}

static void take_step(struct poll *poll)
{
	double all_ns = cast_votes(poll);

	for (bool first = true; poll->votes.count; first = false) {
		_cleanup_(finding_deinit) struct finding side = { .kind = poll->finding->kind,
								  .thread = poll->finding->thread };
		_cleanup_(poll_deinit) struct poll next = *poll;

		memset(&next.votes, 0, sizeof(next.votes));
		next.before = poll;
		next.finding = first ? poll->finding : &side;

		double share = take_winners(poll, &next) / (all_ns > 0 ? all_ns : 1);

		next.share *= share;
		if (!next.votes.count || (!first && next.share < BRANCH_SHARE))
			return;
		follow_choice(&next, share);
	}
}

/* The chain goes round the cycle, up to the thread that waits for the finding's own. */
static void walk_deadlock(const struct view *view, struct findings *findings,
			  struct finding *finding)
{
	finding->resource = model_resource(view->model, finding->event);
	for (uint32_t wait = deadlock_next(view->model, finding->event); wait != finding->event;
	     wait = deadlock_next(view->model, wait)) {
		vec_push(&finding->chain, link_to_event(view, wait));
		if (finding->chain.count < MAX_LINKS)
			finding->resource =
				arena_printf(&findings->arena, "%s, %s", finding->resource,
					     model_resource(view->model, wait));
	}
}

void chain_build(const struct view *view, struct findings *findings, struct finding *finding,
		 struct id_list events, struct tally *causes)
{
	_cleanup_(poll_deinit) struct poll poll = { .view = view,
						    .findings = findings,
						    .finding = finding,
						    .whole = finding,
						    .causes = causes,
						    .share = 1 };
	const struct capture_event *example = &view->capture->events.items[finding->event];

	if (finding->task_count) {
		if (finding->kind == KIND_LOCK)
			task_find_holder(view, finding, events);
	} else if (finding->kind == KIND_DEADLOCK) {
		walk_deadlock(view, findings, finding);
	} else if (finding->kind == KIND_RUNQUEUE) {
		cpu_rivals_find(view, &findings->arena, finding, events);
	} else if (example->state == STATE_BLOCKED) {
		poll.choice = choice_of(
			view, &(struct blame){ .type = BLAME_EVENT, .event = finding->event });
		votes_spread(&poll.votes, view, events, finding->total_ns);
		take_step(&poll);
	}
	/* A chain that was found otherwise has no side branches. */
	for (size_t i = finding->branches.count ? finding->chain.count : 0;
	     i < finding->chain.count; i++)
		if (finding->chain.items[i].thread)
			vec_push(&finding->branches,
				 { finding->chain.items[i],
				   source_place_of(view->model, finding->chain.items[i].user_stack),
				   finding->chain.items[i].share, (uint32_t)i });
	/* A sleep or a disk wait that is cut off by the end of the window hides no culprit. */
	if (is_root(finding->kind))
		finding->chain_gap = NULL;
}
