/* What the hooks mean for a TCP socket. Its sequence numbers say what happened between them. */
#pragma once

#include "bpf/sockets/endpoints.h"
#include "bpf/sockets/workers.h"

/* What the hooks load from a struct tcp_sock while the verifier still knows its type. */
struct tcp_view {
	__u64 address;
	__u32 rcv_nxt, copied_seq, snd_una, snd_nxt, write_seq, retransmits;
	bool got_fin;
};

static __always_inline bool view_tcp(struct tcp_view *view, struct sock *sock)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sock);

	if (!tcp)
		return false;
	*view = (struct tcp_view){
		.address = as_number(sock),
		.rcv_nxt = tcp->rcv_nxt,
		.copied_seq = tcp->copied_seq,
		.snd_una = tcp->snd_una,
		.snd_nxt = tcp->snd_nxt,
		.write_seq = tcp->write_seq,
		.retransmits = tcp->total_retrans,
		.got_fin = more(sock)->sk_shutdown & RCV_SHUTDOWN,
	};
	return true;
}

/* A FIN takes up a sequence number. */
static __always_inline bool has_unread(const struct tcp_view *view)
{
	return (int)(view->rcv_nxt - view->copied_seq) > view->got_fin;
}

static __always_inline __u64 key_of_seq(__u32 seq)
{
	return mix(seq + (1ULL << 32)) | 1;
}

__noinline int tcp_arrived(const struct tcp_view *view)
{
	if (!view || !has_unread(view))
		return 0;

	struct traced_thread *thread = current_target();
	struct connection *connection = connection_of(view->address, 0, false);

	/* Or the compiler ORs the two pointers, which the verifier refuses. */
	if (!thread) {
		barrier_var(connection);
		if (!connection)
			return 0;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	if (thread) {
		thread->work.delivered_seq = view->rcv_nxt;
		thread->work.delivered_ns = now_ns;
		thread->work.delivered_to = view->address;
		thread->work.delivered_runnable_ns = thread->ledger.open.state_ns[STATE_RUNNABLE];
	}
	if (connection && !(view->got_fin && connection->arrival_ns))
		take_arrival(connection, now_ns, view->write_seq);
	return 0;
}

/* Accounts for the bytes written since the last time. Returns whether they begin a reply. */
__noinline int take_tcp_write(struct connection *connection, const struct tcp_view *view,
			      struct transfer *write)
{
	if (!connection || !view || !write)
		return false;
	write->key = key_of_seq(connection->write_seq);
	write->bytes = view->write_seq - connection->write_seq;
	write->write_seq = connection->write_seq = view->write_seq;
	write->full = view->snd_nxt != view->write_seq;
	if (connection->outbound)
		return client_write(connection, write);
	return server_write(connection, write);
}

/* The peer can answer a write, or close, before the writer gets to the write's hook. */
__noinline int catch_up_writes(struct connection *connection, const struct tcp_view *view,
			       __u64 time_ns)
{
	if (!connection || !view || connection->closed_ns ||
	    (int)(view->write_seq - connection->write_seq) <= 0)
		return 0;

	struct transfer write = { .time_ns = time_ns, .thread = connection->turn.thread };

	return take_tcp_write(connection, view, &write);
}

/* Both ends are the target's if it delivered bytes to a socket that we keep. */
static __always_inline void pair_ends(struct connection *connection, __u64 peer_address)
{
	struct connection *peer = bpf_map_lookup_elem(&connections, &peer_address);

	if (peer && peer->outbound != connection->outbound)
		peer->internal = connection->internal = true;
}

__noinline int tcp_wrote(const struct tcp_view *view, __u32 bytes)
{
	struct traced_thread *thread = current_target();
	struct transfer write = {};

	if (!view)
		return 0;

	struct connection *connection =
		connection_of(view->address, thread ? thread->identity.process_key : 0, true);

	if (!connection)
		return 0;
	if (!connection->turns && connection->write_seq == view->write_seq)
		connection->write_seq -= bytes;
	if ((int)(view->write_seq - connection->write_seq) <= 0)
		return 0;
	describe_worker(&write);
	if (thread && thread->work.delivered_seq == view->write_seq) {
		write.time_ns = thread->work.delivered_ns;
		write.waited_ns[STATE_RUNNABLE - 1] = thread->work.delivered_runnable_ns;
		if (!connection->internal && connection->turns < INSPECTED_TURNS)
			pair_ends(connection, thread->work.delivered_to);
	} else {
		write.time_ns = bpf_ktime_get_ns();
	}
	if (take_tcp_write(connection, view, &write))
		put_down_request(thread, write.time_ns);
	connection->retransmits = view->retransmits;
	return 0;
}

/* TCP keeps the time of the last data in ticks, and a tick that has begun counts for nothing. */
static __always_inline __u64 last_packet_ns(const struct tcp_view *view, __u64 now_ns)
{
	const struct tcp_sock *tcp = (const void *)view->address;
	__u32 ticks = (__u32)bpf_jiffies64() - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime);

	return elapsed(ticks > 1 ? ticks * socket_settings.tick_ns : 0, now_ns) ?: 1;
}

/* Takes read->bytes, and fills in the rest. */
__noinline int begin_tcp_read(struct connection *connection, const struct tcp_view *view,
			      struct transfer *read)
{
	if (!connection || !view || !read)
		return 0;
	read->time_ns = bpf_ktime_get_ns();
	read->drained = !has_unread(view);
	read->key = key_of_seq(view->copied_seq - read->bytes);
	connection->read_seq = view->copied_seq;
	connection->retransmits = view->retransmits;
	/* Its service is new to us, or it is older than the hooks. */
	if (!connection->arrival_ns && !connection->turns)
		take_arrival(connection, last_packet_ns(view, read->time_ns), view->write_seq);
	return catch_up_writes(connection, view, connection->arrival_ns ?: read->time_ns);
}

static __always_inline void tcp_read(const struct tcp_view *view, __u32 bytes)
{
	const struct traced_thread *thread = current_target();
	struct connection *connection =
		connection_of(view->address, thread ? thread->identity.process_key : 0, false);

	if (!connection)
		return;

	struct transfer read = { .bytes = bytes };

	begin_tcp_read(connection, view, &read);
	take_copying_read(connection, &read);
}

static __always_inline void tcp_spliced(struct tcp_view *view)
{
	__u64 address = view->address;
	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	view->copied_seq -= view->got_fin && view->copied_seq == view->rcv_nxt;
	if (!connection || (int)(view->copied_seq - connection->read_seq) <= 0)
		return;

	struct transfer read = { .bytes = view->copied_seq - connection->read_seq };

	begin_tcp_read(connection, view, &read);
	take_spliced_read(connection, &read);
}

static __always_inline void begin_connecting(__u64 address, const struct traced_thread *thread)
{
	forget_connection(address);
	adopt_socket(address, thread->identity.process_key, true);

	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (!connection)
		return;
	/* Its port is not chosen yet. */
	connection->generation = 0;
	connection->connect_key = thread->work.request_key;
	connection->connect_ns = bpf_ktime_get_ns();
}

static __always_inline void end_connecting(struct connection *connection,
					   const struct tcp_view *view, __u64 now_ns)
{
	begin_tcp(connection, (const void *)view->address);
	connection->connect_ns = elapsed(connection->connect_ns, now_ns);
	connection->turn.last_ns = now_ns;
	local_clients[view->write_seq % LOCAL_CLIENTS] = view->write_seq;
}

static __always_inline void close_tcp(struct connection *connection, const struct tcp_view *view,
				      __u64 now_ns)
{
	const struct sock *sock = (const void *)view->address;
	__u64 address = view->address;
	struct ending ending = {
		.time_ns = now_ns,
		.reset = BPF_CORE_READ(more(sock), sk_err),
		.undelivered = (int)(connection->write_seq - view->snd_una) > 0,
	};

	end_connection(connection, &ending);
	bpf_map_delete_elem(&connections, &address);
}

__noinline int tcp_changed_state(const struct tcp_view *view, int old_state, int state)
{
	const struct traced_thread *thread = current_target();

	if (!view)
		return 0;

	__u64 address = view->address;

	if (state == TCP_SYN_SENT && thread) {
		begin_connecting(address, thread);
		return 0;
	}

	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (!connection)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();

	if (old_state == TCP_SYN_SENT && state == TCP_ESTABLISHED) {
		end_connecting(connection, view, now_ns);
		return 0;
	}
	if (old_state != TCP_SYN_SENT)
		catch_up_writes(connection, view, now_ns);
	connection->retransmits = view->retransmits;
	if (state == TCP_CLOSE_WAIT &&
	    (connection->phase == PHASE_ASKING || connection->arrival_ns || connection->turn.full ||
	     connection->turn.pauses >= STREAM_PAUSES))
		connection->left_ns = now_ns;
	else if (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK)
		connection->closed_ns = now_ns;
	else if (state == TCP_CLOSE)
		close_tcp(connection, view, now_ns);
	return 0;
}
