/* wallprof agent */
#include "agent/agent.h"

#include "base/command.h"
#include "cli/agent_settings.h"

static void print_help(void)
{
	puts("usage: wallprof agent [TARGET] [OPTION]... [--config FILE]\n"
	     "\n"
	     "Records all the time. Serves /metrics and /debug/pprof/, keeps the last minutes on "
	     "disk\n"
	     "for `wallprof report DIR`, and can push to Pyroscope and Parca.\n"
	     "\n"
	     "options:\n"
	     "  --config FILE                 lines of KEY = VALUE, with the keys below; flags "
	     "win");
	agent_settings_describe(stdout);
	puts("\nexamples:\n"
	     "  sudo wallprof agent\n"
	     "  sudo wallprof report " AGENT_DEFAULT_FOLDER " --since 03:10 --until 03:12\n"
	     "  sudo sed 's/^/Authorization: Bearer /' " AGENT_DEFAULT_FOLDER "/token |\n"
	     "      curl -H @- http://127.0.0.1:9747/metrics\n"
	     "  sudo wallprof agent --comm postgres --pyroscope http://127.0.0.1:4040");
}

static struct error *run_agent(int argc, char **argv, int *status)
{
	_cleanup_(agent_settings_deinit) struct agent_settings settings = {};

	(void)status;
	TRY(agent_settings_parse(&settings, argc, argv));
	if (!settings.help)
		return agent_run(&settings.options);
	print_help();
	return NULL;
}

static const struct command agent_command = {
	.name = "agent",
	.summary = "record all the time, for Prometheus, Pyroscope, Parca and later reports",
	.run = run_agent,
};
REGISTER(commands, agent_command);
