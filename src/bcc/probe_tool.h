/* What the tools that time calls share: funclatency, and those for databases. */
#pragma once

#include "bcc/tool.h"
#include "probe/prober.h"

/* A tool's own struct starts with this. Its `tool.report` gets no tallies. */
struct probe_tool {
	struct tool tool;
	struct spec spec;
	struct prober *prober;
};

/* Sets the probes of `spec` in the tool's target. The handler's context is `self`. */
struct error *probe_tool_start(struct probe_tool *self, call_handler *handler);
/* As tool_trace(). */
struct error *probe_tool_trace(struct probe_tool *self);
/* In place of tool_main(). */
struct error *probe_tool_main(struct probe_tool *self, const struct command_option *options,
			      struct command_line *line);
