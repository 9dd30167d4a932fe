#include "observer/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "observer/shared/requests.h"
#include "observer/worker/attached.h"
#include "observer/worker/confine.h"
#include "observer/worker/recorder.h"
#include "observer/worker/ring.h"

#define CORE_LOST "the observer ended before the run did"
#define START_WAIT_MS 30000
#define LOOK_EVERY_MS 100
/* Between batches, the worker answers the gate. */
#define BATCH_BYTES (256 << 10)
/* An event that is still being written when the run ends gets this long to be finished. */
#define LAST_EVENT_WAIT_MS 1000

struct worker {
	int core;
	int notices;
	int launcher;
	struct ring ring;
	struct run_settings settings;
	struct recorder recorder;
	/* For an attached cgroup, it stands before the recorder. */
	struct recording *attached;
	bool is_over;
	bool has_lost_core;
};

static int check_events_file(int folder, int events, struct error *error)
{
	struct stat given, named;
	int flags = fcntl(events, F_GETFL);

	if (flags < 0 || (flags & O_ACCMODE) != O_WRONLY || !(flags & O_APPEND) ||
	    fstat(events, &given) < 0 ||
	    fstatat(folder, RECORD_EVENTS_FILE, &named, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(given.st_mode) ||
	    given.st_dev != named.st_dev || given.st_ino != named.st_ino)
		return FAIL(error, EPERM,
		            "the run folder's " RECORD_EVENTS_FILE " did not come open for appending");
	return 0;
}

static int read_settings(struct run_settings *settings, int file, struct error *error)
{
	AUTO(buffer_free) struct buffer entries = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX);
	int r = lseek(file, 0, SEEK_SET) < 0 ? negative_errno() : read_all(file, &entries);

	if (r < 0)
		return FAIL(error, -r, "cannot read the run's settings: %s", strerror(-r));
	return run_settings_parse(settings, entries.data, entries.length, error);
}

static int start(struct worker *worker, const struct welcome *welcome, const int *from_core,
                 struct error *error)
{
	struct worker_message message;
	int given[START_FDS];
	int r = message_await(worker->launcher, START_WAIT_MS, &message, sizeof(message), given, START_FDS);

	if (r < 0 || message.kind != WORKER_START)
		return FAIL(error, EPROTO, "the worker was not told to start");
	AUTO_CLOSE int settings = given[START_SETTINGS];
	r = ring_open(&worker->ring, from_core[WELCOME_RING], welcome->ring_size);
	if (r < 0)
		return FAIL(error, -r, "cannot map the run's ring buffer: %s", strerror(-r));
	r = check_events_file(given[START_FOLDER], given[START_EVENTS], error);
	if (r == 0)
		r = confine_worker(given[START_FOLDER], error);
	if (r == 0)
		r = read_settings(&worker->settings, settings, error);
	if (r < 0)
		return r;
	const struct recorder_terms terms = {
		.settings = &worker->settings,
		.folder = given[START_FOLDER],
		.events = given[START_EVENTS],
		.core = worker->core,
		.cache = from_core[WELCOME_CACHE],
		.root = from_core[WELCOME_ROOT],
		.supervisor = message.pid,
		.has_gate = welcome->run_flags & RUN_HAS_GATE,
	};
	recorder_open(&worker->recorder, &terms);
	if (welcome->run_flags & RUN_ATTACHED)
		worker->attached = recording_new(&worker->recorder, worker->core, welcome->run_flags);
	if (welcome->denials_missing[0])
		output_gap(&worker->recorder.output, "denial", 0, welcome->denials_missing);
	return 0;
}

/* Returns false if it stopped short, at an event that is still being written. */
static bool read_ring(struct worker *worker, size_t bytes)
{
	size_t size;

	for (uint64_t end = *worker->ring.consumed + bytes; *worker->ring.consumed < end;) {
		const void *event = ring_peek(&worker->ring, &size);

		if (!event)
			return ring_waiting(&worker->ring) == 0;
		if (worker->attached)
			recording_take(worker->attached, event, size);
		else
			recorder_take(&worker->recorder, event, size);
		ring_drop(&worker->ring, size);
	}
	return true;
}

static void answer_launcher(struct worker *worker)
{
	struct worker_message message;

	for (int count = 0; count < ANNOUNCEMENTS_MAX; count++) {
		int r = message_await(worker->launcher, 0, &message, sizeof(message), NULL, 0);

		if (r == -ETIMEDOUT)
			return;
		if (r < 0 || message.kind != WORKER_CONNECT) {
			close_fd(&worker->launcher);
			return;
		}
		recorder_prepare_connect(&worker->recorder, &message);
		message.kind = WORKER_PROBED;
		(void)message_send(worker->launcher, &message, sizeof(message), NULL, 0);
	}
}

static void read_notice(struct worker *worker)
{
	struct notice notice;

	if (message_receive(worker->notices, &notice, sizeof(notice), NULL, 0) < 0) {
		output_gap(&worker->recorder.output, "observer", 0, CORE_LOST);
		worker->is_over = worker->has_lost_core = true;
		return;
	}
	recorder_note_losses(&worker->recorder, notice.lost);
	worker->is_over = notice.is_last;
}

/* Reads no further than where the ring ended before the launcher was heard. So the gate's word on a
 * connect always comes before the kernel's, even if the connect was not held. */
static bool take_batch(struct worker *worker, size_t limit)
{
	size_t waiting = ring_waiting(&worker->ring);

	answer_launcher(worker);
	return read_ring(worker, waiting < limit ? waiting : limit);
}

static void work(struct worker *worker)
{
	/* The ring counts as readable while its oldest event is unfinished, so it is not always watched. */
	for (bool is_stuck = false; !worker->is_over;) {
		struct pollfd watches[] = {
			{ worker->notices, POLLIN, 0 },
			{ worker->launcher, POLLIN, 0 },
			{ is_stuck ? -1 : worker->ring.fd, POLLIN, 0 },
		};

		poll(watches, COUNT_OF(watches), is_stuck ? 1 : LOOK_EVERY_MS);
		if (watches[0].revents)
			read_notice(worker);
		is_stuck = !take_batch(worker, BATCH_BYTES);
		output_flush(&worker->recorder.output);
	}
}

static void finish(struct worker *worker)
{
	struct worker_message done = { .kind = WORKER_DONE };

	snprintf(done.texts, sizeof(done.texts), "%s", worker->has_lost_core ? CORE_LOST : "");
	for (int waits = 0; !take_batch(worker, SIZE_MAX) && waits < LAST_EVENT_WAIT_MS; waits++)
		poll(NULL, 0, 1);
	recording_free(worker->attached);
	recorder_close(&worker->recorder);
	(void)message_send(worker->launcher, &done, sizeof(done), NULL, 0);
}

/* The observer's own output is not for a process that the agent might take over. */
static void close_standard_streams(void)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(nothing, fd) < 0)
			_exit(EXIT_OWN_FAILURE);
}

int worker_main(int core)
{
	static struct worker worker;
	struct observer_reply reply = { 0 };
	struct welcome welcome;
	struct error error;
	int from_core[WELCOME_FDS];

	close_standard_streams();
	signal(SIGXFSZ, SIG_IGN);
	/* When the service is stopped, the core's end is the cue, and the record still gets finished. */
	signal(SIGTERM, SIG_IGN);
	if (message_receive(core, &welcome, sizeof(welcome), from_core, WELCOME_FDS) < 0)
		return EXIT_OWN_FAILURE;
	worker.core = core;
	worker.notices = from_core[WELCOME_NOTICES];
	worker.launcher = from_core[WELCOME_LAUNCHER];
	reply.result = start(&worker, &welcome, from_core, &error);
	if (reply.result < 0)
		snprintf(reply.text, sizeof(reply.text), "%s", error.text);
	else
		snprintf(reply.text, sizeof(reply.text), "%d", getpid());
	if (message_send(worker.launcher, &reply, sizeof(reply), NULL, 0) < 0 || reply.result < 0)
		return EXIT_OWN_FAILURE;
	work(&worker);
	finish(&worker);
	return 0;
}
