/* The hooks that find requests and calls on sockets. docs/architecture.md explains them. */
#include "bpf/sockets/tcp.h"
#include "bpf/sockets/unix.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

static __always_inline bool is_unix_stream(const struct sock *sock)
{
	return sock->__sk_common.skc_family == AF_UNIX && sock->sk_type == SOCK_STREAM;
}

static __always_inline int arrived(struct sock *sock)
{
	struct tcp_view view;

	if (sock->__sk_common.skc_state == TCP_LISTEN)
		return 0;
	if (is_unix_stream(sock)) {
		unix_arrived(as_number(sock));
		return 0;
	}

	struct traced_thread *thread = current_target();
	bool is_used_port = may_be_ours(sock);

	if ((is_used_port || thread) && view_tcp(&view, sock))
		tcp_arrived(&view, thread, is_used_port);
	return 0;
}

static __always_inline bool took_bytes(int result, int flags)
{
	return result > 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE));
}

static __always_inline int after_tcp_read(struct sock *sock, int result, int flags)
{
	struct tcp_view view;

	if (!took_bytes(result, flags))
		return 0;

	struct traced_thread *thread = current_target();

	if ((thread || may_be_ours(sock)) && view_tcp(&view, sock))
		tcp_read(&view, result, thread);
	return 0;
}

static __always_inline int after_unix_read(struct sock *sock, int result, int flags)
{
	if (took_bytes(result, flags))
		unix_read(as_number(sock), result);
	else if (!result)
		unix_peer_left(as_number(sock));
	return 0;
}

static __always_inline int after_tcp_write(struct sock *sock, int result)
{
	struct tcp_view view;
	struct traced_thread *thread = current_target();

	if (result <= 0 || !(thread || may_be_ours(sock)) || !view_tcp(&view, sock))
		return 0;
	if (view.has_unsent && is_held_by_us(&view))
		view.has_unsent = false;
	tcp_wrote(&view, result, thread);
	return 0;
}

static __always_inline int after_unix_write(struct sock *sock, int result)
{
	if (result == -EPIPE)
		unix_peer_left(as_number(sock));
	return 0;
}

/* Linux 6.3 brought these three tracepoints. */

BATCHED("tp_btf/sk_data_ready")
int BPF_PROG(on_data_ready, struct sock *sock)
{
	return arrived(sock);
}

BATCHED("tp_btf/sock_recv_length")
int BPF_PROG(on_recv, struct sock *sock, int result, int flags)
{
	if (!sock)
		return 0;
	return is_unix_stream(sock) ? after_unix_read(sock, result, flags)
				    : after_tcp_read(sock, result, flags);
}

BATCHED("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sock, int result)
{
	if (!sock)
		return 0;
	return is_unix_stream(sock) ? after_unix_write(sock, result)
				    : after_tcp_write(sock, result);
}

/* Without them, the functions that they are in or around. */

BATCHED("fentry/sock_def_readable")
int BPF_PROG(in_readable, struct sock *sock)
{
	return arrived(sock);
}

/* tcp_recvmsg() changed its parameters in 5.19; these two, its callers, did not. */
BATCHED("fexit/inet_recvmsg")
int BPF_PROG(in_inet_recv, struct socket *socket, void *message, __u64 size, int flags, int result)
{
	return after_tcp_read(socket->sk, result, flags);
}

BATCHED("fexit/inet6_recvmsg")
int BPF_PROG(in_inet6_recv, struct socket *socket, void *message, __u64 size, int flags, int result)
{
	return after_tcp_read(socket->sk, result, flags);
}

BATCHED("fexit/tcp_sendmsg")
int BPF_PROG(in_tcp_send, struct sock *sock, void *message, __u64 size, int result)
{
	return after_tcp_write(sock, result);
}

BATCHED("fexit/tcp_sendpage")
int BPF_PROG(in_tcp_sendpage, struct sock *sock, void *page, int offset, __u64 size, int flags,
	     int result)
{
	return after_tcp_write(sock, result);
}

BATCHED("fexit/unix_stream_recvmsg")
int BPF_PROG(in_unix_recv, struct socket *socket, void *message, __u64 size, int flags, int result)
{
	return after_unix_read(socket->sk, result, flags);
}

BATCHED("fexit/unix_stream_sendmsg")
int BPF_PROG(in_unix_send, struct socket *socket, void *message, __u64 size, int result)
{
	return after_unix_write(socket->sk, result);
}

/* Every kernel has the rest. Only this one sees splice(): see missed_read(). */
ON_DEMAND("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_copied, struct sock *sock)
{
	struct tcp_view view;

	if (bpf_get_current_task_btf()->bpf_storage && buffer_place() == BUFFER_SPLICED &&
	    view_tcp(&view, sock))
		tcp_spliced(&view);
	return 0;
}

BATCHED("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sock, int old_state, int state)
{
	struct tcp_view view;

	if (!view_tcp(&view, sock))
		return 0;
	if (state == TCP_LISTEN) {
		struct traced_thread *thread = current_target();
		__u64 id = 0;

		if (thread)
			thread->work.used_sockets = true;
		/* One that was never bound has no port yet, and is found at its first read. */
		if (thread && sock->__sk_common.skc_num)
			find_service(&id, view.address, thread->identity.process_key);
		return 0;
	}
	tcp_changed_state(&view, old_state, state);
	return 0;
}

static __always_inline void assume_turn(struct connection *connection)
{
	connection->turn.start_ns = connection->turn.read_ns = 1;
	connection->turn.last_ns = bpf_ktime_get_ns();
	connection->turn.key = connection->id | 1;
	connection->turn.is_assumed = true;
	connection->phase = PHASE_ASKING;
}

/* If we spoke last, or in the same tick as the peer, a call from before the recording may be open.
 */
static __always_inline void take_open_call(const struct sock *sock, __u64 process)
{
	const struct tcp_sock *tcp = (const void *)sock;
	__u64 address = (__u64)sock;

	if (!BPF_CORE_READ(tcp, bytes_sent) || bpf_map_lookup_elem(&connections, &address) ||
	    (int)(BPF_CORE_READ(tcp, lsndtime) - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime)) <
		    0)
		return;
	adopt_socket(address, process, true);

	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (connection && connection->outbound && connection->phase == PHASE_IDLE)
		assume_turn(connection);
}

/* A connection on which the client spoke last has a request from before the recording. */
static __always_inline void take_open_request(const struct sock *sock, __u64 process)
{
	const struct tcp_sock *tcp = (const void *)sock;
	bool is_unix = BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX;
	bool is_unread = unix_has_unread(sock);
	__u64 address = (__u64)sock, id = 0;

	find_service(&id, address, process);
	if (!is_unread && (is_unix || !BPF_CORE_READ(tcp, bytes_received) ||
			   (BPF_CORE_READ(tcp, bytes_sent) &&
			    (int)(BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime) -
				  BPF_CORE_READ(tcp, lsndtime)) <= 0)))
		return;
	if (bpf_map_lookup_elem(&connections, &address))
		return;
	adopt_socket(address, process, false);

	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (!connection)
		return;
	if (is_unread)
		take_arrival(connection, 1, connection->write_seq);
	else
		assume_turn(connection);
}

BATCHED("iter/task_file")
int scan_descriptors(struct bpf_iter__task_file *ctx)
{
	struct task_struct *task = ctx->task;
	struct file *typed_file = ctx->file;

	if (!task || !typed_file)
		return 0;

	const struct traced_thread *thread = target_thread(task);

	if (!thread || (typed_file->f_inode->i_mode & S_IFMT) != S_IFSOCK)
		return 0;

	const struct socket *socket = BPF_CORE_READ(typed_file, private_data);
	const struct sock *sock = BPF_CORE_READ(socket, sk);
	__u32 family = BPF_CORE_READ(sock, __sk_common.skc_family);
	__u32 state = BPF_CORE_READ(sock, __sk_common.skc_state);
	__u64 id = 0;

	if (BPF_CORE_READ(sock, sk_type) != SOCK_STREAM ||
	    (family != AF_UNIX && family != AF_INET && family != AF_INET6))
		return 0;
	if (socket_control.scan == SCAN_LISTENERS && state == TCP_LISTEN)
		find_service(&id, (__u64)sock, thread->identity.process_key);
	if (socket_control.scan != SCAN_ESTABLISHED || state != TCP_ESTABLISHED)
		return 0;
	if (looks_accepted(sock, family == AF_UNIX))
		take_open_request(sock, thread->identity.process_key);
	else if (family != AF_UNIX)
		take_open_call(sock, thread->identity.process_key);
	return 0;
}

static long scan_connection(void *map, const __u64 *key, struct connection *connection,
			    void *unused)
{
	__u64 address = *key;
	const struct sock *sock = (const void *)address;
	const struct tcp_sock *tcp = (const void *)address;
	const volatile struct recorder_control *control = recorder_control();

	if (!control)
		return 0;
	if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_CLOSE ||
	    !is_same_socket(connection, address)) {
		forget_connection(address);
		return 0;
	}
	/* A client that has left with a goodbye waits for nobody to read it. */
	if (connection->left_ns && connection->turns &&
	    BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, copied_seq) == GOODBYE_SIZE + FIN_SIZE)
		connection->arrival_ns = 0;
	if (socket_control.scan == SCAN_CUT)
		cut_connection(connection, control->cut_ns,
			       connection->is_unix ? unix_has_unread(unix_peer(sock))
						   : BPF_CORE_READ(tcp, snd_nxt) !=
							     BPF_CORE_READ(tcp, write_seq));
	return 0;
}

/* Some kernels refuse iterators over maps. User space reads this one's first byte, and no more. */
ON_DEMAND("iter/task")
int scan_connections(struct bpf_iter__task *ctx)
{
	const char done = 0;

	bpf_for_each_map_elem(&connections, scan_connection, NULL, 0);
	bpf_seq_write(ctx->meta->seq, &done, sizeof(done));
	return 0;
}
