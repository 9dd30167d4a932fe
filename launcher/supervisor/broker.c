#include "launcher/supervisor/broker.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "common/resolve.h"
#include "launcher/helpers/helpers.h"
#include "launcher/supervisor/observe.h"

#define PROGRAM "agentjail-broker"
#define GIVEN_COUNT (BROKER_FD_END - BROKER_FD_CHANNEL)
/* A credential helper may be asking the user for a passphrase. */
#define START_WAIT_MS 300000
/* Longer than a renewal of a login takes, with the wait for its lock. */
#define FINISH_WAIT_MS 90000

static int file_of(const struct buffer *bytes)
{
	AUTO_CLOSE int file = memfd_create("agentjail-bindings", MFD_CLOEXEC);

	return file < 0 || write_all(file, bytes->data, bytes->length) < 0 ? -1 : take_fd(&file);
}

static int open_login_folder(const char *path)
{
	if (path && make_directories(path, 0700) < 0)
		return -1;
	return open_resolved(path ?: "/", O_PATH | O_DIRECTORY);
}

static _Noreturn void become_broker(const char *program, int given[GIVEN_COUNT])
{
	/* First out of the way, since a descriptor may have the number that another is to get. */
	for (int i = 0; i < GIVEN_COUNT; i++)
		given[i] = fcntl(given[i], F_DUPFD, BROKER_FD_END);
	for (int i = 0; i < GIVEN_COUNT; i++)
		dup2(given[i], BROKER_FD_CHANNEL + i);
	syscall(SYS_close_range, BROKER_FD_END, ~0U, 0);
	execl(program, PROGRAM, NULL);
	_exit(EXIT_CANNOT_RUN);
}

static int spawn(struct broker *broker, const struct plan *plan, const struct run_folder *folder,
                 struct error *error)
{
	AUTO_FREE char *program = places_find_program(PROGRAM, "broker");
	int ends[2];

	if (!program)
		return FAIL(error, ENOENT,
		            "these rules need " PROGRAM ", which is not installed beside agentjail");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	broker->channel.fd = ends[0];

	AUTO_CLOSE int channel = ends[1], settings = observe_make_settings(plan);
	AUTO_CLOSE int bindings = file_of(&plan->broker.bindings);
	AUTO_CLOSE int trust = open_resolved(plan->broker.trust_folder, O_PATH | O_DIRECTORY);
	AUTO_CLOSE int login = open_login_folder(plan->broker.login_folder);
	int given[GIVEN_COUNT] = { channel, folder->fd, folder->record.fd, settings, bindings, trust, login };
	if (settings < 0 || bindings < 0 || trust < 0 || login < 0 || (broker->pid = helper_fork()) < 0)
		return FAIL_ERRNO(error, "cannot start " PROGRAM);
	if (broker->pid == 0)
		become_broker(program, given);
	return 0;
}

static void note_death(struct broker *broker)
{
	struct json_writer gap = event_begin(NULL, time_now_us(), "gap", "launcher");

	loop_remove(broker->supervisor->loop, &broker->channel);
	json_put_string(&gap, "what", "broker");
	json_put_string(&gap, "reason",
	                "the broker died: its last events may be missing, and its hosts are refused");
	(void)record_write(broker->record, &gap);
	say("warning: the broker has died, so its hosts are refused for the rest of this run");
}

static void on_notice(struct watch *watch, uint32_t epoll_events)
{
	struct broker *broker = watch->context;
	struct broker_notice notice;

	(void)epoll_events;
	if (message_receive(watch->fd, &notice, sizeof(notice), NULL, 0) < 0)
		note_death(broker);
	else if (notice.kind == BROKER_TOKENS_SPENT)
		broker->supervisor->outcome.is_out_of_tokens = broker->supervisor->must_end = true;
}

int broker_start(struct broker *broker, const struct plan *plan, struct run_folder *folder,
                 struct supervisor *supervisor, struct error *error)
{
	struct broker_notice notice;

	*broker = (struct broker){ 0, { -1, on_notice, broker }, supervisor, &folder->record };
	if (!plan->broker.trust_folder)
		return 0;

	/* This process has the real values too, and would dump them in the workspace. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });

	int r = spawn(broker, plan, folder, error);
	if (r < 0)
		return r;
	if ((r = message_await(broker->channel.fd, START_WAIT_MS, &notice, sizeof(notice), NULL, 0)) < 0)
		return FAIL(error, -r, PROGRAM " did not start: %s", strerror(-r));
	if (notice.kind != BROKER_READY)
		return FAIL(error, EIO, "the broker: %.1000s", notice.text);
	if (fcntl(broker->channel.fd, F_SETFL, O_NONBLOCK) < 0 ||
	    loop_add(supervisor->loop, &broker->channel, EPOLLIN) < 0)
		return FAIL_ERRNO(error, "cannot watch " PROGRAM);
	return 0;
}

void broker_finish(struct broker *broker)
{
	if (broker->pid <= 0)
		return;
	shutdown(broker->channel.fd, SHUT_WR);
	/* Asked for no event, poll() returns when the other end has closed too. */
	if (poll(&(struct pollfd){ .fd = broker->channel.fd }, 1, FINISH_WAIT_MS) == 0)
		kill(broker->pid, SIGKILL);
	(void)helper_wait(broker->pid);
	loop_remove(broker->supervisor->loop, &broker->channel);
	close_fd(&broker->channel.fd);
	broker->pid = 0;
}
