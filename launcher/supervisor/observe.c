#include "launcher/supervisor/observe.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "common/observer_protocol.h"
#include "common/proc.h"
#include "policy/worker_settings.h"

/* Long enough for an observer that systemd has only just started. */
#define REPLY_WAIT_MS 60000
/* At exit, a worker may take this long over its backlog, but may stand still for only so much of it. */
#define FINISH_WAIT_MS 15000
#define FINISH_IDLE_MS 1500
#define FINISH_STEP_MS 100
#define HELD_CONNECTS_MAX 1024

struct observation {
	int core;
	struct watch worker;
	pid_t worker_pid;
	/* Why the record is not whole, or empty. */
	struct error shortfall;
	struct observe_config config;
	struct gate *gate;
	/* The connects that the worker has yet to answer, oldest first, and when it last answered one. */
	struct unanswered {
		uint64_t ticket;
		struct worker_message message;
	} connects[HELD_CONNECTS_MAX];
	/* Running totals, so each is a place in that ring. A burst is more than the socket has room for. */
	size_t answered, sent, added;
	int64_t waiting_since_us;
};

static int explain_absence(const char *path, struct error *error)
{
	if (errno == EACCES)
		return FAIL(error, EACCES,
		            "--observe: you may not use %s; join its group (sudo usermod -aG agentjail "
		            "$USER) and log "
		            "in again",
		            path);
	if (errno == ENOENT || errno == ECONNREFUSED)
		return FAIL(error, ENOENT,
		            "--observe: no observer is listening on %s; start one with `sudo "
		            "agentjail-observer` or "
		            "`sudo systemctl enable --now agentjail-observer.socket`",
		            path);
	return FAIL_ERRNO(error, "--observe: cannot reach the observer at %s", path);
}

static bool has_state(pid_t pid, const char *letters)
{
	struct process_status status;

	return process_read_status(pid, &status) == 0 && strchr(letters, status.state);
}

int observe_connect(struct observation **observation, struct error *error)
{
	const char *chosen = getenv(OBSERVER_SOCKET_VARIABLE);
	const char *path = chosen && *chosen ? chosen : OBSERVER_SOCKET;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (strlen(path) >= sizeof(address.sun_path))
		return FAIL(error, ENAMETOOLONG,
		            "--observe: " OBSERVER_SOCKET_VARIABLE " is too long for a socket");
	memcpy(address.sun_path, path, strlen(path));
	AUTO_CLOSE int core = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (core < 0 || connect(core, (struct sockaddr *)&address, sizeof(address)) < 0)
		return explain_absence(path, error);
	/* Whoever listens there is about to be given the run folder and the agent's secrets. */
	if (getsockopt(core, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != 0)
		return FAIL(error, EPERM, "--observe: what listens on %s is not root's", path);
	if (has_state(peer.pid, "T"))
		return FAIL(error, EAGAIN,
		            "--observe: the observer is stopped; `sudo kill -CONT %d` resumes it", peer.pid);
	*observation = must_calloc(1, sizeof(**observation));
	(*observation)->core = take_fd(&core);
	(*observation)->worker.fd = -1;
	return 0;
}

/* A refusal can come before the request was even read, so `sent` counts only if there is no reply. */
static int await_reply(int socket, int sent, struct observer_reply *reply, int *fd, struct error *error)
{
	size_t fd_count = fd ? 1 : 0;
	int r = message_await(socket, REPLY_WAIT_MS, reply, sizeof(*reply), fd, fd_count);

	/* If the other end closed with our request unread, the first try gets only news of that. */
	if (r == -EPIPE)
		r = message_await(socket, 0, reply, sizeof(*reply), fd, fd_count);
	if (r < 0)
		return FAIL(error, -r, "--observe: the observer did not answer: %s",
		            strerror(sent < 0 ? -sent : -r));
	reply->text[sizeof(reply->text) - 1] = '\0';
	if (reply->result < 0)
		return FAIL(error, EPERM, "--observe: the observer refused the run: %.900s", reply->text);
	return 0;
}

static int register_jail(struct observation *observation, struct error *error)
{
	const struct observe_config *config = &observation->config;
	const struct observer_request request = {
		.protocol = OBSERVER_PROTOCOL,
		.kind = OBSERVER_REGISTER,
		.flags = (config->cgroup->name ? 0U : OBSERVER_MAKE_CGROUP) |
		         (config->plan->layers[LAYER_GATE] ? OBSERVER_HAS_GATE : 0U),
	};
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, config->supervisor->child.pid, 0);
	struct observer_reply reply;

	if (pidfd < 0)
		return FAIL_ERRNO(error, "--observe: cannot open a pidfd");
	int r = message_send(observation->core, &request, sizeof(request), &pidfd, 1);
	r = await_reply(observation->core, r, &reply, &observation->worker.fd, error);
	if (r == 0 && !config->cgroup->name)
		config->cgroup->name = must_strdup(reply.text);
	return r;
}

int observe_make_settings(const struct plan *plan)
{
	AUTO(buffer_free) struct buffer settings = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX);

	worker_settings_add_run(&settings, plan->places.home, &plan->environment, &plan->redactor,
	                        &plan->policy);
	if (settings.overflowed)
		return -E2BIG;
	AUTO_CLOSE int file = memfd_create("agentjail-settings", MFD_CLOEXEC);
	int r = file < 0 ? negative_errno() : write_all(file, settings.data, settings.length);
	return r < 0 ? r : take_fd(&file);
}

static int start_worker(struct observation *observation, int settings, struct error *error)
{
	const struct worker_message start = { .kind = WORKER_START, .pid = getpid() };
	const int fds[START_FDS] = {
		[START_FOLDER] = observation->config.folder->fd,
		[START_EVENTS] = observation->config.folder->record.fd,
		[START_SETTINGS] = settings,
	};
	int worker = observation->worker.fd;
	struct observer_reply reply;

	int r = await_reply(worker, message_send(worker, &start, sizeof(start), fds, START_FDS), &reply, NULL,
	                    error);
	observation->worker_pid = r == 0 ? (pid_t)strtol(reply.text, NULL, 10) : 0;
	return r;
}

static void record_gap(struct observation *observation, const char *reason)
{
	struct json_writer gap = event_begin(NULL, time_now_us(), "gap", "launcher");

	error_set(&observation->shortfall, "%s", reason);
	json_put_string(&gap, "what", "observer");
	json_put_string(&gap, "reason", reason);
	(void)record_write(&observation->config.folder->record, &gap);
}

static void release_oldest(struct observation *observation)
{
	uint64_t ticket = observation->connects[observation->answered++ % HELD_CONNECTS_MAX].ticket;

	observation->waiting_since_us = time_monotonic_us();
	if (observation->gate)
		gate_release(observation->gate, ticket);
}

static void send_connects(struct observation *observation)
{
	for (; observation->sent < observation->added; observation->sent++) {
		const struct unanswered *next = &observation->connects[observation->sent % HELD_CONNECTS_MAX];

		if (message_send(observation->worker.fd, &next->message, sizeof(next->message), NULL, 0) < 0)
			return;
	}
}

static void part_with_worker(struct observation *observation, const char *gap)
{
	if (gap)
		record_gap(observation, gap);
	loop_remove(observation->config.supervisor->loop, &observation->worker);
	close_fd(&observation->worker.fd);
	while (observation->answered < observation->added)
		release_oldest(observation);
}

/* Returns false if nothing came in time. */
static bool hear_worker(struct observation *observation, int timeout_ms)
{
	struct worker_message message;
	int r = message_await(observation->worker.fd, timeout_ms, &message, sizeof(message), NULL, 0);

	if (r == -ETIMEDOUT)
		return false;
	if (r == 0 && message.kind == WORKER_DONE) {
		error_set(&observation->shortfall, "%.*s", (int)sizeof(message.texts), message.texts);
		part_with_worker(observation, NULL);
	} else if (r == 0 && message.kind == WORKER_PROBED && observation->answered < observation->sent) {
		release_oldest(observation);
	} else if (r != 0 || message.kind != WORKER_REFUSAL) {
		part_with_worker(observation, "the observer's worker ended before the run did");
	}
	if (observation->worker.fd >= 0)
		send_connects(observation);
	return true;
}

static void on_worker(struct watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	(void)hear_worker(watch->context, 0);
}

static bool hold_connect(void *context, const struct held_connect *connect)
{
	struct observation *observation = context;
	struct worker_message message = {
		.kind = WORKER_CONNECT,
		.pid = connect->pid,
		.conn = connect->cookie,
		.port = connect->peer->port,
		.relayed = connect->relayed,
		.stays_in_jail = connect->stays_in_jail,
	};

	memcpy(message.address, connect->peer->address->bytes, sizeof(message.address));
	if (connect->candidates->count > 0)
		worker_message_set_names(&message, connect->candidates);
	else if (connect->peer->name)
		snprintf(message.texts, sizeof(message.texts), "%s", connect->peer->name);
	if (observation->worker.fd < 0 || observation->added - observation->answered == HELD_CONNECTS_MAX)
		return false;
	if (observation->answered == observation->added) {
		observation->waiting_since_us = time_monotonic_us();
		/* Starting over leaves most of the ring's megabyte untouched. */
		observation->added = observation->sent = observation->answered = 0;
	}
	observation->connects[observation->added++ % HELD_CONNECTS_MAX] =
	        (struct unanswered){ connect->ticket, message };
	send_connects(observation);
	/* A worker that has stalled costs the agent one wait, not one for each connect. */
	return time_monotonic_us() - observation->waiting_since_us < HOLD_WAIT_US;
}

int observe_begin(struct observation *observation, const struct observe_config *config, struct error *error)
{
	if (!observation)
		return 0;
	observation->config = *config;
	AUTO_CLOSE int settings = observe_make_settings(config->plan);
	if (settings < 0)
		return FAIL(error, -settings, "--observe: cannot write the run's settings: %s",
		            strerror(-settings));
	int r = register_jail(observation, error);
	if (r < 0 || (r = start_worker(observation, settings, error)) < 0)
		return r;
	observation->worker.handler = on_worker;
	observation->worker.context = observation;
	if (fcntl(observation->worker.fd, F_SETFL, O_NONBLOCK) < 0 ||
	    loop_add(config->supervisor->loop, &observation->worker, EPOLLIN) < 0)
		return FAIL_ERRNO(error, "--observe: cannot watch the worker");
	return 0;
}

void observe_hold_connects(struct observation *observation, struct gate *gate)
{
	if (!observation || !gate)
		return;
	observation->gate = gate;
	gate_set_hold(gate, hold_connect, observation);
}

void observe_finish(struct observation *observation)
{
	const struct observer_request request = { .protocol = OBSERVER_PROTOCOL, .kind = OBSERVER_FINISH };

	if (!observation)
		return;
	/* The gate may be gone by now, and nothing is left for it to release. */
	observation->gate = NULL;
	(void)message_send(observation->core, &request, sizeof(request), NULL, 0);
	for (int waited = 0, idle = 0; observation->worker.fd >= 0;) {
		if (hear_worker(observation, FINISH_STEP_MS))
			continue;
		waited += FINISH_STEP_MS;
		idle += has_state(observation->worker_pid, "RD") ? 0 : FINISH_STEP_MS;
		if (waited < FINISH_WAIT_MS && idle < FINISH_IDLE_MS)
			continue;
		/* What it wrote later would break the seal. Its socket is open, so the pid is still its own.
		 */
		if (observation->worker_pid > 0)
			(void)kill(observation->worker_pid, SIGKILL);
		part_with_worker(observation,
		                 "the observer had not finished the record when agentjail exited");
	}
	if (observation->shortfall.text[0])
		say("warning: %s, so part of this run is missing from the record",
		    observation->shortfall.text);
}

void observe_send_seal(const struct observation *observation)
{
	struct observer_seal seal = { .request = { .protocol = OBSERVER_PROTOCOL, .kind = OBSERVER_SEALED } };

	if (!observation)
		return;
	memcpy(seal.run, observation->config.folder->id, RUN_ID_SIZE);
	memcpy(seal.digest, observation->config.folder->digest.text, sizeof(struct digest));
	(void)message_send(observation->core, &seal, sizeof(seal), NULL, 0);
}
