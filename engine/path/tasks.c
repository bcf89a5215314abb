#include "path/tasks.h"

#include "base/fd.h"
#include "path/dial.h"
#include "path/handover.h"
#include "path/protocol.h"
#include "path/resolver.h"

#include <stdlib.h>

struct task {
	LIST_ENTRY(task) bucket;
	TAILQ_ENTRY(task) queue;
	struct tasks *tasks;
	uint64_t conn;
	enum order_kind kind;
	bool wants_sockets;
	struct lookup *lookup;
	struct dial dial;
	int fd;           /* once it is connected */
	struct buf bytes; /* for the doors, as in struct handover */
};

void tasks_init(struct tasks *tasks, struct channel *signer, struct channel *supervisor)
{
	tasks->signer = signer;
	tasks->supervisor = supervisor;
	TAILQ_INIT(&tasks->wanting_sockets);
	TAILQ_INIT(&tasks->reported);
}

static void stop_work(struct task *task)
{
	LIST_REMOVE(task, bucket);
	if (task->wants_sockets)
		TAILQ_REMOVE(&task->tasks->wanting_sockets, task, queue);
	if (task->kind == ORDER_RESOLVE || task->kind == ORDER_QUERY)
		lookup_free(task->lookup);
	else
		dial_fini(&task->dial);
}

static void task_free(struct task *task)
{
	fd_drop(&task->fd);
	buf_fini(&task->bytes);
	free(task);
}

static void report_failure(struct tasks *tasks, uint64_t conn, enum order_kind kind,
			   const char *error)
{
	if (kind == ORDER_RESOLVE)
		order_resolved_put(tasks->signer,
				   &(struct order_resolved){ .conn = conn, .error = error });
	else
		order_dialled_put(tasks->signer,
				  &(struct order_dialled){ .conn = conn, .error = error });
}

static void step_lookup(void *context)
{
	struct task *task = context;
	struct order_resolved resolved = { .conn = task->conn, .error = "" };
	uint32_t seconds = 0;
	struct why why;
	const err_t err = task->lookup
				  ? lookup_result(task->lookup, &why, &resolved.addresses, &seconds)
				  : FAIL(&why, ERR_LIMIT, "too many lookups are under way");

	if (err == ERR_SHORT)
		return;
	if (err != ERR_NONE)
		resolved.error = why.text;
	resolved.keep_seconds =
		seconds < ORDER_MAX_KEEP_SECONDS ? (uint8_t)seconds : ORDER_MAX_KEEP_SECONDS;
	order_resolved_put(task->tasks->signer, &resolved);
	stop_work(task);
	task_free(task);
}

static void step_query(void *context)
{
	struct task *task = context;
	struct finding finding = { task->conn, FOUND_FAILURE, 0,
				   cursor_of_text("too many lookups are under way") };

	if (task->lookup && !lookup_records(task->lookup, &finding))
		return;
	finding_put(task->tasks->signer, &finding);
	stop_work(task);
	task_free(task);
}

static void step_dial(void *context)
{
	struct task *task = context;
	struct tasks *tasks = task->tasks;
	struct dialled dialled = { .fd = -1 };
	struct why why;
	err_t err = task->dial.route->ops->dial(&task->dial, &why, &task->bytes, &dialled);

	if (err == ERR_SHORT)
		return;
	if (err == ERR_NONE && task->bytes.failed)
		err = FAIL_MEMORY(&why);
	if (err == ERR_NONE) {
		order_dialled_put(tasks->signer,
				  &(struct order_dialled){ task->conn, "", dialled.reached });
		task->fd = dialled.fd;
	} else {
		report_failure(tasks, task->conn, task->kind, why.text);
		fd_drop(&dialled.fd);
		buf_fini(&task->bytes);
		buf_add_text(&task->bytes, why.text);
	}
	stop_work(task);
	TAILQ_INSERT_TAIL(&tasks->reported, task, queue);
}

static void cancel(struct tasks *tasks, uint64_t conn)
{
	struct task *task;

	LIST_FOREACH(task, &tasks->unreported[conn % TASK_BUCKETS], bucket) {
		if (task->conn == conn) {
			report_failure(tasks, conn, task->kind, "it was cancelled");
			stop_work(task);
			task_free(task);
			return;
		}
	}
}

static void ask_for_sockets(struct tasks *tasks)
{
	const struct task *task = TAILQ_FIRST(&tasks->wanting_sockets);

	if (!task || tasks->sockets_asked_for)
		return;

	const struct address *first = &task->dial.addresses.items[0];
	struct buf *out = channel_begin(tasks->supervisor, PATH_WANT_SOCKETS);

	buf_add_u16(out, task->dial.destination.port);
	buf_add(out, first->bytes, first->len);
	channel_end(tasks->supervisor);
	tasks->sockets_asked_for = task->conn;
}

static void begin(struct task *task, const struct order *order)
{
	struct tasks *tasks = task->tasks;
	const struct route *route = order->direct ? &tasks->direct : &tasks->chosen;

	if (order->kind == ORDER_RESOLVE) {
		task->lookup = lookup_start(route->resolver, &order->destination.host,
					    (struct wake){ step_lookup, task });
		step_lookup(task);
		return;
	}
	if (order->kind == ORDER_QUERY) {
		task->lookup = lookup_start_records(route->resolver, &order->destination.host,
						    order->destination.port,
						    (struct wake){ step_query, task });
		step_query(task);
		return;
	}
	dial_init(&task->dial, route, &order->destination, &order->addresses,
		  (struct wake){ step_dial, task });
	if (order->kind == ORDER_DIAL) {
		step_dial(task);
		return;
	}
	task->wants_sockets = true;
	TAILQ_INSERT_TAIL(&tasks->wanting_sockets, task, queue);
	ask_for_sockets(tasks);
}

void tasks_obey(struct tasks *tasks, const struct order *order)
{
	if (order->kind == ORDER_CANCEL) {
		cancel(tasks, order->conn);
		return;
	}

	struct task *task = calloc(1, sizeof *task);

	/* The doors could not be told either, so this ends the process, and with it the run. */
	tasks->signer->out.failed |= !task;
	if (!task)
		return;
	task->tasks = tasks;
	task->conn = order->conn;
	task->kind = order->kind;
	task->fd = -1;
	LIST_INSERT_HEAD(&tasks->unreported[order->conn % TASK_BUCKETS], task, bucket);
	begin(task, order);
}

void tasks_take_sockets(struct tasks *tasks, int sockets[2])
{
	struct task *task = TAILQ_FIRST(&tasks->wanting_sockets);

	/* Those for an attempt that was cancelled may be connected to its port already. */
	if (task && task->conn == tasks->sockets_asked_for) {
		TAILQ_REMOVE(&tasks->wanting_sockets, task, queue);
		task->wants_sockets = false;
		race_use_sockets(&task->dial.race, sockets);
		step_dial(task);
	} else {
		fd_drop(&sockets[0]);
		fd_drop(&sockets[1]);
	}
	tasks->sockets_asked_for = 0;
	ask_for_sockets(tasks);
}

static err_t hand_over(const struct task *task, int doors_fd)
{
	const struct handover handover = { task->conn, task->fd >= 0, buf_view(&task->bytes),
					   task->fd };
	const err_t err = handover_send(doors_fd, &handover);
	struct why why;

	if (err != ERR_SYS)
		return err;
	/* The kernel limits the descriptors that one user has in flight. */
	why_format_errno(&why, "cannot hand the connection to the doors");
	return handover_send(doors_fd,
			     &(struct handover){ task->conn, false, cursor_of_text(why.text), -1 });
}

err_t tasks_hand_over(struct tasks *tasks, int doors_fd)
{
	for (struct task *task = TAILQ_FIRST(&tasks->reported), *next; task; task = next) {
		/* Doors that cannot be told anything have gone, or will give up by themselves. */
		if (hand_over(task, doors_fd) == ERR_SHORT)
			return ERR_SHORT;
		next = TAILQ_NEXT(task, queue);
		TAILQ_REMOVE(&tasks->reported, task, queue);
		task_free(task);
	}
	return ERR_NONE;
}

void tasks_fini(struct tasks *tasks)
{
	for (size_t i = 0; i < TASK_BUCKETS; i++) {
		for (struct task *task = LIST_FIRST(&tasks->unreported[i]), *next; task;
		     task = next) {
			next = LIST_NEXT(task, bucket);
			stop_work(task);
			task_free(task);
		}
	}
	for (struct task *task = TAILQ_FIRST(&tasks->reported), *next; task; task = next) {
		next = TAILQ_NEXT(task, queue);
		task_free(task);
	}
	TAILQ_INIT(&tasks->reported);
}
