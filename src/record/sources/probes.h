/* What the sources that time calls have in common: requests, and the holds of locks. */
#pragma once

#include "probe/prober.h"

struct recorder;
struct window;

/* Probes the recorder's target. The spec is borrowed. */
struct error *probes_set(struct recorder *recorder, const struct spec *spec, call_handler *handler,
			 void *context, struct prober **out);
/* Hands over the window's last calls, takes the probes out, and writes their losses and notes. */
void probes_finish(struct prober *prober, struct window *window);
