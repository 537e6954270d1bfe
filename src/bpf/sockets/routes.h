/* With --routes: groups HTTP/1 requests by method and path. No query string is kept, and no id. */
#pragma once

#include "bpf/sockets/payload.h"

#define ROUTE_INPUT_SIZE 192
#define ROUTE_STEPS 16
#define ID_MARK_SIZE 4

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_ROUTES);
	__type(key, __u32);
	__type(value, struct route);
} routes SEC(".maps");

struct route_parser {
	char input[256];
	union {
		char text[256 + ID_MARK_SIZE];
		struct route route;
	};
	__u32 input_size, read, written;
	__u32 segment; /* where in `text` the current one starts */
	__u32 digits, marks;
	bool in_path, done;
};

/* In each thread, as a thread may be preempted in a hook. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct route_parser);
} route_parsers SEC(".maps");

/* Words, and versions such as "v2" or "oauth2", stay. Numbers, tokens and addresses do not. */
static __always_inline void end_segment(struct route_parser *parser, bool cut)
{
	__u32 size = parser->written - parser->segment;

	if (!size || !(cut || parser->marks || size >= 32 || parser->digits == size ||
		       parser->digits > 2 || (parser->digits && size >= 12)))
		return;
	__builtin_memcpy(&parser->text[parser->segment & 0xff], "{id}", ID_MARK_SIZE);
	parser->written = parser->segment + ID_MARK_SIZE;
}

__noinline int parse_route_character(struct route_parser *parser)
{
	if (!parser || parser->done)
		return 0;

	bool cut = parser->read >= parser->input_size ||
		   parser->written >= ROUTE_SIZE - ID_MARK_SIZE - 2;
	__u8 next = parser->input[parser->read++ & 0xff];

	parser->done = cut || (parser->in_path &&
			       (next <= ' ' || next == '?' || next == '#' || next == ';'));
	if (parser->done || next == '/') {
		if (parser->in_path)
			end_segment(parser, cut);
		parser->in_path = true;
		parser->segment = parser->written + 1;
		parser->digits = parser->marks = 0;
	}
	if (parser->done)
		return 0;
	parser->in_path |= next == ' ';
	if (next == ' ')
		parser->segment = parser->written + 1;
	parser->digits += (__u8)(next - '0') < 10;
	parser->marks += next == '@' || next == '%' || next == '=' || next > '~';
	parser->text[parser->written++ & 0xff] = next;
	return 0;
}

__noinline int parse_route_characters(struct route_parser *parser)
{
	for (int i = 0; i < ROUTE_STEPS; i++)
		parse_route_character(parser);
	return 0;
}

/* Gives the turn the route that the current read begins, if it begins one. */
__noinline int take_route(struct connection *connection, __u32 bytes)
{
	struct route_parser *parser = bpf_task_storage_get(
		&route_parsers, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct payload payload = {};

	find_payload(&payload, bytes);
	if (!connection || !parser || payload.size < 8 ||
	    !is_http_method(user_word(payload.address)))
		return 0;

	__u64 size = payload.size < ROUTE_INPUT_SIZE ? payload.size : ROUTE_INPUT_SIZE;
	__u64 hash = connection->endpoint;

	bpf_probe_read_kernel(parser, sizeof(*parser), NULL);
	barrier_var(size);
	bpf_probe_read_user(parser->input, size & 0xff, (const void *)payload.address);
	parser->input_size = size;
	for (int i = 0; i <= ROUTE_INPUT_SIZE / ROUTE_STEPS && !parser->done; i++)
		parse_route_characters(parser);
	/* What was folded may still lie beyond the end. */
	bpf_probe_read_kernel(&parser->text[parser->written & (ROUTE_SIZE - 1)], ROUTE_SIZE, NULL);
	for (int i = 0; i < ROUTE_SIZE; i += sizeof(hash))
		hash = mix(hash ^ *(const __u64 *)&parser->text[i]);

	__u32 id = (__u32)hash | 2;
	struct route *known = bpf_map_lookup_elem(&routes, &id);

	connection->turn.route = id;
	if (known) {
		known->used_ns = connection->turn.read_ns;
		return 0;
	}

	volatile struct endpoint_budget *budget = budget_of(connection);

	parser->route.service = connection->endpoint;
	parser->route.used_ns = connection->turn.read_ns;
	if (budget->routes < MAX_SERVICE_ROUTES &&
	    !bpf_map_update_elem(&routes, &id, &parser->route, BPF_NOEXIST))
		__sync_fetch_and_add(&budget->routes, 1);
	else if (!bpf_map_lookup_elem(&routes, &id))
		connection->turn.route = ROUTE_OTHER;
	return 0;
}
