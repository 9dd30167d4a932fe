/* Removing a probe waits for a grace period, while the gate may be holding a connect for the next
 * attach. So each set has a thread that only removes. The lock guards the two lists, and that thread
 * never holds it while it waits for the kernel. */
#include "observer/core/uprobe.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "observer/core/objects.h"
#include "observer/core/process.h"
#include "observer/core/uprobe_backends.h"

/* Definitions are kept for the next process, up to this many files that none is using. */
#define IDLE_FILES_MAX 8
#define DEFINED_FILES_MAX 128
#define REMOVALS_AT_ONCE 64
#define CLOSER_STACK_SIZE (128 << 10)

DECLARE_OBJECT(tls);

/* Set before the first run. */
static int programs[TLS_PROGRAMS];
static bool has_multi_links;

struct defined_file {
	struct defined_file *next;
	struct stat status;
	struct probe_definitions *definitions;
	size_t users;
};

struct attachment {
	struct attachment *next;
	pid_t pid;
	int pidfd;
	struct stat status;
	struct probe_handles handles;
	struct defined_file *file;
};

struct uprobe_set {
	pthread_mutex_t lock;
	/* Both newest first. */
	struct attachment *attachments;
	struct defined_file *files;
	size_t attachment_count, file_count;
	/* Has every attachment's pidfd, and `stop`. */
	int epoll;
	int stop;
	pthread_t remover;
	bool has_remover;
};

static bool has_send_tracepoint(void)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	bool found =
	        kernel && btf__find_by_name_kind(kernel, "btf_trace_sock_send_length", BTF_KIND_TYPEDEF) > 0;

	btf__free(kernel);
	return found;
}

struct bpf_object *uprobes_load(struct error *error)
{
	static const char *const names[] = {
		[TLS_PROGRAM_ENTER] = "tls_enter", [TLS_PROGRAM_LEAVE] = "tls_leave"
	};
	struct bpf_object *object = object_open(OBJECT_BYTES(tls), error);

	if (!object)
		return NULL;
	has_multi_links = uprobe_multi_works();
	int result = has_multi_links ? 0 : uprobe_tracefs_open();
	if (result < 0) {
		error_set(error, "this kernel needs tracefs for uprobes, which cannot be mounted: %s",
		          strerror(-result));
		return NULL;
	}
	for (size_t i = 0; has_multi_links && i < TLS_PROGRAMS; i++)
		bpf_program__set_expected_attach_type(bpf_object__find_program_by_name(object, names[i]),
		                                      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	bool has_tracepoint = has_send_tracepoint();
	bpf_program__set_autoload(
	        bpf_object__find_program_by_name(object, has_tracepoint ? "tls_sending" : "tls_sent"), false);
	if (object_load(object, error) < 0)
		return NULL;
	for (size_t i = 0; i < TLS_PROGRAMS; i++)
		programs[i] = bpf_program__fd(bpf_object__find_program_by_name(object, names[i]));
	return object;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void *close_handles(void *argument)
{
	struct probe_handles *handles = argument;

	while (handles->count > 0)
		close(handles->fds[--handles->count]);
	return NULL;
}

static void release(struct uprobe_set *set, struct attachment *attachment)
{
	close_handles(&attachment->handles);
	close_fd(&attachment->pidfd);
	pthread_mutex_lock(&set->lock);
	if (attachment->file)
		attachment->file->users--;
	pthread_mutex_unlock(&set->lock);
	free(attachment);
}

static void remove_attachment(struct uprobe_set *set, struct attachment *attachment)
{
	struct attachment **link = &set->attachments;

	pthread_mutex_lock(&set->lock);
	while (*link != attachment)
		link = &(*link)->next;
	*link = attachment->next;
	set->attachment_count--;
	pthread_mutex_unlock(&set->lock);
	epoll_ctl(set->epoll, EPOLL_CTL_DEL, attachment->pidfd, NULL);
	release(set, attachment);
}

/* A link's grace period can outlast a short client, so closing one after another would fall ever further
 * behind. Links that close at once share the wait. */
static void remove_attachments(struct uprobe_set *set, struct attachment *const *attachments, size_t count)
{
	pthread_t closers[REMOVALS_AT_ONCE];
	pthread_attr_t attributes;
	size_t started = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, CLOSER_STACK_SIZE);
	for (size_t i = 1; has_multi_links && i < count; i++)
		started += !pthread_create(&closers[started], &attributes, close_handles,
		                           &attachments[i]->handles);
	pthread_attr_destroy(&attributes);
	if (count > 0)
		close_handles(&attachments[0]->handles);
	while (started > 0)
		pthread_join(closers[--started], NULL);
	for (size_t i = 0; i < count; i++)
		remove_attachment(set, attachments[i]);
}

/* With the lock held. */
static struct probe_definitions *unlink_file(struct uprobe_set *set, struct defined_file **link)
{
	AUTO_FREE struct defined_file *file = *link;

	*link = file->next;
	set->file_count--;
	return file->definitions;
}

/* Removes one file beyond the `kept` newest idle ones. False if there is none. */
static bool remove_idle_file(struct uprobe_set *set, size_t kept)
{
	struct defined_file **link = &set->files;

	pthread_mutex_lock(&set->lock);
	while (*link && ((*link)->users || kept-- > 0))
		link = &(*link)->next;
	struct probe_definitions *idle = *link ? unlink_file(set, link) : NULL;
	pthread_mutex_unlock(&set->lock);
	if (idle)
		uprobe_tracefs_remove(idle);
	return idle;
}

static void *remove_ended(void *argument)
{
	struct uprobe_set *set = argument;
	struct epoll_event events[REMOVALS_AT_ONCE];
	struct attachment *ended[REMOVALS_AT_ONCE];

	for (;;) {
		int ready = epoll_wait(set->epoll, events, REMOVALS_AT_ONCE, -1);
		size_t count = 0;

		for (int i = 0; i < ready; i++) {
			if (!events[i].data.ptr)
				return NULL;
			ended[count++] = events[i].data.ptr;
		}
		remove_attachments(set, ended, count);
		while (remove_idle_file(set, IDLE_FILES_MAX))
			;
	}
}

static int start_remover(struct uprobe_set *set)
{
	AUTO_CLOSE int epoll = epoll_create1(EPOLL_CLOEXEC), stop = eventfd(0, EFD_CLOEXEC);

	if (epoll < 0 || stop < 0 ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, stop, &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return negative_errno();
	set->epoll = epoll;
	int result = -pthread_create(&set->remover, NULL, remove_ended, set);
	if (result < 0)
		return result;
	set->has_remover = true;
	set->stop = take_fd(&stop);
	take_fd(&epoll);
	return 0;
}

struct uprobe_set *uprobe_set_new(void)
{
	struct uprobe_set *set = must_calloc(1, sizeof(*set));

	pthread_mutex_init(&set->lock, NULL);
	return set;
}

static void remove_all(struct uprobe_set *set)
{
	while (set->attachments) {
		struct attachment *batch[REMOVALS_AT_ONCE];
		size_t count = 0;

		for (struct attachment *next = set->attachments; next && count < COUNT_OF(batch);
		     next = next->next)
			batch[count++] = next;
		remove_attachments(set, batch, count);
	}
}

void uprobe_set_free(struct uprobe_set *set)
{
	if (set && set->has_remover) {
		eventfd_write(set->stop, 1);
		pthread_join(set->remover, NULL);
		remove_all(set);
		while (remove_idle_file(set, 0))
			;
		close(set->epoll);
		close(set->stop);
	}
	free(set);
}

/* With the lock held. The kernel keeps a copy of each probed instruction for as long as the probe is
 * defined, so the definitions for a file that has been rewritten in place must go first. */
static int find_or_define(struct uprobe_set *set, const struct probe_job *job, struct defined_file **found)
{
	struct defined_file **link = &set->files;
	struct probe_definitions *definitions;

	while (*link && !is_same_file(&(*link)->status, &job->status))
		link = &(*link)->next;
	if (*link && uprobe_tracefs_fits((*link)->definitions, job) &&
	    ((*link)->users ||
	     !memcmp(&(*link)->status.st_ctim, &job->status.st_ctim, sizeof(struct timespec)))) {
		*found = *link;
		return 0;
	}
	if (*link && (*link)->users)
		return -EBUSY;
	if (*link)
		uprobe_tracefs_remove(unlink_file(set, link));
	if (set->file_count == DEFINED_FILES_MAX)
		return -EDQUOT;
	int result = uprobe_tracefs_define(job, &definitions);
	if (result < 0) {
		uprobe_tracefs_remove(definitions);
		return result;
	}
	*found = must_calloc(1, sizeof(**found));
	**found = (struct defined_file){ .next = set->files,
		                         .status = job->status,
		                         .definitions = definitions };
	set->files = *found;
	set->file_count++;
	return 0;
}

/* With the lock held. Returns 1 if the process has the probes already. */
static int place(struct uprobe_set *set, const struct probe_job *job, struct attachment *attachment)
{
	for (const struct attachment *other = set->attachments; other; other = other->next)
		if (other->pid == job->pid && is_same_file(&other->status, &job->status) &&
		    !pidfd_has_ended(other->pidfd))
			return 1;
	if (set->attachment_count == UPROBE_ATTACHMENTS_MAX)
		return -EDQUOT;
	if (has_multi_links)
		return uprobe_multi_attach(job, &attachment->handles);
	int result = find_or_define(set, job, &attachment->file);
	if (result < 0)
		return result;
	attachment->file->users++;
	return uprobe_tracefs_attach(attachment->file->definitions, job->pid, &attachment->handles);
}

/* With the lock held. */
static int keep(struct uprobe_set *set, struct attachment *attachment)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = attachment };

	if (epoll_ctl(set->epoll, EPOLL_CTL_ADD, attachment->pidfd, &event) < 0)
		return negative_errno();
	attachment->next = set->attachments;
	set->attachments = attachment;
	set->attachment_count++;
	return 0;
}

static bool is_valid(const struct probe_job *job)
{
	for (size_t i = 0; i < job->count && i < PROBE_POINTS_MAX; i++)
		if (job->points[i].program >= TLS_PROGRAMS ||
		    job->points[i].offset >= (uint64_t)job->status.st_size)
			return false;
	/* To the kernel, pid 0 means every process, or the caller. */
	return job->pid > 0 && job->count > 0 && job->count <= PROBE_POINTS_MAX &&
	       S_ISREG(job->status.st_mode);
}

int uprobe_attach(struct uprobe_set *set, pid_t pid, int pidfd, int file, const struct probe_point *points,
                  size_t count)
{
	struct probe_job job = {
		.programs = programs, .pid = pid, .file = file, .points = points, .count = count
	};

	if (fstat(file, &job.status) < 0)
		return negative_errno();
	if (!is_valid(&job))
		return -EINVAL;
	int result = set->has_remover ? 0 : start_remover(set);
	if (result < 0)
		return result;
	int own_pidfd = fcntl(pidfd, F_DUPFD_CLOEXEC, 0);
	if (own_pidfd < 0)
		return negative_errno();
	struct attachment *attachment = must_calloc(1, sizeof(*attachment));
	*attachment = (struct attachment){ .pid = pid, .pidfd = own_pidfd, .status = job.status };

	pthread_mutex_lock(&set->lock);
	result = pidfd_has_ended(pidfd) ? -ESRCH : place(set, &job, attachment);
	/* The kernel takes a number. If the process is still there, the number was not another's. */
	if (result == 0)
		result = pidfd_has_ended(pidfd) ? -ESRCH : keep(set, attachment);
	pthread_mutex_unlock(&set->lock);
	if (result != 0)
		release(set, attachment);
	return result < 0 ? result : 0;
}
