/* The signer's orders that the path process is carrying out. */
#pragma once

#include "path/route.h"
#include "record/orders.h"

#include <sys/queue.h>

enum { TASK_BUCKETS = 256 };

TAILQ_HEAD(task_queue, task);

struct tasks {
	struct route direct, chosen;
	struct channel *signer, *supervisor; /* reports and requests are queued here */
	LIST_HEAD(, task) unreported[TASK_BUCKETS];
	struct task_queue wanting_sockets, reported;
	uint64_t sockets_asked_for; /* the attempt, or 0. One at a time, so a flood fills no channel
				     */
};

/* `tasks` is zeroed. The caller sets the routes. */
void tasks_init(struct tasks *tasks, struct channel *signer, struct channel *supervisor);
void tasks_obey(struct tasks *tasks, const struct order *order);
/* Takes two sockets (or -1) of the job's network, for the oldest dial that wants them. */
void tasks_take_sockets(struct tasks *tasks, int sockets[2]);
/* Gives the doors the dials that have ended. Call it only once their reports are sent. */
MUST_USE err_t tasks_hand_over(struct tasks *tasks, int doors_fd);
/* Drops them all, and reports nothing. */
void tasks_fini(struct tasks *tasks);
