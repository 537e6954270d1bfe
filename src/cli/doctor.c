/* wallprof doctor: what this kernel and these rights allow, and the cure for what they do not. */
#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "base/units.h"
#include "command/command.h"
#include "host/host.h"
#include "host/kallsyms.h"
#include "record/recorder.h"
#include "render/message.h"
#include "trace/kernel_types.h"
#include "trace/loader.h"
#include "trace/tracer.h"

enum grade {
	GRADE_OK,
	GRADE_LIMITED,
	GRADE_FAILED
};

static void print_check(enum grade grade, const char *subject, const char *finding,
			const char *cure)
{
	static const char *const words[] = { "ok", "limited", "FAILED" };
	static const char *const colors[] = { "\033[32m", "\033[33m", "\033[31m" };
	bool color = stream_wants_color(stdout);

	printf("%s%-8s%s%-17s", color ? colors[grade] : "", words[grade], color ? "\033[0m" : "",
	       subject);
	escape_write(stdout, finding, ESCAPE_TEXT);
	putchar('\n');
	if (cure)
		printf("%25scure: %s\n", "", cure);
}

struct check {
	const char *subject;
	bool passed;
	enum grade otherwise;
	const char *has, *lacks, *cure;
};

static void print_checks(const struct check *checks, size_t count)
{
	for (const struct check *check = checks; check < checks + count; check++) {
		if (check->passed)
			print_check(GRADE_OK, check->subject, check->has, NULL);
		else
			print_check(check->otherwise, check->subject, check->lacks, check->cure);
	}
}

static void check_rights(void)
{
	_cleanup_error_ struct error *no_perf =
		perf_events_check("take on-CPU stacks or name the files of page faults");
	const struct check checks[] = {
		{ "tracing", host_may_trace(), GRADE_FAILED,
		  "our capabilities allow BPF and perf events",
		  "no CAP_BPF and CAP_PERFMON; only commands that read captures work",
		  "run it with sudo, or `setcap "
		  "cap_bpf,cap_perfmon,cap_sys_ptrace,cap_syslog,cap_dac_read_search,cap_"
		  "checkpoint_restore+ep` on the program" },
		{ "perf events", !no_perf, GRADE_LIMITED, "they can be opened",
		  no_perf ? no_perf->message : NULL, no_perf ? no_perf->hint : NULL },
		{ "other processes", host_has_capability(CAP_SYS_PTRACE), GRADE_LIMITED,
		  "their mappings and memory can be read",
		  "no names for other users' processes, and no stacks for threads that never wake",
		  "run it with sudo, or add CAP_SYS_PTRACE" },
		{ "mapped files",
		  host_has_capability(CAP_SYS_ADMIN) || host_has_capability(CAP_CHECKPOINT_RESTORE),
		  GRADE_LIMITED, "deleted and replaced programs can be read",
		  "no names for a program that was deleted or replaced while it runs",
		  "run it with sudo, or add CAP_CHECKPOINT_RESTORE and CAP_DAC_READ_SEARCH" },
		{ "kernel symbols", kallsyms_shows_addresses(), GRADE_LIMITED,
		  "/proc/kallsyms shows addresses",
		  "hidden: kernel frames have no names, and wakers are unknown",
		  "run it with sudo or add CAP_SYSLOG, with kernel.kptr_restrict at 0 or 1" },
	};

	print_checks(checks, ARRAY_SIZE(checks));
}

static void check_kernel(void)
{
	_cleanup_(kernel_types_deinit) struct kernel_types types = {};
	_cleanup_error_ struct error *error = kernel_types_init(&types);
	struct utsname host;

	uname(&host);

	_cleanup_free_ char *name = xasprintf("Linux %s on %s", host.release, host.machine);
	const struct check checks[] = {
		{ "kernel", !kernel_is_too_old(), GRADE_LIMITED, name, name,
		  "wallprof needs Linux 5.15 or later, or backports of its BPF features" },
		{ "BTF", !error, GRADE_FAILED, HOST_BTF_PATH,
		  "no type information at " HOST_BTF_PATH,
		  "use a kernel built with CONFIG_DEBUG_INFO_BTF, and have /sys mounted" },
		{ "page faults", kernel_has_helper(&types, "find_vma"), GRADE_LIMITED,
		  "their files are named", "their files are not named", "use Linux 5.17 or later" },
		{ "endless polls", kernel_has_helper(&types, "copy_from_user_task"), GRADE_LIMITED,
		  "their descriptors are named",
		  "a poll that outlasts the recording has no resource", "use Linux 5.18 or later" },
	};

	print_checks(checks, error ? 2 : ARRAY_SIZE(checks));
}

/* The only sure test is to do it: this records, for a moment, a target that matches nothing. */
static struct error *try_recording(struct capture **capture)
{
	const struct target nothing = { .mode = TARGET_NONE };
	_cleanup_(capture_writer_destroyp) struct capture_writer *writer = NULL;
	_cleanup_(recorder_destroyp) struct recorder *recorder = NULL;

	TRY(recorder_create(&(struct recorder_options){ .target = &nothing, .loads_all = true },
			    &recorder));
	TRY(capture_writer_create(NULL, &writer));
	TRY(recorder_start(recorder, writer, NS_PER_MS));
	return recorder_cut(recorder, NULL, 0, capture);
}

static void check_sockets(const struct capture *capture)
{
	const char *failure = NULL;

	vec_for_each(note, &capture->notes)
		if (note->text &&
		    strncmp(note->text, NO_SOCKETS_NOTE, strlen(NO_SOCKETS_NOTE)) == 0)
			failure = note->text + strlen(NO_SOCKETS_NOTE);
	print_checks(&(struct check){ "requests", !failure, GRADE_LIMITED,
				      "the hooks on sockets load and attach", failure,
				      "use Linux 6.3 or later, or an older one with fentry; "
				      "--request works without them" },
		     1);
}

static bool check_recording(void)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	_cleanup_error_ struct error *error = try_recording(&capture);

	if (error) {
		/* Such a hint points here, and the checks above have answered it. */
		bool answered = error->hint && strstr(error->hint, "wallprof doctor");

		print_check(GRADE_FAILED, "recording", error->message,
			    answered ? "see above; WALLPROF_DEBUG=1 shows the kernel's own reason"
				     : error->hint);
		return false;
	}
	print_check(GRADE_OK, "recording", "the BPF programs load and attach", NULL);
	if (strcmp(capture->info.resume_hook, resume_hook_name(RESUME_SYS_EXIT)) == 0)
		print_check(GRADE_LIMITED, "resume hook",
			    "sys_exit: page faults and preemptions get only their last user frame",
			    host_has_kprobes() && host_perf_refusal()
				    ? "allow perf events, which a kprobe needs"
				    : "use a kernel with CONFIG_KPROBES, or with the sched_exit_tp "
				      "tracepoint");
	else
		print_check(GRADE_OK, "resume hook", capture->info.resume_hook, NULL);
	check_sockets(capture);
	return true;
}

static struct error *doctor_main(struct command_line *line)
{
	line->stray_hint = "doctor takes none";
	TRY(options_parse(line, NULL));
	check_kernel();
	check_rights();
	line->status = check_recording() ? EXIT_SUCCESS : EXIT_FAILURE;
	return NULL;
}
REGISTER_COMMAND(doctor, "say what this kernel and these rights allow",
		 .about =
			 "Says what this kernel and your rights allow, and the cure for what they\n"
			 "do not. Exits with 1 if recording cannot work.\n");
