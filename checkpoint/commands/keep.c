/* The keeper of one run: it takes the checkpoint, waits, and takes a second look at the end. */
#include <fcntl.h>
#include <signal.h>
#include <time.h>

#include "checkpoint/commands/commands.h"
#include "checkpoint/commands/confine.h"
#include "checkpoint/commands/request.h"
#include "checkpoint/commands/tally.h"
#include "checkpoint/git/history.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/record.h"
#include "common/store.h"

#define CHANNEL STDIN_FILENO
#define JANITOR_WAIT_MS 10000

struct keeper {
	struct store store;
	struct point point;
	struct scope scope;
	struct buffer protected;
	char *control_fifo;
	uint64_t files;
};

static int read_request(struct keeper *keeper, struct error *error)
{
	AUTO(buffer_free) struct buffer request = { 0 };
	AUTO(strings_free) struct strings protected = { 0 };
	struct point *point = &keeper->point;
	int r = request_read(&request, error);

	if (r < 0)
		return r;
	point->id = request_get(&request, CHECKPOINT_RUN);
	point->roots[ROOT_WORKSPACE] = request_get(&request, CHECKPOINT_WORKSPACE);
	point->roots[ROOT_GIT] = request_get(&request, CHECKPOINT_GIT);
	point->repository = request_get(&request, CHECKPOINT_REPOSITORY);
	request_get_all(&request, CHECKPOINT_SKIP, &point->skipped);
	request_get_all(&request, CHECKPOINT_PROTECTED, &protected);
	for (size_t i = 0; i < protected.count; i++)
		buffer_append(&keeper->protected, protected.items[i], strlen(protected.items[i]) + 1);
	if (!point->id || strchr(point->id, '/') || !point->roots[ROOT_WORKSPACE])
		return FAIL(error, EINVAL, "the request names no run or no workspace");
	return 0;
}

static struct json_writer begin_reply(const char *op)
{
	struct json_writer reply = JSON_WRITER_UP_TO(CHECKPOINT_MESSAGE_MAX);

	json_open_object(&reply, NULL);
	json_put_string(&reply, "op", op);
	return reply;
}

static int send_reply(struct json_writer *reply)
{
	json_close_object(reply);
	return json_print(reply, CHANNEL);
}

static int fail_to_write(const struct keeper *keeper, int r, struct error *error)
{
	return FAIL(error, -r, "cannot write to %s: %s", keeper->store.path, strerror(-r));
}

static int prepare(struct keeper *keeper, const struct places *places, struct error *error)
{
	int r = read_request(keeper, error);
	if (r < 0)
		return r;

	AUTO_FREE char *path = store_path_for(places, keeper->point.roots[ROOT_WORKSPACE]);
	keeper->control_fifo = store_part_path(places, STORE_LIVE, keeper->point.id);
	ignore_read_global(places->config_home);
	if ((r = scope_open(&keeper->scope, &keeper->point, error)) < 0 ||
	    (r = store_open(&keeper->store, path, true, error)) < 0 ||
	    (r = confine(path, &keeper->scope, false, error)) < 0)
		return r;
	return (r = store_claim(&keeper->store, keeper->point.id)) < 0 ? fail_to_write(keeper, r, error) : 0;
}

static int take(struct keeper *keeper, struct error *error)
{
	AUTO(scan_result_free) struct scan_result scan = { 0 };
	struct store *store = &keeper->store;
	struct point *point = &keeper->point;
	struct hash cache;
	int r = store_lock(store, error);

	if (r < 0)
		return r;
	point->time_us = time_now_us();
	if ((r = store_put(store, keeper->protected.data, keeper->protected.length, &point->protected)) < 0)
		return fail_to_write(keeper, r, error);
	struct scan_request request = { .cache = store_read_cache(store, &cache) ? &cache : NULL };
	if ((r = scan_run(store, point, &keeper->scope, request, &scan, error)) < 0)
		return r;
	point->before = scan.top;
	keeper->files = scan.files;
	if ((r = point_write(store, point)) < 0)
		return fail_to_write(keeper, r, error);

	/* Until now Ctrl-C ended it. From now on that is the command's. */
	setsid();
	AUTO(json_writer_free) struct json_writer reply = begin_reply("taken");
	json_put_int(&reply, "files", (int64_t)scan.files);
	json_put_int(&reply, "copied_bytes", (int64_t)scan.added_bytes);
	json_put_int(&reply, "duration_us", time_now_us() - point->time_us);
	json_put_int(&reply, "left_out_count", (int64_t)scan.left_out_count);
	left_out_put_json(&reply, "left_out", &scan.left_out);
	left_out_put_json(&reply, "newly_left_out", &scan.news);
	if ((r = send_reply(&reply)) < 0)
		return FAIL(error, -r, "cannot answer the launcher: %s", strerror(-r));
	store_set_cache(store, &point->before);
	store_unlock(store);
	return 0;
}

/* If the launcher was killed, its janitor ends the jail, and then removes the FIFO.
 * Returns false if the command never started. */
static bool await_end(const struct keeper *keeper)
{
	char byte;

	if (TEMP_FAILURE_RETRY(read(CHANNEL, &byte, 1)) == 1)
		return byte == CHECKPOINT_ENDED;
	for (int waited_ms = 0; waited_ms < JANITOR_WAIT_MS && access(keeper->control_fifo, F_OK) == 0;
	     waited_ms += 5)
		nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, NULL);
	return true;
}

static int look_again(struct keeper *keeper, struct error *error)
{
	AUTO(json_writer_free) struct json_writer reply = begin_reply("changes");
	AUTO(scan_result_free) struct scan_result scan = { 0 };
	struct store *store = &keeper->store;
	struct point *point = &keeper->point;
	struct scan_request request = { .cache = &point->before, .base = &point->before };
	int r = store_lock(store, error);

	if (r < 0 || (r = scan_run(store, point, &keeper->scope, request, &scan, error)) < 0)
		return r;
	point->after = scan.top;
	point->has_after = true;
	history_describe(store, point);
	/* The checkpoint's file is replaced, so what it will name goes to the disk first. */
	if ((r = store_sync(store)) < 0 || (r = point_write(store, point)) < 0)
		return fail_to_write(keeper, r, error);
	if ((r = tally_put_event(&reply, store, point, keeper->files)) < 0)
		return FAIL(error, -r, "cannot read %s: %s", store->path, strerror(-r));
	store_set_cache(store, &point->after);
	(void)send_reply(&reply);
	return 0;
}

int command_keep(char *const *argv, const struct places *places, struct error *error)
{
	/* It lasts as long as the process. */
	static struct keeper keeper;

	(void)argv;
	keeper = (struct keeper){ .store = STORE_CLOSED, .protected = BUFFER_UP_TO(CHECKPOINT_MESSAGE_MAX) };
	signal(SIGPIPE, SIG_IGN);

	int r = prepare(&keeper, places, error);
	if (r >= 0 && (r = take(&keeper, error)) >= 0) {
		if (await_end(&keeper))
			r = look_again(&keeper, error);
		else
			(void)point_remove(&keeper.store, keeper.point.id);
	}
	store_close(&keeper.store);
	if (r >= 0)
		return 0;
	AUTO(json_writer_free) struct json_writer reply = begin_reply("failed");
	json_put_string(&reply, "error", error->text);
	(void)send_reply(&reply);
	return EXIT_OWN_FAILURE;
}
