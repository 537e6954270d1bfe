/* What the hooks mean for a TCP socket. Its sequence numbers say what happened between them. */
#pragma once

#include "bpf/sockets/endpoints.h"
#include "bpf/sockets/workers.h"

/* What the hooks load from a struct tcp_sock while the verifier still knows its type. */
struct tcp_view {
	__u64 address;
	__u32 ports;
	__u32 rcv_nxt, copied_seq, write_seq, retransmits;
	bool got_fin, sent_fin, has_unsent;
	__u8 padding; /* as in struct span */
};

static __always_inline bool view_tcp(struct tcp_view *view, struct sock *sock)
{
	const struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sock);

	if (!tcp)
		return false;
	*view = (struct tcp_view){
		.address = as_number(sock),
		.ports = more(sock)->__sk_common.skc_portpair,
		.rcv_nxt = tcp->rcv_nxt,
		.copied_seq = tcp->copied_seq,
		.has_unsent = tcp->snd_nxt != tcp->write_seq,
		.write_seq = tcp->write_seq,
		.retransmits = tcp->total_retrans,
		.got_fin = more(sock)->sk_shutdown & RCV_SHUTDOWN,
		.sent_fin = more(sock)->sk_shutdown & SEND_SHUTDOWN,
	};
	return true;
}

/* Less than a segment that fits the peer's window is held by our own end: by Nagle, or a cork. */
static __always_inline bool is_held_by_us(const struct tcp_view *view)
{
	const struct tcp_sock *tcp = (const void *)view->address;

	return view->write_seq - BPF_CORE_READ(tcp, snd_nxt) < BPF_CORE_READ(tcp, mss_cache) &&
	       view->write_seq - BPF_CORE_READ(tcp, snd_una) <= BPF_CORE_READ(tcp, snd_wnd);
}

static __always_inline bool may_be_ours(const struct sock *sock)
{
	return used_ports[sock->__sk_common.skc_num];
}

/* As connection_of(), and quicker for one that we keep. */
static __always_inline struct connection *
tcp_connection(const struct tcp_view *view, const struct traced_thread *thread, bool may_call)
{
	__u64 address = view->address;
	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (__builtin_expect(
		    connection && connection->generation == view->ports && !connection->is_unix, 1))
		return connection;
	if (view->sent_fin)
		return NULL;
	return connection_of(address, thread ? thread->identity.process_key : 0, may_call);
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

static __always_inline int tcp_arrived(const struct tcp_view *view, struct traced_thread *thread,
				       bool is_used_port)
{
	if (!has_unread(view))
		return 0;

	struct connection *connection = is_used_port ? tcp_connection(view, NULL, false) : NULL;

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
static __always_inline bool take_tcp_write(struct connection *connection,
					   const struct tcp_view *view, struct transfer *write)
{
	write->key = key_of_seq(connection->write_seq);
	write->bytes = view->write_seq - connection->write_seq;
	write->write_seq = connection->write_seq = view->write_seq;
	write->full = view->has_unsent;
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

/* The bytes that have left the socket since the last read that we saw. */
static __always_inline int unseen_bytes(const struct connection *connection,
					const struct tcp_view *view)
{
	bool took_fin = view->got_fin && view->copied_seq == view->rcv_nxt;

	return view->copied_seq - took_fin - connection->read_seq;
}

/*
 * Describes a read that no hook saw, as if it had followed its arrival at once. User space then
 * adds the hook for splice(), which would slow every other read on the host.
 */
static __always_inline bool missed_read(struct connection *connection, const struct tcp_view *view,
					struct transfer *read)
{
	if (!connection->arrival_ns || unseen_bytes(connection, view) <= 0)
		return false;
	read->time_ns = connection->last_arrival_ns;
	read->bytes = unseen_bytes(connection, view);
	read->drained = !has_unread(view);
	read->key = key_of_seq(connection->read_seq);
	connection->read_seq = view->copied_seq;
	socket_control.missed_reads++;
	return true;
}

static __always_inline int tcp_wrote(const struct tcp_view *view, __u32 bytes,
				     struct traced_thread *thread)
{
	struct transfer write = {};
	struct connection *connection = tcp_connection(view, thread, true);

	if (!connection)
		return 0;
	if (!connection->turns && connection->write_seq == view->write_seq)
		connection->write_seq -= bytes;
	if ((int)(view->write_seq - connection->write_seq) <= 0)
		return 0;
	/* What arrived after this write may be with another thread, whose hook is yet to run. */
	if (connection->arrival_write_seq != view->write_seq &&
	    missed_read(connection, view, &write)) {
		take_spliced_read(connection, &write);
		connection->turn.has_ledger = false;
	}

	bool was_delivered = thread && thread->work.delivered_seq == view->write_seq;

	write.time_ns = was_delivered ? thread->work.delivered_ns : bpf_ktime_get_ns();
	describe_worker(connection, &write, thread);
	if (was_delivered) {
		write.waited_ns[STATE_RUNNABLE - 1] = thread->work.delivered_runnable_ns;
		if (!connection->internal && connection->turns < INSPECTED_TURNS)
			pair_ends(connection, thread->work.delivered_to);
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
static __always_inline int begin_tcp_read(struct connection *connection,
					  const struct tcp_view *view, struct transfer *read)
{
	read->time_ns = bpf_ktime_get_ns();
	read->drained = !has_unread(view);
	read->key = key_of_seq(view->copied_seq - read->bytes);
	connection->read_seq = view->copied_seq;
	connection->retransmits = view->retransmits;
	/* Its service is new to us, or it is older than the hooks. */
	if (!connection->arrival_ns && !connection->turns)
		take_arrival(connection, last_packet_ns(view, read->time_ns), view->write_seq);
	if (view->write_seq == connection->write_seq)
		return 0;
	return catch_up_writes(connection, view, connection->arrival_ns ?: read->time_ns);
}

static __always_inline void tcp_read(const struct tcp_view *view, __u32 bytes,
				     struct traced_thread *thread)
{
	struct connection *connection = tcp_connection(view, thread, false);

	/* What a server drains after it has shut its own side can get no reply. */
	if (!connection || (view->sent_fin && !connection->outbound))
		return;

	struct transfer read = { .bytes = bytes };

	begin_tcp_read(connection, view, &read);
	take_copying_read(connection, &read, thread);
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

/* Until it is made, the connection is a call of its own, which is counted if that fails. */
__noinline int begin_connect_call(struct connection *connection, struct traced_thread *thread)
{
	struct transfer connect = { .time_ns = bpf_ktime_get_ns() };

	if (!connection)
		return 0;
	describe_worker(connection, &connect, thread);
	connect.key = connection->id | 1;
	begin_turn(connection, &connect, connect.time_ns);
	connection->turn.parent_key = connection->connect_key;
	connection->turn.connecting = true;
	connection->turns = 0;
	return 0;
}

static __always_inline void begin_connecting(__u64 address, struct traced_thread *thread)
{
	forget_connection(address);
	adopt_socket(address, thread->identity.process_key, true);

	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (!connection)
		return;
	/* Its port is not chosen yet. */
	connection->generation = 0;
	connection->connect_key = thread->work.request_key;
	begin_connect_call(connection, thread);
}

static __always_inline void end_connecting(struct connection *connection,
					   const struct tcp_view *view, __u64 now_ns)
{
	begin_tcp(connection, (const void *)view->address);
	/* With Fast Open, the first call has begun already. */
	if (connection->turn.connecting) {
		connection->connect_ns = elapsed(connection->turn.start_ns, now_ns);
		connection->turn.last_ns = now_ns;
		connection->phase = PHASE_IDLE;
	}
	local_clients[view->write_seq % LOCAL_CLIENTS] = view->write_seq;
}

static __always_inline void close_tcp(struct connection *connection, const struct tcp_view *view,
				      __u64 now_ns)
{
	const struct sock *sock = (const void *)view->address;
	const struct tcp_sock *tcp = (const void *)sock;
	__u64 address = view->address;
	struct ending ending = {
		.time_ns = now_ns,
		.reset = BPF_CORE_READ(more(sock), sk_err),
		.undelivered = (int)(connection->write_seq - BPF_CORE_READ(tcp, snd_una)) > 0,
	};

	end_connection(connection, &ending);
	bpf_map_delete_elem(&connections, &address);
}

/* A call's answer may be spliced, and the socket then closed. */
__noinline int catch_up_answer(struct connection *connection, const struct tcp_view *view)
{
	struct transfer read = {};

	if (connection && view && connection->outbound && missed_read(connection, view, &read))
		client_read(connection, &read);
	return 0;
}

__noinline int tcp_changed_state(const struct tcp_view *view, int old_state, int state)
{
	struct traced_thread *thread = current_target();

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
	if (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK)
		catch_up_answer(connection, view);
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
