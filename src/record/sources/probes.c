#include "record/sources/probes.h"

#include "record/state.h"

struct error *probes_set(struct recorder *recorder, const struct spec *spec, call_handler *handler,
			 void *context, struct prober **out)
{
	if (recorder->options.continuous)
		return error_new("calls cannot be timed from one window to the next");
	return prober_create(
		&(struct prober_options){
			.spec = spec,
			.target = recorder->options.target,
			.ring_size = recorder->options.ring_size,
			.with_ledgers = true,
			.threads_map_fd = tracer_threads_map_fd(recorder->tracer),
			.handler = handler,
			.context = context,
		},
		out);
}

void probes_finish(struct prober *prober, struct window *window)
{
	prober_read(prober, window->end_ns);
	prober_visit_open(prober);
	prober_detach(prober);
	window_add_loss(window, window->end_ns, (struct amount){ prober_take_lost(prober), 0 },
			"probes fired faster than they were read, so some calls are missing",
			"raise --ring-size, or time a function that is called less often");
	prober_sum_up(prober, window->end_ns - window->start_ns);
	for (char *note; (note = prober_take_note(prober)); free(note))
		window_add_note(window, "%s", note);
}
