#include "trace/socket_tracer.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

#include "bpf/sockets/sockets.skel.h"
#include "trace/loader.h"
#include "trace/program_batch.h"

struct socket_tracer {
	struct program_batch batch;
	struct error *load_error;
	bool watches_splices;
	struct sockets_bpf *bpf;
	struct links links;
	struct ring turns;
	struct request_buckets buckets;
};

static void configure(struct sockets_bpf *bpf, const struct socket_tracer_options *options)
{
	static const uint8_t places[MAX_SYSCALLS] = {
		[SYS_read] = BUFFER_PLAIN,      [SYS_write] = BUFFER_PLAIN,
		[SYS_recvfrom] = BUFFER_PLAIN,  [SYS_sendto] = BUFFER_PLAIN,
		[SYS_readv] = BUFFER_VECTOR,    [SYS_writev] = BUFFER_VECTOR,
		[SYS_recvmsg] = BUFFER_MESSAGE, [SYS_sendmsg] = BUFFER_MESSAGE,
		[SYS_splice] = BUFFER_SPLICED,  [SYS_sendfile] = BUFFER_SPLICED,
	};
	struct socket_settings *settings = &bpf->rodata->socket_settings;
	struct timespec tick = {};

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	settings->tick_ns = tick.tv_nsec;
	settings->burst = options->burst;
	settings->routes = options->routes;
	memcpy(settings->buffer_places, places, sizeof(places));
	/* They come with the recorder's headers, and are not used here. */
	bpf_map__set_autocreate(bpf->maps.stack_ring, false);
	bpf_map__set_autocreate(bpf->maps.scratch, false);
	bpf_map__set_autocreate(bpf->maps.target_ids, false);
}

/* A function that the kernel lacks, such as IPv6's or the one for sendfile(), needs no hook. */
static void choose_hooks(struct sockets_bpf *bpf, const struct kernel_types *types)
{
	bool has_tracepoints = kernel_has_tracepoint(types, "sock_recv_length");
	struct bpf_program *program;

	bpf_program__set_autoload(bpf->progs.on_data_ready, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_recv, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_send, has_tracepoints);
	bpf_object__for_each_program(program, bpf->obj) {
		enum bpf_attach_type type = bpf_program__expected_attach_type(program);
		const char *function = strrchr(bpf_program__section_name(program), '/') + 1;

		if (type == BPF_TRACE_FENTRY || type == BPF_TRACE_FEXIT)
			bpf_program__set_autoload(
				program,
				!has_tracepoints && btf__find_by_name_kind(types->btf, function,
									   BTF_KIND_FUNC) > 0);
	}
}

static struct error *load(struct socket_tracer *sockets,
			  const struct socket_tracer_options *options)
{
	struct kernel_types *types = tracer_kernel_types(options->tracer);
	struct sockets_bpf *bpf = sockets->bpf = sockets_bpf__open_opts(&types->open_options);

	if (!bpf)
		return loader_error(errno, "open the socket programs");
	TRY(target_make_filter(options->target, &bpf->rodata->target_filter));
	configure(bpf, options);
	choose_hooks(bpf, types);

	int globals_fd = tracer_globals_map_fd(options->tracer,
					       &bpf->rodata->socket_settings.control_offset);

	if (bpf_map__reuse_fd(bpf->maps.traced_threads, tracer_threads_map_fd(options->tracer)) ||
	    bpf_map__reuse_fd(bpf->maps.recorder_bss, globals_fd))
		return loader_error(errno, "share the recorder's maps");
	return program_batch_start(&sockets->batch, types, bpf->skeleton,
				   "load the socket programs");
}

static struct error *attach(struct socket_tracer *sockets)
{
	const __typeof__(sockets->bpf->progs) *programs = &sockets->bpf->progs;
	/* Those that end things come first, so that nothing begins whose end would be missed. */
	const struct bpf_program *hooks[] = {
		programs->on_tcp_state,  programs->on_send,         programs->in_tcp_send,
		programs->in_unix_send,  programs->in_tcp_sendpage, programs->on_recv,
		programs->in_inet_recv,  programs->in_inet6_recv,   programs->in_unix_recv,
		programs->on_data_ready, programs->in_readable,
	};

	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		if (bpf_program__autoload(hooks[i]))
			TRY(links_add(&sockets->links, hooks[i],
				      bpf_program__attach_trace(hooks[i])));
	return NULL;
}

struct socket_tracer *socket_tracer_create(const struct socket_tracer_options *options)
{
	struct socket_tracer *sockets = xcalloc(1, sizeof(*sockets));

	sockets->batch.loads_all = options->loads_all;
	sockets->load_error = load(sockets, options);
	return sockets;
}

struct error *socket_tracer_attach(struct socket_tracer *sockets)
{
	TRY(take_ptr(&sockets->load_error));
	TRY(program_batch_finish(&sockets->batch));
	TRY(ring_init(&sockets->turns, sockets->bpf->maps.turn_ring, sizeof(struct turn_record)));
	TRY(request_buckets_init(&sockets->buckets, sockets->bpf->maps.bucket_slots,
				 sockets->bpf->maps.buckets));
	return attach(sockets);
}

struct error *socket_tracer_watch_splices(struct socket_tracer *sockets)
{
	const struct bpf_program *hook = sockets->bpf->progs.on_tcp_copied;

	if (sockets->watches_splices || !socket_tracer_control(sockets)->missed_reads)
		return NULL;
	sockets->watches_splices = true;
	TRY(program_batch_demand(&sockets->batch, hook));
	return links_add(&sockets->links, hook, bpf_program__attach_trace(hook));
}

void socket_tracer_destroy(struct socket_tracer *sockets)
{
	error_destroy(sockets->load_error);
	program_batch_deinit(&sockets->batch);
	links_deinit(&sockets->links);
	ring_deinit(&sockets->turns);
	request_buckets_deinit(&sockets->buckets);
	sockets_bpf__destroy(sockets->bpf);
	free(sockets);
}

volatile struct socket_control *socket_tracer_control(struct socket_tracer *sockets)
{
	return &sockets->bpf->bss->socket_control;
}

struct error *socket_tracer_scan(struct socket_tracer *sockets, enum scan scan)
{
	const struct bpf_program *program = scan < SCAN_CLOSED
						    ? sockets->bpf->progs.scan_descriptors
						    : sockets->bpf->progs.scan_connections;
	_cleanup_close_ int fd = -1;
	char nothing;

	TRY(program_batch_iterate(&sockets->batch, program, &fd));
	socket_tracer_control(sockets)->scan = scan;
	while (read(fd, &nothing, sizeof(nothing)) < 0)
		if (errno != EAGAIN && errno != EINTR)
			return loader_error(errno, "read a socket iterator");
	return NULL;
}

struct turn_reader {
	turn_handler *handler;
	void *context;
};

static void pass_turn(void *context, const struct record_header *record)
{
	const struct turn_reader *reader = context;

	reader->handler(reader->context, (const void *)record);
}

void socket_tracer_read_turns(struct socket_tracer *sockets, turn_handler *handler, void *context)
{
	ring_read(&sockets->turns, pass_turn, &(struct turn_reader){ handler, context });
}

void socket_tracer_spill(struct socket_tracer *sockets)
{
	ring_spill(&sockets->turns);
}

void socket_tracer_read_buckets(struct socket_tracer *sockets, uint64_t window_ns, bool last,
				bucket_handler *handler, void *context)
{
	request_buckets_read(&sockets->buckets, window_ns, last, handler, context);
}

bool socket_tracer_next_service(const struct socket_tracer *sockets, uint64_t *id)
{
	return !bpf_map_get_next_key(bpf_map__fd(sockets->bpf->maps.services), *id ? id : NULL, id);
}

bool socket_tracer_endpoint(const struct socket_tracer *sockets, uint64_t id, bool is_peer,
			    struct endpoint *out)
{
	const struct bpf_map *map =
		is_peer ? sockets->bpf->maps.peers : sockets->bpf->maps.services;

	return !bpf_map_lookup_elem(bpf_map__fd(map), &id, out);
}

bool socket_tracer_route(const struct socket_tracer *sockets, uint32_t id, struct route *out)
{
	return !bpf_map_lookup_elem(bpf_map__fd(sockets->bpf->maps.routes), &id, out);
}

void socket_tracer_forget_routes(struct socket_tracer *sockets, uint64_t since_ns,
				 const struct map *kept)
{
	volatile struct endpoint_budget *budgets = socket_tracer_control(sockets)->budgets;
	int fd = bpf_map__fd(sockets->bpf->maps.routes);
	_cleanup_vec_ VEC(uint32_t) ids = {};
	struct route route;
	uint32_t id;

	for (const void *previous = NULL; !bpf_map_get_next_key(fd, previous, &id); previous = &id)
		if (!map_value(kept, id))
			vec_push(&ids, id);
	vec_for_each(each, &ids)
		if (socket_tracer_route(sockets, *each, &route) && route.used_ns < since_ns &&
		    !bpf_map_delete_elem(fd, each))
			__atomic_fetch_sub(&budgets[budget_index(route.service)].routes, 1,
					   __ATOMIC_RELAXED);
}
