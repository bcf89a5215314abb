/* The job is in a session of its own, so what the terminal or a caller sends us is passed on. */
#include "job/supervisor.h"

#include <sys/signalfd.h>
#include <unistd.h>

static const int forwarded[] = {
	SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT,
};

void signals_note_inherited(struct job *job)
{
	struct sigaction action;

	for (int number = 1; number < SIGRTMIN; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			job->ignored_signals |= 1ULL << (number - 1);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)signal(SIGPIPE, SIG_IGN);
}

err_t signals_catch(struct job *job, struct why *why)
{
	sigset_t caught;

	(void)sigemptyset(&caught);
	for (size_t i = 0; i < COUNT_OF(forwarded); i++)
		(void)sigaddset(&caught, forwarded[i]);
	if (sigprocmask(SIG_BLOCK, &caught, NULL) < 0 ||
	    (job->context.signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return FAIL_SYS(why, "cannot catch signals");
	return ERR_NONE;
}

static void signals_send(struct job *job, int number, bool whole_group)
{
	/* It could wake what a hold has stopped. */
	if (number != SIGCONT || job->context.hold == HOLD_OFF)
		job_signal(job, JOB_MAIN_ID, number, whole_group);
}

/* A job that stops its first process must not put its time limit to sleep with us. */
static bool wake_at_time_limit(const struct job *job, timer_t *timer)
{
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct timeval due;

	if (!job->watches[WATCH_TIMEOUT] ||
	    !event_pending(job->watches[WATCH_TIMEOUT], EV_TIMEOUT, &due) ||
	    timer_create(CLOCK_REALTIME, &wake, timer) < 0)
		return false;

	const struct itimerspec when = { .it_value.tv_sec = due.tv_sec + 1,
					 .it_interval.tv_sec = 1 };

	(void)timer_settime(*timer, TIMER_ABSTIME, &when, NULL);
	return true;
}

/* By SIGTSTP, which the kernel drops where no shell could bring us back. */
static void suspend(struct job *job)
{
	timer_t timer;
	const bool has_timer = wake_at_time_limit(job, &timer);
	sigset_t stop;

	(void)sigemptyset(&stop);
	(void)sigaddset(&stop, SIGTSTP);
	(void)streams_flush(&job->streams);
	terminal_drain(&job->terminal);
	terminal_release(&job->terminal);
	(void)raise(SIGTSTP);
	(void)sigprocmask(SIG_UNBLOCK, &stop, NULL);
	(void)sigprocmask(SIG_BLOCK, &stop, NULL);
	if (has_timer)
		(void)timer_delete(timer);
	terminal_take(&job->terminal);
	signals_send(job, SIGCONT, true);
}

void signals_follow_stop(struct job *job)
{
	if (job->terminal.master >= 0 && !job->context.stopping && job->context.hold == HOLD_OFF)
		suspend(job);
}

static bool asks_to_end(const struct job *job, int number)
{
	return (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
	       !(job->ignored_signals >> (number - 1) & 1);
}

void signals_forward(struct job *job)
{
	const bool private_terminal = job->terminal.master >= 0;
	struct signalfd_siginfo info;

	while (read(job->context.signal_fd, &info, sizeof info) == sizeof info) {
		const int number = (int)info.ssi_signo;
		/* What a terminal sends goes to a whole process group. */
		const bool whole_group = info.ssi_code == SI_KERNEL || number == SIGINT ||
					 number == SIGQUIT || number == SIGTSTP ||
					 number == SIGCONT;

		if (asks_to_end(job, number))
			job->ending_signal = number;
		/* Here there is no process that could take it. */
		if ((!job->request->argv || job->context.hold != HOLD_OFF) &&
		    (number == SIGTERM || number == SIGINT || number == SIGHUP))
			job_wind_down(job);
		if (number == SIGCONT)
			terminal_take(&job->terminal);
		if (number == SIGWINCH && private_terminal)
			terminal_resize(&job->terminal);
		else
			signals_send(job, number, whole_group);
		if (number == SIGTSTP && !private_terminal)
			suspend(job);
	}
}

int job_take_ending_signal(struct job *job)
{
	struct signalfd_siginfo info;

	while (read(job->context.signal_fd, &info, sizeof info) == sizeof info) {
		const int number = (int)info.ssi_signo;

		if (asks_to_end(job, number))
			return number;
	}
	return 0;
}
