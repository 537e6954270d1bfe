#include "render/text/causes.h"
#include "host/cgroup.h"

#include "diagnose/call_path.h"
#include "render/text/prediction.h"

enum {
	LABEL_BYTES = 200,
	INDENT = 17,
	MAX_BRANCHES = 8,
	TRIFLE_DIVISOR = 10, /* a smaller part of a cause is left out */
};

void text_label(struct page *page, enum style style, const char *text)
{
	int length = (int)strnlen(text, LABEL_BYTES);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	page_print(page, style, "%.*s%s", length, text, text[length] ? " ..." : "");
}

static void print_activity(struct page *page, enum style style, enum wait_kind kind,
			   const char *resource, struct source_place place)
{
	static const char *const words[KIND_COUNT] = {
		[KIND_CPU] = "running", [KIND_RUNQUEUE] = "waiting for a CPU"
	};
	_cleanup_free_ char *function = short_name(place.function);

	page_print(page, style, "%s", words[kind] ?: kind_name(kind));
	if (kind == KIND_RUNQUEUE)
		return;
	if (*resource)
		page_print(page, style, "%s%s", strchr(resource, ' ') ? ": " : " ", resource);
	if (*function)
		page_print(page, style, "%s %s", kind == KIND_CPU ? ", most in" : " in", function);
	if (place.file)
		page_print(page, STYLE_PLAIN, " (%s:%u)", basename(place.file), place.line);
}

void text_cause_subject(struct page *page, enum style style, const struct cause *cause)
{
	static const char *const leads[] = {
		[STEP_WORKER] = "waiting for",        [STEP_PARKED] = "awaiting",
		[STEP_CLIENT] = "waiting for",        [STEP_TRANSIT] = "on the way to and from",
		[STEP_RETRANSMIT] = "retransmits to", [STEP_UNSEEN] = "time that was",
	};
	const struct finding *finding = &cause->finding;

	if (leads[cause->type])
		page_print(page, style, "%s %s", leads[cause->type], finding->resource);
	else
		print_activity(page, style, finding->kind, finding->resource, cause->place);
	if (finding->operation != OP_NONE && finding->operation != OP_READ)
		page_print(page, STYLE_PLAIN, ", %s", operation_name(finding->operation));
}

static void print_query(struct page *page, const char *before, uint32_t request)
{
	page_print(page, STYLE_PLAIN, "%s", before);
	text_label(page, STYLE_BOLD, request_text(page->view->capture, request));
	page_newline(page);
}

static void print_blocker(struct page *page, const struct cause *cause)
{
	const struct blocker *blocker = &cause->blocker;

	if (!blocker->request)
		return;
	page_pad(page, INDENT);
	page_print(page, STYLE_PLAIN, "%sbehind ",
		   cause->finding.count > 1 ? "the longest wait was " : "");
	text_thread(page, blocker->thread, cause->finding.thread, 1);
	print_query(page, blocker->idle ? ", idle in its transaction after: " : ", which was in: ",
		    blocker->request);
	for (size_t i = 0; i < blocker->earlier_count; i++) {
		page_pad(page, INDENT + 2);
		print_query(page, "earlier in that transaction: ", blocker->earlier[i]);
	}
}

static void print_branches(struct page *page, const struct cause *cause)
{
	size_t printed = 0;

	vec_for_each(branch, &cause->finding.branches) {
		const struct chain_link *link = &branch->link;
		const struct branch *parent = branch;

		/* The command that would trace a peer says more. */
		if ((cause->peer_pid && !link->state_known) ||
		    branch->share < 1.0 / TRIFLE_DIVISOR || printed++ >= MAX_BRANCHES)
			continue;
		while (branch->depth && parent->depth >= branch->depth)
			parent--;

		enum wait_kind waiting = branch->depth ? parent->link.kind : cause->finding.kind;

		page_pad(page, INDENT + 2 * branch->depth);
		page_print(
			page, STYLE_PLAIN, "%s %s by ",
			format_duration((uint64_t)(branch->share * (double)cause->request_ns)).text,
			waiting == KIND_LOCK ? "held" : "held up");
		text_thread(page, link->thread, cause->finding.thread, link->thread_count);
		page_print(page, STYLE_PLAIN, ": ");
		if (link->state_known)
			print_activity(page, STYLE_BOLD, link->kind, link->resource, branch->place);
		else
			page_print(page, STYLE_YELLOW, "not traced then");
		page_newline(page);
	}
}

static void print_place(struct page *page, const struct cause *cause)
{
	if (cause->via.count) {
		page_pad(page, INDENT);
		text_thread(page, cause->finding.thread, 0, cause->finding.thread_count);
		vec_for_each(address, &cause->via)
			page_print(page, STYLE_PLAIN, "%s%s",
				   address == cause->via.items ? ", by a call to " : ", then ",
				   *address);
		page_newline(page);
	}
	text_path(page, INDENT, "", cause->finding.user_stack);
}

/* Whether both ends are containers, and the command can name them. Ids are safe in a shell. */
static bool print_wider_containers(struct page *page, const struct cause *cause)
{
	const struct capture *capture = page->view->capture;
	const char *own = capture_thread_process(capture, cause->finding.thread)->container_id;
	const char *hex = "0123456789abcdef";

	vec_for_each(peer, &capture->processes) {
		if (peer->pid != cause->peer_pid || strspn(own, hex) != CONTAINER_ID_LENGTH ||
		    strspn(peer->container_id, hex) != CONTAINER_ID_LENGTH ||
		    !strcmp(own, peer->container_id))
			continue;
		page_print(page, STYLE_GREEN, "--container %.*s,%.*s", CONTAINER_SHORT_ID, own,
			   CONTAINER_SHORT_ID, peer->container_id);
		return true;
	}
	return false;
}

static void print_wider_command(struct page *page, const struct cause *cause)
{
	const struct capture *capture = page->view->capture;
	/* Where the target was a list of processes, its words are that list. */
	const char *target = capture->info.target, *pids = strchr(target, ' ');

	page_pad(page, INDENT);
	page_print(page, STYLE_GREEN, "To follow the call into its peer: wallprof ");
	if (!strncmp(target, "container ", strlen("container ")) &&
	    print_wider_containers(page, cause)) {
		page_newline(page);
		return;
	}
	page_print(page, STYLE_GREEN, "-p ");
	if (pids && !strncmp(target, "pid", 3) && !pids[1 + strspn(pids + 1, "0123456789,")])
		page_print(page, STYLE_GREEN, "%s", pids + 1);
	else
		page_print(page, STYLE_GREEN, "%u",
			   capture_thread_process(capture, cause->finding.thread)->pid);
	page_print(page, STYLE_GREEN, ",%u", cause->peer_pid);
	page_newline(page);
}

void text_cause(struct page *page, const struct cause *cause, uint64_t mean_ns, bool explain)
{
	bool major = cause->finding.severity >= SEVERITY_MAJOR;
	bool of_machine =
		cause->finding.kind == KIND_RUNQUEUE || cause->finding.kind == KIND_THROTTLED;
	uint64_t queued_ns = cause->type == STEP_WORKER || of_machine ? 0 : cause->queued_ns;

	page_print(page, STYLE_BOLD, "  %8s %3.0f%%  ", format_duration(cause->request_ns).text,
		   100 * (double)cause->request_ns / (double)(mean_ns ?: 1));
	text_cause_subject(page, major ? STYLE_RED : STYLE_BOLD, cause);
	page_newline(page);
	if (!explain)
		return;
	if (queued_ns > cause->request_ns / TRIFLE_DIVISOR) {
		page_pad(page, INDENT);
		page_print(page, STYLE_PLAIN, "%s its own, %s queued behind others",
			   format_duration(cause->request_ns - queued_ns).text,
			   format_duration(queued_ns).text);
		page_newline(page);
	}
	print_place(page, cause);
	print_branches(page, cause);
	print_blocker(page, cause);
	if (cause->peer_pid)
		print_wider_command(page, cause);
	if (!major)
		return;
	text_prediction(page, INDENT, &cause->finding.predicted);
	page_pad(page, INDENT);
	page_print(page, STYLE_GREEN, "Next: %s.", cause->finding.advice);
	/* More workers would only queue for the same lock. */
	if (queued_ns > cause->request_ns / 2 && cause->finding.kind != KIND_LOCK &&
	    cause->finding.kind != KIND_CONDITION)
		page_print(page, STYLE_GREEN, " Or add workers%s.",
			   cause->type == STEP_PEER ? ", or connections to it" : "");
	page_newline(page);
}
