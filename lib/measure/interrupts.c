#include "measure/interrupts.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/memory.h"

#include <signal.h>
#include <sys/time.h>

// A signal to the process group reaches the program too. This is how long that may take to show.
enum { GRACE_NANOSECONDS = 50 * 1000 * 1000, TICK_MICROSECONDS = 20 * 1000 };

static const int handled[] = { SIGINT,	SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
			       SIGTSTP, SIGTTIN, SIGTTOU, SIGALRM, SIGCHLD };
static struct sigaction former_actions[COUNT_OF(handled)];
static sigset_t former_mask;
static volatile sig_atomic_t to_forward[NSIG], any_to_forward, ending, stop_signal;
static uint64_t noticed_at[NSIG], delivered_at[NSIG], deadline;

// A repeating timer ends the wait for the next stop, also when a signal came just before it began.
static void tick_after(uint64_t microseconds)
{
	struct itimerval timer = { { 0, microseconds ? TICK_MICROSECONDS : 0 },
				   { (time_t)(microseconds / 1000000), (suseconds_t)(microseconds % 1000000) } };
	setitimer(ITIMER_REAL, &timer, NULL);
}

static void note_ending(int signal)
{
	ending = signal;
	descriptors_lose_patience();
}

static void do_nothing(int signal)
{
	(void)signal;
}

// Unlike an ignored signal, a caught one has its default action again in the program.
static void catch_unless_ignored(int signal, void (*handler)(int))
{
	struct sigaction former;
	if (sigaction(signal, NULL, &former) == 0 && former.sa_handler != SIG_IGN)
		sigaction(signal, &(struct sigaction){ .sa_handler = handler }, NULL);
}

void interrupts_survive(int signal)
{
	catch_unless_ignored(signal, do_nothing);
}

void interrupts_defer(bool attaches)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		catch_unless_ignored(endings[i], note_ending);
	if (attaches)
		sigaction(SIGINT, &(struct sigaction){ .sa_handler = note_ending }, NULL);
	interrupts_survive(SIGPIPE);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (signal == SIGALRM)
		return;
	if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
		stop_signal = signal;
	else if (signal != SIGUSR1 && signal != SIGUSR2)
		note_ending(signal);
	// The terminal signals the whole foreground group; only a hangup may go to the session's leader alone.
	if (info->si_code != SI_KERNEL || signal == SIGHUP)
		to_forward[signal] = any_to_forward = true;
	tick_after(TICK_MICROSECONDS);
}

void interrupts_begin(void)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO },
			 standard = { .sa_handler = SIG_DFL };
	sigset_t alarm;
	stop_signal = false;
	for (size_t i = 0; i < COUNT_OF(handled); i++) {
		int signal = handled[i];
		sigaction(signal, NULL, &former_actions[i]);
		to_forward[signal] = false;
		noticed_at[signal] = 0;
		if (former_actions[i].sa_handler != SIG_IGN || signal == SIGALRM || signal == SIGCHLD)
			sigaction(signal, signal == SIGCHLD ? &standard : &action, NULL);
	}
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm, &former_mask);
	deadline = 0;
	// One that came while the program was being started has not reached it.
	if (ending) {
		to_forward[ending] = any_to_forward = true;
		tick_after(TICK_MICROSECONDS);
	}
}

void interrupts_end_after(double seconds)
{
	struct itimerval timer;
	deadline = clock_now() + (uint64_t)(seconds * 1e9);
	// A timer that runs already goes on waking us.
	if (getitimer(ITIMER_REAL, &timer) != 0 || !timerisset(&timer.it_interval))
		tick_after((uint64_t)(seconds * 1e6) + 1);
}

void interrupts_end(void)
{
	// Any other handler of ours may start the timer, whose signal would then be fatal.
	for (size_t i = 0; i < COUNT_OF(handled); i++) {
		if (handled[i] == SIGALRM)
			tick_after(0);
		sigaction(handled[i], &former_actions[i], NULL);
	}
	sigprocmask(SIG_SETMASK, &former_mask, NULL);
}

void interrupts_keep_waking(void)
{
	tick_after(TICK_MICROSECONDS);
}

void interrupts_wake_every(uint64_t nanoseconds)
{
	uint64_t microseconds = nanoseconds / 1000 + 1;
	struct timeval wait = { (time_t)(microseconds / 1000000), (suseconds_t)(microseconds % 1000000) };
	setitimer(ITIMER_REAL, &(struct itimerval){ wait, wait }, NULL);
}

bool interrupts_want_end(void)
{
	return ending || (deadline && clock_now() >= deadline);
}

int interrupts_ending_signal(void)
{
	return ending;
}

void interrupts_note_delivered(int signal)
{
	if (signal > 0 && signal < NSIG)
		delivered_at[signal] = clock_now();
}

void interrupts_forward(pid_t program)
{
	if (!any_to_forward)
		return;
	uint64_t now = clock_now();
	any_to_forward = false;
	for (size_t i = 0; i < COUNT_OF(handled); i++) {
		int signal = handled[i];
		if (!to_forward[signal])
			continue;
		noticed_at[signal] = noticed_at[signal] ? noticed_at[signal] : now;
		if (now < noticed_at[signal] + GRACE_NANOSECONDS) {
			any_to_forward = true;
			continue;
		}
		if (delivered_at[signal] + GRACE_NANOSECONDS < noticed_at[signal])
			kill(program, signal);
		to_forward[signal] = false;
		noticed_at[signal] = 0;
	}
}

void interrupts_follow_stop(void)
{
	struct sigaction ours, standard = { .sa_handler = SIG_DFL };
	int signal = stop_signal;
	if (!signal)
		return;
	stop_signal = to_forward[signal] = false;
	noticed_at[signal] = 0;
	sigaction(signal, &standard, &ours);
	raise(signal);
	sigaction(signal, &ours, NULL);
}
