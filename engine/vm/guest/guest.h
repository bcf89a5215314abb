/*
 * All that a guest's init holds. It serves the job and protects nothing: the host assumes that the
 * job has taken it over. So any failure ends the VM, with the reason on the console.
 */
#pragma once

#include "path/socket_address.h"
#include "vm/boot.h"
#include "vm/commands.h"
#include "vm/guest/sent.h"
#include "wall/listeners.h"

enum { GUEST_DNS_QUESTIONS = 256 };

/* A question on its way to the host, under its index here as its DNS id. */
struct guest_question {
	int fd;
	uint8_t id[2];
	struct socket_address asker;
	size_t asked_len;
	_Alignas(struct cmsghdr) char asked[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

struct guest {
	struct vm_link *link;
	struct vm_settings settings;
	int files_fd, upper_fd; /* the overlay on the disk of files, and what has changed in it */
	int packed_fd;          /* that disk itself */
	struct strings writable;
	struct sent sent;
	size_t queued_bytes; /* of changes, since we last waited for them to leave */
	uint64_t served_ms, alive_ms;
	bool finishing, in_round;

	struct listeners listeners;
	bool captures, ipv6;
	int netfilter_fd;
	struct buf counting;
	uint32_t last_stream;
	uint8_t last_question;
	struct guest_question questions[GUEST_DNS_QUESTIONS];

	struct channel init;
	pid_t init_pid;
	bool is_empty; /* init has said so, and the host has yet to hear it */
	struct vm_commands commands;
};

/* main.c. With the text of errno. */
_Noreturn void guest_die(const char *format, ...) PRINTF_LIKE(1, 2);
#define MUST(condition, ...) ((condition) ? (void)0 : guest_die(__VA_ARGS__))
/* Serves the job and the host in the midst of a round, which has just queued that many bytes. */
void guest_attend(struct guest *guest, size_t queued_bytes);

/* devices.c */
/* Mounts the kernel's folders, loads the modules, and gives the link's descriptor. */
int guest_find_link(const char *kind);
void guest_find_disk(size_t index, char out[16]);

/* root.c */
/* Mounts the disks and moves into the image. */
void guest_enter_root(struct guest *guest, const char *user, const char *home);
void guest_show(struct guest *guest, const char *path, bool writable);
void guest_link(const struct guest *guest, const char *path, const char *target);
void guest_write_file(const struct guest *guest, const char *path, struct cursor content, bool add);

/* network.c */
void guest_build_network(struct guest *guest, struct cursor script);
void guest_accept(struct guest *guest, size_t listener);
void guest_listen(struct guest *guest, uint16_t port);
void guest_connect(struct guest *guest, const struct vm_frame *frame);
void guest_answer_dns(struct guest *guest, struct cursor answer);
uint64_t guest_count_udp(struct guest *guest);

/* commands.c */
void guest_start_init(struct guest *guest);
void guest_spawn(struct guest *guest, const struct vm_frame *frame);
void guest_signal(struct guest *guest, struct cursor body);
void guest_resize(struct guest *guest, const struct vm_frame *frame);
void guest_hear_init(struct guest *guest);
void guest_tell_ended(struct guest *guest);
void guest_end_commands(struct guest *guest);

/* changes.c. The `last` one follows the job's end. Gives the time when the next is due. */
uint64_t guest_send_round(struct guest *guest, bool last);
