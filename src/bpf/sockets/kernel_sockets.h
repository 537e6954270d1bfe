/* More fields of the kernel's socket structs than kernel_files.h has; see kernel.h. */
#pragma once

#include "bpf/kernel_files.h"

#define SOCK_STREAM 1
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define RCV_SHUTDOWN 1
#define SEND_SHUTDOWN 2
#define EPIPE 32
#define FIN_SIZE 1 /* in sequence numbers */

#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_FIN_WAIT1 4
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define TCP_LAST_ACK 9

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net {
	struct ns_common ns;
};

struct sk_buff {
	unsigned int len;
};

struct socket___file {
	struct file *file;
};

struct sock___more {
	struct {
		__u32 skc_portpair;
		struct {
			struct net *net;
		} skc_net;
	} __sk_common;
	struct {
		struct sk_buff *prev;
	} sk_receive_queue;
	struct socket___file *sk_socket;
	int sk_err;
	__u8 sk_shutdown;
};

struct inet_connection_sock {
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	__u32 rcv_nxt, copied_seq;
	__u32 snd_una, snd_nxt, write_seq;
	__u32 snd_wnd, mss_cache;
	__u32 total_retrans;
	__u32 lsndtime;
	__u64 bytes_received, bytes_sent;
};

struct mm_struct___text {
	unsigned long end_code;
};

#pragma clang attribute pop

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd __attribute__((aligned(8)));
	struct file *file;
};

static __always_inline const struct sock___more *more(const struct sock *sock)
{
	return (const void *)sock;
}

static __always_inline const struct sock *unix_peer(const struct sock *sock)
{
	return BPF_CORE_READ((const struct unix_sock *)sock, peer);
}

static __always_inline const struct unix_address *unix_name(const struct sock *sock)
{
	return BPF_CORE_READ((const struct unix_sock *)sock, addr);
}
