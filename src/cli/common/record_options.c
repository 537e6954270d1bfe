#include "cli/record_options.h"

#include <ctype.h>

#include "base/units.h"
#include "probe/spec.h"
#include "trace/tracer.h"

enum {
	OPTION_COMM = 0x100,
	OPTION_CGROUP,
	OPTION_NO_CHILDREN,
	OPTION_NO_FOLLOW,
	OPTION_NO_LINES,
	OPTION_THRESHOLD,
	OPTION_FREQUENCY,
	OPTION_STACK_SIZE,
	OPTION_RING_SIZE,
	OPTION_MAX_RATE,
	OPTION_MAX_SIZE,
	OPTION_RESUME_HOOK,
	OPTION_REQUEST,
	OPTION_LITERALS,
	FIRST_EXTRA_OPTION = 0x200,
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, 't' },
	{ "comm", required_argument, NULL, OPTION_COMM },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "all", no_argument, NULL, 'a' },
	{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
	{ "duration", required_argument, NULL, 'd' },
	{ "output", required_argument, NULL, 'o' },
	{ "no-follow", no_argument, NULL, OPTION_NO_FOLLOW },
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES },
	{ "threshold", required_argument, NULL, OPTION_THRESHOLD },
	{ "frequency", required_argument, NULL, OPTION_FREQUENCY },
	{ "stack-size", required_argument, NULL, OPTION_STACK_SIZE },
	{ "ring-size", required_argument, NULL, OPTION_RING_SIZE },
	{ "max-rate", required_argument, NULL, OPTION_MAX_RATE },
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
	{ "resume-hook", required_argument, NULL, OPTION_RESUME_HOOK },
	{ "request", required_argument, NULL, OPTION_REQUEST },
	{ "literals", no_argument, NULL, OPTION_LITERALS },
	{ "help", no_argument, NULL, 'h' },
};

const char target_help[] =
	"TARGET is one of:\n"
	"  -p, --pid PID[,PID]    these processes and their descendants, present and future\n"
	"  -t, --tid TID[,TID]    these threads alone\n"
	"  --comm NAME            every process of this name\n"
	"  --cgroup PATH          a cgroup (v1 or v2) and those below it\n"
	"  -a, --all              every process\n"
	"  -- COMMAND...          run this, and exit with its status; it comes last\n"
	"  --no-children          with -p or a command: leave out the descendants\n";

const char record_options_help[] =
	"  -d, --duration SECONDS stop then (default: at Ctrl-C, or when the target is gone)\n"
	"  -o, --output FILE      write the capture there\n"
	"  --max-size SIZE        stop when the capture is this large (4G)\n"
	"  --request SPEC         time requests: FUNCTION, FILE:FUNCTION,\n"
	"                         usdt:PROVIDER:START,END, postgres or mysql\n"
	"  --literals             with postgres or mysql: keep the queries' literal values\n"
	"  --threshold DURATION   record every wait this long, and sample shorter ones (1ms)\n"
	"  --max-rate N           raise the threshold beyond N waits a second (25000)\n"
	"  --frequency HZ         on-CPU samples a second (99)\n"
	"  --stack-size SIZE      the most bytes of a stack to unwind (64K)\n"
	"  --ring-size SIZE       the buffer between the kernel and wallprof (16M or more)\n"
	"  --no-follow            only name wakers outside the target: no waits, no user stacks\n"
	"  --no-lines             do not look up source files and lines\n"
	"  --resume-hook NAME     sched_exit, kprobe or sys_exit (default: the best that works)\n";

static struct error *parse_time(const char *flag, const char *text, uint64_t bare_unit_ns,
				uint64_t min_ns, uint64_t max_ns, uint64_t *out_ns)
{
	TRY(parse_duration(flag, text, bare_unit_ns, out_ns));
	if (*out_ns < min_ns)
		return error_usage("%s must be at least %s", flag, format_duration(min_ns).text);
	if (*out_ns > max_ns)
		return error_usage("%s must be at most %s", flag, format_duration(max_ns).text);
	return NULL;
}

static struct error *parse_bytes(const char *flag, const char *text, uint64_t min, uint64_t max,
				 uint64_t *out)
{
	TRY(parse_size(flag, text, out));
	if (*out < min || *out > max)
		return error_usage("%s must be from %s to %s", flag, format_size(min).text,
				   format_size(max).text);
	return NULL;
}

static struct error *parse_hook(const char *name, const char **out)
{
	for (enum resume_hook hook = 0; hook < RESUME_HOOK_COUNT; hook++) {
		*out = resume_hook_name(hook);
		if (strcasecmp(name, *out) == 0)
			return NULL;
	}
	return error_hint(error_usage("--resume-hook: unknown hook '%s'", name),
			  "give sched_exit, kprobe or sys_exit");
}

static struct error *parse_request(const char *text, const char **out)
{
	_cleanup_(spec_deinit) struct spec spec = {};

	if (*out)
		return error_hint(error_usage("--request can be given only once"),
				  "a * in a function's name matches several");
	*out = text;
	return spec_parse(&spec, text);
}

/* An unquoted $(pgrep NAME) gives each id as a word of its own. */
static struct error *take_further_ids(struct record_options *options, int option, int argc,
				      char **argv)
{
	bool is_pid = option == 'p';

	while ((is_pid || option == 't') && optind < argc && isdigit((uint8_t)*argv[optind]))
		TRY(target_add(&options->target, options->target.mode, is_pid ? "-p" : "-t",
			       argv[optind++]));
	return NULL;
}

static struct error *parse_option(struct record_options *options, int option, const char *value)
{
	struct session_options *session = &options->session;
	struct recorder_options *recorder = &session->recorder;

	switch (option) {
	case 'p':
		return target_add(&options->target, TARGET_PIDS, "-p", value);
	case 't':
		return target_add(&options->target, TARGET_TIDS, "-t", value);
	case 'a':
		return target_add(&options->target, TARGET_ALL, "-a", NULL);
	case OPTION_COMM:
		return target_add(&options->target, TARGET_COMM, "--comm", value);
	case OPTION_CGROUP:
		return target_add(&options->target, TARGET_CGROUP, "--cgroup", value);
	case 'd':
		return parse_time("-d", value, NS_PER_S, NS_PER_MS, 100000000 * NS_PER_S,
				  &session->duration_ns);
	case OPTION_THRESHOLD:
		return parse_time("--threshold", value, 0, NS_PER_US, 60 * NS_PER_S,
				  &recorder->threshold_ns);
	case OPTION_FREQUENCY:
		return parse_number("--frequency", value, 1, 10000, &recorder->frequency_hz);
	case OPTION_MAX_RATE:
		return parse_number("--max-rate", value, 10, 10000000, &recorder->max_rate);
	case OPTION_STACK_SIZE:
		return parse_bytes("--stack-size", value, KIB, MIB, &recorder->stack_size);
	case OPTION_RING_SIZE:
		return parse_bytes("--ring-size", value, 4 * KIB, KIB * MIB, &recorder->ring_size);
	case OPTION_MAX_SIZE:
		return parse_bytes("--max-size", value, 64 * KIB, 64 * GIB, &session->max_bytes);
	case OPTION_RESUME_HOOK:
		return parse_hook(value, &recorder->resume_hook);
	case OPTION_REQUEST:
		return parse_request(value, &recorder->request);
	case 'o':
		session->path = value;
		return NULL;
	default:
		session->no_children |= option == OPTION_NO_CHILDREN;
		recorder->no_follow |= option == OPTION_NO_FOLLOW;
		recorder->no_source_lines |= option == OPTION_NO_LINES;
		recorder->literals |= option == OPTION_LITERALS;
		options->help |= option == 'h';
		return NULL;
	}
}

static struct error *take_target(struct record_options *options, int argc, char **argv)
{
	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		return error_hint(error_usage("unexpected argument '%s'", argv[optind]),
				  "give a process with -p, or put -- before a command");
	if (optind < argc) {
		TRY(target_add(&options->target, TARGET_COMMAND, "a command", argv[optind]));
		options->session.command = argv + optind;
	}
	if (!options->target.mode)
		return error_hint(
			error_usage("no target given"),
			"give -p PID, -t TID, --comm NAME, --cgroup PATH, -a, or -- COMMAND");
	if (options->session.recorder.literals && !options->session.recorder.request)
		return error_hint(error_usage("--literals is about queries"),
				  "add --request postgres or --request mysql");
	options->target.no_children = options->session.no_children;
	options->session.recorder.target = &options->target;
	return NULL;
}

struct error *record_options_parse(struct record_options *options, int argc, char **argv,
				   const struct extra_options *extra)
{
	_cleanup_vec_ VEC(struct option) table = {};

	for (size_t i = 0; i < ARRAY_SIZE(long_options); i++)
		vec_push(&table, long_options[i]);
	for (size_t i = 0; extra && extra->table[i].name; i++)
		vec_push(&table, extra->table[i]);
	vec_push(&table, {});

	for (int option;
	     (option = getopt_long(argc, argv, "+:p:t:ad:o:h", table.items, NULL)) != -1;) {
		if (option == '?' || option == ':')
			return command_bad_option(options->command_name, option, argv);
		if (extra && option >= FIRST_EXTRA_OPTION)
			TRY(extra->parse(extra->context, option, optarg));
		else
			TRY(parse_option(options, option, optarg));
		TRY(take_further_ids(options, option, argc, argv));
	}
	return options->help ? NULL : take_target(options, argc, argv);
}

void record_options_deinit(struct record_options *options)
{
	target_deinit(&options->target);
}
