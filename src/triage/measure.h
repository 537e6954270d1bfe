/* Takes triage's figures over one window. */
#pragma once

#include "trace/target.h"
#include "triage/figures.h"

/*
 * The target is everything, or a cgroup. A signal ends the window early. Without BPF rights it
 * gives what /proc allows. `on_start` is called once the window has begun.
 */
struct error *triage_measure(const struct target *target, uint64_t duration_ns,
			     void (*on_start)(uint64_t duration_ns), struct figures *figures);
