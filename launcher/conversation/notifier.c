#include "launcher/conversation/notifier.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/record.h"
#include "common/text.h"
#include "launcher/helpers/helpers.h"
#include "plan/notify.h"
#include "policy/environment.h"

/* BURST at once, then one each INTERVAL_US. */
#define BURST 10
#define INTERVAL_US 3000000
#define COMMAND_TIME_US 10000000
/* For all that is left when the run has ended. */
#define LAST_TIME_US 2000000
#define WAIT_STEP_MS 10
#define SENTENCE_LENGTH_MAX 400
#define MESSAGE_SIZE_MAX ((size_t)64 << 10)
#define CHANNEL (STDERR_FILENO + 1)

/* Bits of the process's exit status. */
enum {
	SOME_FAILED = 1,
	SOME_TOO_SLOW = 2,
};

static _Noreturn void become_command(const char *command, const char *line, const struct strings *environment)
{
	int input = memfd_create("event", 0);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (setpgid(0, 0) == 0 && write_all(input, line, strlen(line)) == 0 &&
	    lseek(input, 0, SEEK_SET) == 0 && dup2(input, STDIN_FILENO) == STDIN_FILENO &&
	    syscall(SYS_close_range, CHANNEL, ~0U, 0) == 0)
		execle("/bin/sh", "sh", "-c", command, NULL, environment->items);
	_exit(EXIT_CANNOT_RUN);
}

/* *end_us becomes the last moment for any command, once the supervisor has hung up. */
static int run_once(const char *command, const char *line, const struct strings *environment, int64_t *end_us)
{
	int64_t now = time_monotonic_us(), deadline_us = now + COMMAND_TIME_US;
	int status = 0;

	if (now >= *end_us)
		return SOME_TOO_SLOW;
	pid_t child = fork();
	if (child == 0)
		become_command(command, line, environment);
	if (child < 0)
		return SOME_FAILED;
	setpgid(child, child);
	while (waitpid(child, &status, WNOHANG) == 0) {
		if (poll(&(struct pollfd){ CHANNEL, POLLRDHUP, 0 }, *end_us == INT64_MAX, WAIT_STEP_MS) > 0)
			*end_us = time_monotonic_us() + LAST_TIME_US;
		if (time_monotonic_us() >= MIN(deadline_us, *end_us)) {
			kill(-child, SIGKILL);
			waitpid(child, NULL, 0);
			return SOME_TOO_SLOW;
		}
	}
	return status == 0 ? 0 : SOME_FAILED;
}

/* It leaves the agent's terminal and the workspace, so a command can neither write to one nor read from the
 * other. */
static _Noreturn void notifier_main(const struct plan *plan, int channel)
{
	static char message[MESSAGE_SIZE_MAX + 1];
	struct strings environment = { 0 };
	const struct rule *rule;
	int64_t end_us = INT64_MAX;
	int faults = 0;

	setsid();
	prctl(PR_SET_NAME, "agentjail-notify");
	if (chdir("/") < 0 || dup2(channel, CHANNEL) < 0 || syscall(SYS_close_range, CHANNEL + 1, ~0U, 0) < 0)
		_exit(SOME_FAILED);
	for (int fd = STDIN_FILENO; fd < CHANNEL; fd++)
		if (close(fd) < 0 || open("/dev/null", O_RDWR) != fd)
			_exit(SOME_FAILED);
	notify_environment(plan, &environment);
	environment_set(&environment, "AGENTJAIL_NOTIFY_RUN",
	                environment_get(plan->environment.items, "AGENTJAIL_RUN"));

	for (ssize_t length;
	     (length = TEMP_FAILURE_RETRY(recv(CHANNEL, message, MESSAGE_SIZE_MAX, 0))) > 0;) {
		message[length] = '\0';
		environment_set(&environment, "AGENTJAIL_MESSAGE", message);
		FOR_EACH_RULE(rule, &plan->policy, KEY_NOTIFY)
			faults |= run_once(rule->value, message + strlen(message) + 1, &environment, &end_us);
	}
	_exit(faults);
}

int notifier_start(struct notifier *notifier, const struct plan *plan, struct error *error)
{
	int ends[2];

	if (!policy_find(&plan->policy, KEY_NOTIFY) || plan->options->learning)
		return 0;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	notifier->pid = helper_fork();
	if (notifier->pid == 0)
		notifier_main(plan, theirs);
	if (notifier->pid < 0)
		return FAIL_ERRNO(error, "cannot start a process for notify");
	notifier->socket = take_fd(&ours);
	return 0;
}

static bool take_allowance(int64_t *rested_at_us)
{
	int64_t now = time_monotonic_us(), next = MAX(*rested_at_us, now) + INTERVAL_US;

	if (next - now > (int64_t)BURST * INTERVAL_US)
		return false;
	*rested_at_us = next;
	return true;
}

/* The agent chooses the names in it, and tmux runs what it finds in #(...), as a notification shows markup.
 */
static void append_harmless(struct buffer *out, const char *sentence)
{
	for (size_t i = 0; sentence[i] && i < SENTENCE_LENGTH_MAX; i++)
		buffer_append_char(out,
		                   isalnum((unsigned char)sentence[i]) || strchr(" .,:/_-~+=", sentence[i])
		                           ? sentence[i]
		                           : '?');
}

void notifier_send(struct notifier *notifier, bool is_alert, const char *sentence, const char *line,
                   size_t length)
{
	AUTO(buffer_free) struct buffer message = BUFFER_UP_TO(MESSAGE_SIZE_MAX);

	if (notifier->pid <= 0)
		return;
	buffer_append_text(&message, "agentjail: ");
	append_harmless(&message, sentence);
	buffer_append_char(&message, '\0');
	/* An alert must not be lost because the agent made its event long. */
	if (message.length + length < MESSAGE_SIZE_MAX)
		buffer_append(&message, line, length);
	else
		buffer_append_text(
		        &message,
		        "{\"type\":\"gap\",\"reason\":\"the event is too long; see agentjail report\"}");
	buffer_append_char(&message, '\n');
	if (!take_allowance(&notifier->rested_at_us[is_alert]) ||
	    send(notifier->socket, message.data, message.length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		notifier->dropped++;
}

void notifier_finish(struct notifier *notifier)
{
	if (notifier->pid <= 0)
		return;
	close_fd(&notifier->socket);
	int status = helper_wait(notifier->pid),
	    faults = WIFEXITED(status) ? WEXITSTATUS(status) : SOME_FAILED;

	notifier->pid = 0;
	if (faults & SOME_FAILED)
		say("warning: the notify command failed");
	if (faults & SOME_TOO_SLOW)
		say("warning: the notify command was too slow, and was ended");
	if (notifier->dropped > 0)
		say("notify was not run for %llu more, which came too fast; see agentjail report",
		    (unsigned long long)notifier->dropped);
}
