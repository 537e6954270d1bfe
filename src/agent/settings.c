#include "agent/settings.h"

#include "agent/metrics/self_metrics.h"
#include "base/units.h"
#include "command/config.h"
#include "command/groups.h"

#define MONTH_NS (NS_PER_S * 3600 * 24 * 30)

/* clang-format off */
#define PUSH_OPTIONS(name, push)                                                                  \
	{ OPTION(0, name, "URL", "push profiles to this server"), .text = &(push).url },          \
	{ OPTION(0, name "-basic-file", "FILE", "holds USER:PASSWORD"),                           \
	  .text = &(push).basic_file },                                                           \
	{ OPTION(0, name "-bearer-file", "FILE", "holds a token"), .text = &(push).bearer_file }, \
	{ OPTION(0, name "-tenant", "NAME", "sent as X-Scope-OrgID"), .text = &(push).tenant },   \
	{ OPTION(0, name "-ca-file", "FILE", "trust these certificates, not the system's"),       \
	  .text = &(push).ca_file }
/* clang-format on */

static void add_options(struct command_line *line, struct agent_options *options,
			const char **config)
{
	const struct command_option rows[] = {
		{ HEADING("options of the agent") },
		{ OPTION(0, "config", "FILE",
			 "lines of KEY = VALUE, whose keys are the long flags; flags win"),
		  .text = config, .once = true },
		{ OPTION(0, "interval", "SECONDS", "between updates, captures and pushes"),
		  .by_default = "10", .ns = &options->interval_ns, .unit_ns = NS_PER_S,
		  .min = 100 * NS_PER_MS, .max = 300 * NS_PER_S },
		{ OPTION(0, "listen", "ADDR:PORT", "serve HTTP there, or none"),
		  .by_default = "127.0.0.1:9747", .text = &options->listen },
		{ OPTION(0, "token-file", "FILE",
			 "the bearer token to require (DIR/token, made once)"),
		  .text = &options->token_file },
		{ OPTION(0, "max-services", "N", "the rest share one overflow series"),
		  .by_default = "200", .number = &options->max_services, .min = 1, .max = 10000 },
		{ OPTION(0, "expire", "DURATION", "drop a service this long after its end"),
		  .by_default = "10m", .ns = &options->expire_ns, .unit_ns = NS_PER_S,
		  .max = MONTH_NS },
		{ OPTION(0, "pod-logs", "DIR", "the kubelet's, for pod names"),
		  .by_default = AGENT_DEFAULT_POD_LOGS, .text = &options->pod_logs },
		{ OPTION(0, "dir", "DIR",
			 "for captures (" AGENT_DEFAULT_FOLDER ", or ~/.wallprof)"),
		  .text = &options->folder },
		{ OPTION(0, "keep", "DURATION", "for this long; 0 keeps none"), .by_default = "15m",
		  .ns = &options->keep_ns, .max = MONTH_NS },
		{ OPTION(0, "keep-spikes", "DURATION",
			 "those of a spike in latency, for this long"),
		  .by_default = "168h", .ns = &options->keep_spikes_ns, .max = MONTH_NS },
		{ OPTION(0, "max-disk", "SIZE", "and all within this size"), .by_default = "256M",
		  .bytes = &options->max_disk_bytes, .min = 128 * KIB, .max = 1024 * GIB },

		{ HEADING("options for pushing") },
		PUSH_OPTIONS("pyroscope", options->push[SERVER_PYROSCOPE]),
		PUSH_OPTIONS("parca", options->push[SERVER_PARCA]),
		{ OPTION(0, "push-timeout", "SECONDS", "for one attempt"), .by_default = "10",
		  .ns = &options->push_timeout_ns, .unit_ns = NS_PER_S, .min = 10 * NS_PER_MS,
		  .max = 300 * NS_PER_S },
		{ OPTION(0, "push-queue", "SIZE", "unsent profiles kept for each server"),
		  .by_default = "8M", .bytes = &options->push_queue_bytes, .min = KIB, .max = GIB },
		{ OPTION(0, "node", "NAME", "this host in pushed profiles (its own name)"),
		  .text = &options->node },
		{},
	};
	const struct recorder_defaults defaults = {
		.threshold = "1ms", .max_rate = "1000", .frequency = "49", .ring_size = "16M"
	};

	options_add_target(line, &options->target);
	options_add(line, rows);
	options_add_recorder(line, &options->recorder, defaults);
}

static struct error *check_push(const struct agent_options *options)
{
	for (enum push_server server = 0; server < SERVER_COUNT; server++) {
		const struct push_options *push = &options->push[server];
		const char *name = push_server_names[server];

		if (!push->url &&
		    (push->basic_file || push->bearer_file || push->ca_file || push->tenant))
			return error_hint(
				error_usage("there are settings for %s, but no server", name),
				"add --%s URL", name);
	}
	return NULL;
}

/* A user who has the capabilities, but is not root, can seldom write under /var/lib. */
static const char *default_folder(struct arena *text)
{
	const char *home = getenv("HOME");

	if (!geteuid() || !home || !eaccess(AGENT_DEFAULT_FOLDER, W_OK))
		return AGENT_DEFAULT_FOLDER;
	return arena_printf(text, "%s/.wallprof", home);
}

static void forget_target(struct target *target)
{
	target_deinit(target);
	*target = (struct target){};
}

/* Only the flags say where the file is, so they are stored a second time, on top of it. */
static struct error *store_in_order(struct command_line *line, const char *config,
				    struct arena *text)
{
	bool flags_give_target = line->target->mode;

	forget_target(line->target);
	TRY(options_store_defaults(line));
	if (config)
		TRY(config_read(line, config, text));
	if (flags_give_target)
		forget_target(line->target);
	vec_for_each(given, &line->given) {
		if (given->text && !*given->text)
			return error_usage("--%s needs a value", given->option->name);
		TRY(option_store(line, given->option, given->option->name, given->text));
	}
	return NULL;
}

struct error *agent_settings_parse(struct agent_settings *settings, struct command_line *line)
{
	struct agent_options *options = &settings->options;
	const char *config = NULL;

	line->stray_hint = "the agent starts no command: give -p PID, --comm NAME or --cgroup PATH";
	add_options(line, options, &config);
	TRY(options_parse(line, NULL));
	TRY(store_in_order(line, config, &settings->text));
	options->target.mode = options->target.mode ?: TARGET_ALL;
	options->folder = options->folder ?: default_folder(&settings->text);
	return check_push(options);
}

void agent_settings_deinit(struct agent_settings *settings)
{
	target_deinit(&settings->options.target);
	arena_deinit(&settings->text);
}
