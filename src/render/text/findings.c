/* The ranked diagnosis, as text. */
#include <inttypes.h>

#include "diagnose/call_path.h"
#include "diagnose/requests/causes.h"
#include "model/task_runtime.h"
#include "render/text/page.h"

#define SIDE_SHARE 0.1

enum {
	MAX_SIDE_BRANCHES = 4,
	INDENT = 4,
	RIGHT_EDGE = 80,
	DEFAULT_TOP = 10,
	DEFAULT_MINOR = 3,    /* so many are printed by default, even if they are minor */
	TRIFLE_DIVISOR = 100, /* a minor finding below this part of the window is left out */
};

/* What a thread was doing. The first row that fits; OP_NONE fits any operation. */
static const struct {
	enum wait_kind kind;
	enum wait_operation operation;
	const char *alone, *before_resource;
} activities[] = {
	{ KIND_CPU, OP_NONE, "running", NULL },
	{ KIND_RUNQUEUE, OP_NONE, "waiting for a CPU", NULL },
	{ KIND_THROTTLED, OP_NONE, "throttled", "throttled by" },
	{ KIND_LOCK, OP_NONE, "waiting for a lock", "waiting for" },
	{ KIND_CONDITION, OP_NONE, "waiting on a condition", "waiting on condition" },
	{ KIND_DISK, OP_FSYNC, "syncing to disk", "syncing" },
	{ KIND_DISK, OP_READ, "reading from disk", "reading" },
	{ KIND_DISK, OP_WRITE, "writing to disk", "writing" },
	{ KIND_DISK, OP_NONE, "waiting for the disk", "waiting on the disk for" },
	{ KIND_NETWORK, OP_CONNECT, "connecting", "connecting to" },
	{ KIND_NETWORK, OP_WRITE, "sending", "sending to" },
	{ KIND_NETWORK, OP_NONE, "waiting on the network", "waiting on" },
	{ KIND_PIPE, OP_WRITE, "writing to a full pipe", "writing to the full" },
	{ KIND_PIPE, OP_NONE, "reading a pipe", "reading" },
	{ KIND_POLL, OP_NONE, "waiting for events", NULL },
	{ KIND_SLEEP, OP_NONE, "asleep", NULL },
	{ KIND_FAULT, OP_RECLAIM, "waiting for free memory", NULL },
	{ KIND_FAULT, OP_NONE, "in a page fault", "in a page fault on" },
	{ KIND_CHILD, OP_NONE, "waiting for a child", "waiting for" },
	{ KIND_CHANNEL, OP_NONE, "waiting on a channel", "waiting on channel" },
	{ KIND_GC, OP_NONE, "waiting for the collector", NULL },
	{ KIND_DEADLOCK, OP_NONE, "deadlocked", "deadlocked on" },
	{ KIND_FROZEN, OP_NONE, "frozen", "frozen in" },
	{ KIND_OTHER, OP_NONE, "blocked", "blocked:" },
};

static void print_activity(struct page *page, const struct chain_link *link)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(activities) &&
	       (activities[i].kind != link->kind ||
		(activities[i].operation && activities[i].operation != link->operation)))
		i++;
	if (*link->resource && activities[i].before_resource)
		page_print(page, STYLE_BOLD, "%s %s", activities[i].before_resource,
			   link->resource);
	else
		page_print(page, STYLE_BOLD, "%s", activities[i].alone);
}

static void print_line(struct page *page, size_t indent, enum style style, const char *label,
		       const char *text)
{
	page_pad(page, indent);
	page_print(page, style, "%s%s", label, text);
	page_newline(page);
}

void text_path(struct page *page, size_t indent, const char *label, uint32_t stack)
{
	_cleanup_free_ char *path = call_path(page->view, stack);

	if (*path)
		print_line(page, indent, STYLE_CYAN, label, path);
}

void text_container(struct page *page, enum style style, const struct capture_process *process)
{
	if (*process->container)
		page_print(page, style, " in container %s%s%s", process->pod,
			   *process->pod ? "/" : "", process->container);
}

void text_thread(struct page *page, uint32_t id, uint32_t beside, uint32_t count)
{
	const struct capture *capture = page->view->capture;
	const struct capture_thread *thread = &capture->threads.items[id];
	const struct capture_process *process = capture_thread_process(capture, id);

	page_print(page, STYLE_PLAIN, "%s (", thread->comm);
	if (thread->tid == process->pid)
		page_print(page, STYLE_PLAIN, "pid %u)", process->pid);
	else if (thread->process == capture->threads.items[beside].process)
		page_print(page, STYLE_PLAIN, "tid %u)", thread->tid);
	else if (thread->comm == process->comm)
		page_print(page, STYLE_PLAIN, "pid %u, tid %u)", process->pid, thread->tid);
	else
		page_print(page, STYLE_PLAIN, "tid %u of %s, pid %u)", thread->tid, process->comm,
			   process->pid);
	if (thread->tid == process->pid ||
	    thread->process != capture->threads.items[beside].process)
		text_container(page, STYLE_PLAIN, process);
	if (count > 1)
		page_print(page, STYLE_PLAIN, " and %u more", count - 1);
}

static void print_mark(struct page *page, const char *mark)
{
	page_pad(page, RIGHT_EDGE - strlen(mark));
	page_print(page, STYLE_RED, "%s", mark);
}

static const char *relation(enum wait_kind kind, enum wait_operation operation)
{
	if (kind == KIND_RUNQUEUE)
		return "the CPU went to";
	return kind == KIND_LOCK || (kind == KIND_DEADLOCK && operation != OP_JOIN) ? "held by"
										    : "held up by";
}

static const struct task_traits *tasks_of(const struct page *page, const struct finding *finding)
{
	return task_traits_of(page->view->capture, finding->thread);
}

static void print_link(struct page *page, const struct finding *finding,
		       const struct chain_link *link)
{
	const struct chain_link *before = link == finding->chain.items ? NULL : link - 1;
	bool last = link == &finding->chain.items[finding->chain.count - 1];

	page_pad(page, INDENT);
	page_print(page, STYLE_PLAIN, "%s ",
		   before ? relation(before->kind, before->operation)
			  : relation(finding->kind, finding->operation));
	if (finding->task_count)
		page_print(page, STYLE_PLAIN, "a %s", tasks_of(page, finding)->noun);
	else
		text_thread(page, link->thread, before ? before->thread : finding->thread,
			    link->thread_count);
	if (!link->state_known) {
		page_print(page, STYLE_PLAIN, ", state unknown");
	} else if (finding->kind != KIND_RUNQUEUE) {
		page_print(page, STYLE_PLAIN, ", ");
		print_activity(page, link);
	}
	if (link->share < 0.9 && !link->doubt)
		page_print(page, STYLE_DIM, " (%.0f%% of the wait)", 100 * link->share);
	if (last && !link->doubt && !finding->chain_gap && finding->kind != KIND_DEADLOCK &&
	    finding->kind != KIND_RUNQUEUE)
		print_mark(page, "<- root cause");
	page_newline(page);
	text_path(page, INDENT + 2, "", link->user_stack);
	if (link->doubt)
		print_line(page, INDENT + 2, STYLE_YELLOW, "the evidence is thin: ", link->doubt);
}

/* The branches that leave the chain, each with those behind it. */
static void print_side_branches(struct page *page, const struct finding *finding)
{
	size_t printed = 0;

	for (size_t i = finding->chain.count;
	     i < finding->branches.count && printed < MAX_SIDE_BRANCHES; i++) {
		const struct branch *branch = &finding->branches.items[i];
		_cleanup_free_ char *function = short_name(branch->place.function);

		if (branch->share < SIDE_SHARE || !branch->link.state_known)
			continue;
		page_pad(page, INDENT + 2 * branch->depth);
		page_print(page, STYLE_PLAIN, "also, for %.0f%%: ", 100 * branch->share);
		text_thread(page, branch->link.thread, finding->thread, branch->link.thread_count);
		page_print(page, STYLE_PLAIN, ", ");
		print_activity(page, &branch->link);
		if (*function)
			page_print(page, STYLE_CYAN, " in %s", function);
		page_newline(page);
		printed++;
	}
}

void text_chain(struct page *page, const struct finding *finding)
{
	vec_for_each(link, &finding->chain)
		if (link->thread)
			print_link(page, finding, link);
	print_side_branches(page, finding);
	if (finding->kind == KIND_DEADLOCK) {
		page_pad(page, INDENT);
		page_print(page, STYLE_PLAIN, "held by ");
		text_thread(page, finding->thread, finding->thread, 1);
		print_mark(page, "<- closes the cycle");
		page_newline(page);
	}
	if (finding->ended_by && finding->kind != KIND_SLEEP)
		print_line(page, INDENT, STYLE_PLAIN, "ended by: ", finding->ended_by);
	if (finding->chain_gap)
		print_line(page, INDENT, STYLE_YELLOW,
			   "the evidence is thin: ", finding->chain_gap);
}

void text_finding_subject(struct page *page, const struct finding *finding)
{
	enum style style = finding->severity >= SEVERITY_MAJOR ? STYLE_RED : STYLE_BOLD;
	const char *subject = *finding->resource || finding->kind == KIND_RUNQUEUE
				      ? finding->resource
				      : finding->function;
	_cleanup_free_ char *brief =
		subject == finding->function ? short_name(subject) : xstrdup(subject);

	page_print(page, style, "%s", kind_name(finding->kind));
	if (finding->operation != OP_NONE)
		page_print(page, style, " (%s)", operation_name(finding->operation));
	if (*brief)
		page_print(page, STYLE_BOLD, "%s%s",
			   subject == finding->function ? " in "
			   : strchr(brief, ' ')         ? ": "
							: " ",
			   brief);
	if (finding->resource_count > 1 && finding->resource_ns < finding->total_ns / 10 * 9 &&
	    *finding->resource && finding->kind != KIND_DEADLOCK)
		page_print(page, STYLE_PLAIN, " and %u more", finding->resource_count - 1);
	if (finding->kind == KIND_CPU && finding->function_count > 1)
		page_print(page, STYLE_PLAIN, " and %u more", finding->function_count - 1);
}

static void print_title(struct page *page, const struct finding *finding, size_t number)
{
	struct short_text total = format_time_of(
		finding->task_count ? tasks_of(page, finding)->noun : "thread", finding->total_ns);

	page_print(page, STYLE_BOLD, "%2zu. ", number);
	text_finding_subject(page, finding);
	page_pad(page, RIGHT_EDGE - strlen(total.text));
	page_print(page, STYLE_BOLD, "%s", total.text);
	page_newline(page);
}

/* Samples cannot count short waits, but they do show how long the queue is. */
static void print_task_figures(struct page *page, const struct finding *finding)
{
	const struct task_traits *tasks = tasks_of(page, finding);
	const struct view *view = page->view;

	page_pad(page, INDENT);
	page_print(page, STYLE_PLAIN, "%u %s of ", finding->task_count,
		   finding->task_count == 1 ? tasks->noun : tasks->plural);
	text_thread(page, finding->thread, finding->thread, finding->thread_count);
	page_print(page, STYLE_PLAIN, ": %.1f waiting on average",
		   (double)finding->total_ns / (double)(view->until_ns - view->since_ns ?: 1));
	if (finding->max_ns >= NS_PER_MS)
		page_print(page, STYLE_PLAIN, ", longest seen %s",
			   format_duration(finding->max_ns).text);
	page_newline(page);
}

static void print_figures(struct page *page, const struct finding *finding)
{
	page_pad(page, INDENT);
	text_thread(page, finding->thread, finding->thread,
		    finding->kind == KIND_DEADLOCK ? 1 : finding->thread_count);
	if (finding->kind == KIND_DEADLOCK)
		page_print(page, STYLE_PLAIN, ": waiting for %s",
			   model_resource(page->view->model, finding->event));
	else if (finding->kind == KIND_CPU)
		page_print(page, STYLE_PLAIN, ": %" PRIu64 " sample%s", finding->count,
			   plural(finding->count));
	else if (finding->count == 1)
		page_print(page, STYLE_PLAIN, ": 1 wait of %s",
			   format_duration(finding->max_ns).text);
	else
		page_print(page, STYLE_PLAIN, ": %" PRIu64 " waits, p50 %s, p99 %s, max %s",
			   finding->count, format_duration(finding->p50_ns).text,
			   format_duration(finding->p99_ns).text,
			   format_duration(finding->max_ns).text);
	page_newline(page);
}

static void print_clipping(struct page *page, const struct finding *finding)
{
	uint64_t clipped = finding->clipped_start + finding->clipped_end;

	/* Among many waits some are always under way, and that changes no figure. */
	if (!clipped || clipped * 4 < finding->count)
		return;
	page_pad(page, INDENT);
	page_print(page, STYLE_DIM, "clipped: ");
	if (finding->clipped_start)
		page_print(page, STYLE_DIM, "%" PRIu64 " began before the recording%s",
			   finding->clipped_start, finding->clipped_end ? ", " : "");
	if (finding->clipped_end)
		page_print(page, STYLE_DIM, "%" PRIu64 " outlasted %s", finding->clipped_end,
			   finding->clipped_start ? "it" : "the recording");
	page_newline(page);
}

static void print_request_time(struct page *page, const struct finding *finding)
{
	if (!finding->cause)
		return;
	page_pad(page, INDENT);
	page_print(page, STYLE_PLAIN, "adds %s to the average request",
		   format_duration(finding->request_ns).text);
	if (finding->cause->stall_ns)
		page_print(page, STYLE_PLAIN, ", and %s to those that stall",
			   format_duration(finding->cause->stall_ns).text);
	page_newline(page);
}

void text_finding(struct page *page, const struct finding *finding, size_t number)
{
	print_title(page, finding, number);
	if (finding->task_count)
		print_task_figures(page, finding);
	else if (finding->count)
		print_figures(page, finding);
	print_request_time(page, finding);
	print_clipping(page, finding);
	text_path(page, INDENT + 2, "", finding->user_stack);
	vec_for_each(caller, &finding->other_callers) {
		_cleanup_free_ char *label =
			xasprintf("%.0f%% in ", 100 * (double)caller->total_ns /
							(double)(finding->total_ns ?: 1));

		if (finding->kind != KIND_DEADLOCK && finding->kind != KIND_RUNQUEUE)
			text_path(page, INDENT + 2, label, caller->user_stack);
	}
	if (finding->idle) {
		print_line(page, INDENT, STYLE_DIM, "idle: ", reason_text(finding->reason));
		return;
	}
	if (finding->cause_of) {
		page_pad(page, INDENT);
		page_print(page, STYLE_PLAIN, "a cause of finding %u", finding->cause_of);
		page_newline(page);
	} else {
		text_chain(page, finding);
	}
	if (finding->reason == REASON_UNSURE)
		print_line(page, INDENT, STYLE_YELLOW, "",
			   "may be idle: nothing shows that any work waits for it");
	/* Every program takes turns on a CPU, and that needs no cure. */
	if (finding->severity < SEVERITY_MAJOR && finding->kind == KIND_RUNQUEUE)
		return;
	page_pad(page, INDENT);
	page_print(page, STYLE_GREEN, "Next: %s.", finding->advice);
	page_newline(page);
}

static bool is_worth_printing(const struct view *view, const struct finding *finding,
			      size_t printed, uint64_t top)
{
	if (top || finding->severity >= SEVERITY_MAJOR || finding->idle)
		return printed < (top ?: DEFAULT_TOP);
	return printed < DEFAULT_MINOR &&
	       finding->total_ns >= (view->filters.count ? 0 : view->until_ns / TRIFLE_DIVISOR);
}

/* Prints the idle findings or the others. */
static void print_section(struct page *page, const struct findings *findings, bool idle,
			  uint64_t top)
{
	size_t printed = 0, left_out = 0;
	uint64_t left_out_ns = 0;

	vec_for_each(finding, &findings->ranked) {
		if (finding->idle != idle)
			continue;
		/* What did not hold a command up is mostly its parents' waits for what did. */
		bool off_path = findings->elapsed_ns && !top && !idle &&
				finding->severity < SEVERITY_MAJOR &&
				finding->critical_ns < findings->elapsed_ns / TRIFLE_DIVISOR;

		if (off_path || !is_worth_printing(page->view, finding, printed, top)) {
			left_out++;
			left_out_ns += finding->task_count ? 0 : finding->total_ns;
			continue;
		}
		if (idle && !printed++) {
			page_print(page, STYLE_BOLD, "%s",
				   page->view->show_idle
					   ? "Idle waits:"
					   : "Where the processes that only wait are waiting:");
			page_newline(page);
			page_newline(page);
		}
		printed += !idle;
		text_finding(page, finding, finding - findings->ranked.items + 1);
		page_newline(page);
	}
	if (!left_out)
		return;
	page_pad(page, INDENT);
	page_print(page, STYLE_DIM, "%zu lesser finding%s, %s in all: --top N shows more", left_out,
		   plural(left_out), format_thread_time(left_out_ns).text);
	page_newline(page);
	page_newline(page);
}

static void print_verdict(struct page *page, const struct findings *findings)
{
	if (!findings_are_healthy(findings))
		return;
	if (page->view->filters.count)
		page_print(page, STYLE_GREEN, "The filters leave no %sfindings.",
			   findings->ranked.count ? "major " : "");
	else
		page_print(page, STYLE_GREEN, "This looks healthy: %s.",
			   findings->requests ? "requests lose no time that stands out"
					      : "no work is seen to lose much time behind a wait");
	page_newline(page);
	page_newline(page);
}

void text_findings(struct page *page, const struct findings *findings, uint64_t top)
{
	print_verdict(page, findings);
	print_section(page, findings, false, top);
	print_section(page, findings, true, top);
}
