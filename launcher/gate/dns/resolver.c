#include "launcher/gate/dns/resolver.h"

#include <netdb.h>
#include <resolv.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "launcher/gate/core/thread.h"
#include "launcher/gate/net/endpoint.h"

/* A thread waits as long as the resolver is silent on its name, and holds a socket meanwhile. */
#define THREADS_MAX 512
#define DESCRIPTORS_A_THREAD 8
#define LOOKUPS_MAX 4096

STAILQ_HEAD(resolutions, resolution);

struct resolver {
	struct gate *gate;
	struct watch wake;
	size_t unanswered;

	pthread_mutex_t lock;
	size_t threads;
	struct resolutions waiting;
	struct resolutions finished;
};

static void resolve_addresses(struct resolution *resolution)
{
	struct addrinfo *results = NULL, hints = {
		.ai_family = resolution->type == DNS_TYPE_A ? AF_INET : AF_INET6,
		.ai_socktype = SOCK_STREAM,
	};
	int r = getaddrinfo(resolution->name, NULL, &hints, &results);

	/* glibc does not always tell a missing name from a missing record, and musl takes "no such name"
	 * for AAAA to cancel a good answer for A. */
	if (r == EAI_NONAME)
		resolution->code = resolution->type == DNS_TYPE_A ? DNS_NO_SUCH_NAME : DNS_NO_ERROR;
	else if (r != 0 && r != EAI_NODATA && r != EAI_ADDRFAMILY)
		resolution->code = DNS_SERVER_FAILURE;
	if (r != 0)
		return;
	for (struct addrinfo *result = results; result && resolution->count < RESOLVED_MAX;
	     result = result->ai_next) {
		struct socket_address address = { .length = result->ai_addrlen };
		struct endpoint endpoint;

		memcpy(&address.storage, result->ai_addr, result->ai_addrlen);
		if (endpoint_parse(&address, &endpoint) == 0)
			resolution->addresses[resolution->count++] = endpoint.address;
	}
	freeaddrinfo(results);
}

static void resolve_records(struct resolution *resolution)
{
	AUTO_FREE uint8_t *answer = must_calloc(DNS_REPLY_MAX, 1);
	int length = res_query(resolution->name, C_IN, resolution->type, answer, DNS_REPLY_MAX);

	if (length > 0 && length < DNS_REPLY_MAX) {
		resolution->answer = take_pointer(&answer);
		resolution->answer_length = (size_t)length;
	} else if (length > 0 || h_errno != NO_DATA) {
		resolution->code =
		        length < 0 && h_errno == HOST_NOT_FOUND ? DNS_NO_SUCH_NAME : DNS_SERVER_FAILURE;
	}
}

/* With NULL, the thread no longer counts and must end. */
static struct resolution *take_work(struct resolver *resolver)
{
	pthread_mutex_lock(&resolver->lock);
	struct resolution *resolution = STAILQ_FIRST(&resolver->waiting);
	if (resolution)
		STAILQ_REMOVE_HEAD(&resolver->waiting, link);
	else
		resolver->threads--;
	pthread_mutex_unlock(&resolver->lock);
	return resolution;
}

static void *work(void *argument)
{
	struct resolver *resolver = argument;

	for (struct resolution *resolution; (resolution = take_work(resolver));) {
		if (resolution->type == DNS_TYPE_A || resolution->type == DNS_TYPE_AAAA)
			resolve_addresses(resolution);
		else
			resolve_records(resolution);
		pthread_mutex_lock(&resolver->lock);
		STAILQ_INSERT_TAIL(&resolver->finished, resolution, link);
		pthread_mutex_unlock(&resolver->lock);
		(void)eventfd_write(resolver->wake.fd, 1);
	}
	return NULL;
}

static void on_finished(struct watch *watch, uint32_t epoll_events)
{
	struct resolver *resolver = watch->context;
	struct resolutions finished = STAILQ_HEAD_INITIALIZER(finished);
	eventfd_t count = 0;

	(void)epoll_events;
	(void)eventfd_read(watch->fd, &count);
	pthread_mutex_lock(&resolver->lock);
	STAILQ_CONCAT(&finished, &resolver->finished);
	pthread_mutex_unlock(&resolver->lock);
	for (struct resolution *next, *resolution = STAILQ_FIRST(&finished); resolution; resolution = next) {
		next = STAILQ_NEXT(resolution, link);
		resolver->unanswered--;
		resolution->done(resolver->gate, resolution);
	}
}

static int resolver_open(struct gate *gate)
{
	AUTO_FREE struct resolver *resolver = must_calloc(1, sizeof(*resolver));
	AUTO_CLOSE int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	resolver->wake = (struct watch){ fd, on_finished, resolver };
	int r = fd < 0 ? negative_errno() : loop_add(gate->config.loop, &resolver->wake, EPOLLIN);
	if (r < 0)
		return r;
	take_fd(&fd);
	resolver->gate = gate;
	pthread_mutex_init(&resolver->lock, NULL);
	STAILQ_INIT(&resolver->waiting);
	STAILQ_INIT(&resolver->finished);
	gate->resolver = take_pointer(&resolver);
	return 0;
}

int resolver_submit(struct gate *gate, struct resolution *resolution)
{
	int r = gate->resolver ? 0 : resolver_open(gate);
	struct resolver *resolver = gate->resolver;
	pthread_t thread;

	if (!resolver)
		return r;
	if (resolver->unanswered == LOOKUPS_MAX)
		return -EAGAIN;

	pthread_mutex_lock(&resolver->lock);
	if (resolver->threads < MIN(THREADS_MAX, gate->descriptor_limit.rlim_max / DESCRIPTORS_A_THREAD) &&
	    thread_start(&thread, work, resolver) == 0) {
		pthread_detach(thread);
		resolver->threads++;
	}
	bool has_thread = resolver->threads > 0;
	if (has_thread)
		STAILQ_INSERT_TAIL(&resolver->waiting, resolution, link);
	pthread_mutex_unlock(&resolver->lock);
	resolver->unanswered += has_thread;
	return has_thread ? 0 : -EAGAIN;
}

void resolver_close(struct gate *gate)
{
	struct resolver *resolver = take_pointer(&gate->resolver);

	if (!resolver)
		return;
	loop_remove(gate->config.loop, &resolver->wake);
	pthread_mutex_lock(&resolver->lock);
	STAILQ_INIT(&resolver->waiting);
	pthread_mutex_unlock(&resolver->lock);
}
