#include "observer/core/client.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/message.h"
#include "common/observer_protocol.h"
#include "observer/core/monitor.h"
#include "observer/core/process.h"
#include "observer/core/seal_log.h"
#include "observer/core/users.h"

#define REQUEST_WAIT_MS 10000
#define THREAD_STACK_SIZE (256 << 10)

struct client {
	int socket;
	/* As the kernel noted it at connect(). */
	struct ucred peer;
	uint32_t ring_size;
};

static void reply(int socket, int result, const char *text, int worker)
{
	struct observer_reply message = { .result = result };

	snprintf(message.text, sizeof(message.text), "%s", text);
	(void)message_send(socket, &message, sizeof(message), &worker, worker >= 0 ? 1 : 0);
}

static int read_request(const struct client *client, struct observer_request *request,
                        struct process *process, struct error *error)
{
	AUTO_CLOSE int pidfd = -1;
	int r = message_await(client->socket, REQUEST_WAIT_MS, request, sizeof(*request), &pidfd, 1);

	if (r < 0 && r != -EBADMSG)
		return FAIL(error, -r, "no request came: %s", strerror(-r));
	if (r < 0 || request->protocol != OBSERVER_PROTOCOL || request->kind != OBSERVER_REGISTER ||
	    request->flags & ~(uint32_t)(OBSERVER_MAKE_CGROUP | OBSERVER_HAS_GATE))
		return FAIL(error, EPROTO, "the request is not one that agentjail-observer %s knows",
		            AGENTJAIL_VERSION);
	r = pidfd < 0 ? -EBADF : process_open_pidfd(process, pidfd);
	return r < 0 ? FAIL(error, -r, "the request has no pidfd of a live process: %s", strerror(-r)) : 0;
}

/* A caller can have only its own jail observed. */
static int check_process(const struct client *client, const struct process *process, struct error *error)
{
	int r = process_check_owner(process, client->peer.uid, client->peer.gid, error);

	if (r < 0)
		return r;
	if (process->parent != client->peer.pid)
		return FAIL(error, EPERM, "the process is not a child of the caller");
	if (!process_shares_our_pids(process))
		return FAIL(error, EPERM, "the process is in another pid namespace than the observer");
	return 0;
}

static int claim_cgroup(struct cgroup *cgroup, const struct process *process, uint32_t flags,
                        struct error *error)
{
	int r = flags & OBSERVER_MAKE_CGROUP ? cgroup_make_for(cgroup, process, error)
	                                     : cgroup_open(cgroup, process->cgroup, error);

	if (r == 0 && !cgroup_holds_only(cgroup, process->pid))
		return FAIL(error, EPERM, "the process is not alone in its cgroup, %s", cgroup->path);
	return r;
}

static int admit_run(const struct client *client, struct cgroup *cgroup, struct run_terms *terms,
                     struct error *error)
{
	AUTO(process_close) struct process process = NO_PROCESS;
	struct observer_request request;
	int r = read_request(client, &request, &process, error);

	if (r == 0)
		r = check_process(client, &process, error);
	if (r == 0)
		r = claim_cgroup(cgroup, &process, request.flags, error);
	if (r < 0)
		return r;
	*terms = (struct run_terms){
		.cgroup = cgroup,
		.uid = client->peer.uid,
		.gid = client->peer.gid,
		.flags = request.flags & OBSERVER_HAS_GATE ? RUN_HAS_GATE : 0,
		.ring_size = client->ring_size,
		.cache = users_cache(client->peer.uid),
		.root = openat(process.folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC),
	};
	return terms->cache < 0
	               ? FAIL(error, -terms->cache, "cannot make a cache: %s", strerror(-terms->cache))
	               : 0;
}

/* Returns whether the run was recorded. */
static bool serve_client(const struct client *client)
{
	AUTO(cgroup_close) struct cgroup cgroup = NO_CGROUP;
	struct run_terms terms = { .root = -1 };
	struct error error;
	int r = admit_run(client, &cgroup, &terms, &error);
	AUTO_CLOSE int root = terms.root;

	if (r < 0) {
		reply(client->socket, r, error.text, -1);
		return false;
	}
	struct run run;
	int worker = run_open(&run, &terms, &error);
	close_fd(&root);
	if (worker < 0) {
		reply(client->socket, worker, error.text, -1);
	} else {
		reply(client->socket, 0, cgroup.path, worker);
		close(worker);
		monitor_run(&run, client->socket);
	}
	run_close(&run);
	return worker >= 0;
}

/* If the worker died early, the client's FINISH is still to come. A client that ends closes the socket. */
static void await_seal(const struct client *client)
{
	struct observer_seal seal;
	int r = message_await(client->socket, -1, &seal, sizeof(seal), NULL, 0);

	if (r == -EBADMSG)
		r = message_await(client->socket, -1, &seal, sizeof(seal), NULL, 0);
	if (r == 0 && seal.request.kind == OBSERVER_SEALED)
		seal_log(&seal, client->peer.uid);
}

static void *client_thread(void *argument)
{
	AUTO_FREE struct client *client = argument;

	if (serve_client(client))
		await_seal(client);
	close(client->socket);
	users_dismiss(client->peer.uid);
	return NULL;
}

static int start_thread(const struct client *client, struct error *error)
{
	struct client *copy = must_calloc(1, sizeof(*copy));
	pthread_attr_t attributes;
	pthread_t thread;

	*copy = *client;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	int code = pthread_create(&thread, &attributes, client_thread, copy);
	pthread_attr_destroy(&attributes);
	if (code == 0)
		return 0;
	free(copy);
	users_dismiss(client->peer.uid);
	return FAIL(error, code, "cannot start a thread: %s", strerror(code));
}

void client_accept(int socket, const struct client_limits *limits)
{
	struct client client = { .socket = socket, .ring_size = limits->ring_size };
	socklen_t size = sizeof(client.peer);
	struct error error;
	int r = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &client.peer, &size) < 0
	                ? FAIL_ERRNO(&error, "cannot tell who is calling")
	                : users_admit(client.peer.uid, limits->runs_per_user, &error);

	if (r == 0)
		r = start_thread(&client, &error);
	if (r < 0) {
		reply(socket, r, error.text, -1);
		close(socket);
	}
}
