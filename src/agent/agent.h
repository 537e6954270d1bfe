/*
 * Continuous mode. The calling thread only records, and hands each window on; whatever may be slow
 * has a thread and a bounded queue of its own:
 *
 *	agent.c --> analyzer.c --> flight.c  captures on disk
 *	               |  \------> push/     one thread a server
 *	               v
 *	            server.c                 /metrics, /debug/pprof/, /healthz
 */
#pragma once

#include "agent/common/options.h"

/* Runs until SIGINT, SIGTERM or SIGHUP, or until the processes that were given by id are gone. */
struct error *agent_run(const struct agent_options *options);
