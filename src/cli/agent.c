/* wallprof agent */
#include "agent/agent.h"

#include "agent/settings.h"
#include "command/command.h"

static struct error *agent_main(struct command_line *line)
{
	_cleanup_(agent_settings_deinit) struct agent_settings settings = {};

	TRY(agent_settings_parse(&settings, line));
	return agent_run(&settings.options);
}
REGISTER_COMMAND(
	agent, "record all the time, for Prometheus, Pyroscope, Parca and later reports",
	.usage = "[TARGET] [OPTION]... [--config FILE]",
	.about = "Records all the time; without a TARGET, every process. Serves /metrics\n"
		 "and /debug/pprof/, keeps the last minutes on disk for `wallprof report DIR`,\n"
		 "and can push to Pyroscope and Parca.\n",
	.examples = "  sudo wallprof agent\n"
		    "  sudo wallprof report " AGENT_DEFAULT_FOLDER " --since 03:10 --until 03:12\n"
		    "  sudo sed 's/^/Authorization: Bearer /' " AGENT_DEFAULT_FOLDER "/token |\n"
		    "      curl -H @- http://127.0.0.1:9747/metrics\n"
		    "  sudo wallprof agent --comm postgres --pyroscope http://127.0.0.1:4040\n");
