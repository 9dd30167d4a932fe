#include "launcher/changes/checkpoint.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/json_view.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/changes/interrupt.h"
#include "launcher/helpers/helpers.h"

#define NAMED_COUNT_MAX 5

enum wish {
	WISH_NONE,
	WISH_DEFAULT,
	WISH_ASKED,
};

static enum wish find_wish(const struct plan *plan)
{
	size_t first = 0;

	if (plan->options->no_checkpoint)
		return WISH_NONE;
	if (plan->options->checkpoint || policy_find(&plan->policy, KEY_CHECKPOINT))
		return WISH_ASKED;
	bool is_turned_off = policy_next(&plan->policy, KEY_CHECKPOINT, &first);
	return plan->agent && !is_turned_off && plan_is_writable_outside(plan, plan->workspace) ? WISH_DEFAULT
	                                                                                        : WISH_NONE;
}

void checkpoint_add_entry(struct buffer *request, enum checkpoint_request letter, const char *text)
{
	buffer_printf(request, "%c%s%c", letter, text, '\0');
}

static void write_request(struct buffer *request, const struct plan *plan, const char *id,
                          const struct strings *steering)
{
	const struct repository *repository = &plan->repository;

	checkpoint_add_entry(request, CHECKPOINT_RUN, id);
	checkpoint_add_entry(request, CHECKPOINT_WORKSPACE, plan->workspace);
	if (repository->git && !path_is_within(repository->git, plan->workspace) &&
	    plan_is_writable_outside(plan, repository->git))
		checkpoint_add_entry(request, CHECKPOINT_GIT, repository->git);
	if (repository->root && !text_equals(repository->root, plan->workspace))
		checkpoint_add_entry(request, CHECKPOINT_REPOSITORY, repository->root);
	for (size_t i = 0; i < plan->policy.count; i++) {
		const struct rule *rule = plan->policy.rules[i];

		if (rule->key == KEY_PROTECT || rule->key == KEY_WATCH)
			checkpoint_add_entry(request, CHECKPOINT_PROTECTED, rule->value);
		else if (rule->key == KEY_HIDE && rule->origin_kind == ORIGIN_AGENTJAIL && !rule->optional)
			checkpoint_add_entry(request, CHECKPOINT_SKIP, rule->value);
	}
	for (size_t i = 0; i < steering->count; i++)
		checkpoint_add_entry(request, CHECKPOINT_PROTECTED, steering->items[i]);
	buffer_append_char(request, '\0');
}

int checkpoint_start_program(const struct plan *plan, const char *command, pid_t *pid, struct error *error)
{
	AUTO_FREE char *program = places_find_program(CHECKPOINT_PROGRAM, "checkpoint");
	int ends[2];

	if (!program)
		return FAIL(error, ENOENT, CHECKPOINT_PROGRAM " is not installed beside agentjail");
	if (plan_is_agent_writable(plan, program))
		return FAIL(error, EPERM, "%s lies where an agent can write", program);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket");
	AUTO_CLOSE int channel = ends[0];
	if ((*pid = helper_fork()) == 0) {
		sigset_t none;

		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		dup2(ends[1], STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		closefrom(STDERR_FILENO + 1);
		execl(program, CHECKPOINT_PROGRAM, command, NULL);
		_exit(EXIT_CANNOT_RUN);
	}
	close_fd(&ends[1]);
	return *pid < 0 ? FAIL_ERRNO(error, "cannot start %s", program) : take_fd(&channel);
}

static struct view reply_field(const struct checkpoint *checkpoint, const char *key)
{
	return view_get(view_of(buffer_text(&checkpoint->reply), checkpoint->reply.length), key);
}

static void set_failure(struct checkpoint *checkpoint, const char *cause)
{
	struct json_writer reply = JSON_WRITER_UP_TO(CHECKPOINT_MESSAGE_MAX);

	json_open_object(&reply, NULL);
	json_put_string(&reply, "op", "failed");
	json_put_string(&reply, "error", cause);
	json_close_object(&reply);
	buffer_free(&checkpoint->reply);
	checkpoint->reply = reply.out;
}

static void ask(struct checkpoint *checkpoint, const char *bytes, size_t length)
{
	struct buffer *reply = &checkpoint->reply;

	buffer_free(reply);
	*reply = BUFFER_UP_TO(CHECKPOINT_MESSAGE_MAX);
	(void)send(checkpoint->channel, bytes, length, MSG_NOSIGNAL);
	while (reply->length == 0 || reply->data[reply->length - 1] != '\n') {
		char chunk[16384];
		ssize_t got = TEMP_FAILURE_RETRY(read(checkpoint->channel, chunk, sizeof(chunk)));

		if (got <= 0 || !buffer_append(reply, chunk, (size_t)got))
			return set_failure(checkpoint, CHECKPOINT_PROGRAM " ended without an answer");
	}
}

static char *text_of(struct view value)
{
	struct buffer text = BUFFER_UP_TO(RECORD_LINE_MAX);

	view_append_text(value, &text);
	return text.data ?: must_strdup("");
}

static void dismiss(struct checkpoint *checkpoint)
{
	close_fd(&checkpoint->channel);
	if (checkpoint->keeper > 0)
		helper_wait(checkpoint->keeper);
}

int checkpoint_take(struct checkpoint *checkpoint, const struct plan *plan, const char *id,
                    const struct strings *steering, struct error *error)
{
	AUTO(buffer_free) struct buffer request = BUFFER_UP_TO(CHECKPOINT_MESSAGE_MAX);
	enum wish wish = find_wish(plan);

	if (plan->options->checkpoint && plan->options->no_checkpoint)
		return FAIL(error, EINVAL, "choose one of --checkpoint and --no-checkpoint");
	if (wish == WISH_NONE)
		return 0;
	write_request(&request, plan, id, steering);
	if ((checkpoint->channel = checkpoint_start_program(plan, "keep", &checkpoint->keeper, error)) < 0)
		set_failure(checkpoint, error->text);
	else
		ask(checkpoint, request.data, request.length);
	if (view_is(reply_field(checkpoint, "op"), "taken"))
		return 0;

	dismiss(checkpoint);
	if (is_interrupted())
		return FAIL(error, EINTR,
		            "interrupted while taking the checkpoint; --no-checkpoint goes without one");
	AUTO_FREE char *cause = text_of(reply_field(checkpoint, "error"));
	return wish == WISH_ASKED ? FAIL(error, EIO, "cannot take the checkpoint: %s", cause) : 0;
}

void checkpoint_finish(struct checkpoint *checkpoint)
{
	if (checkpoint->channel < 0)
		return;
	ask(checkpoint, &(char){ CHECKPOINT_ENDED }, 1);
	dismiss(checkpoint);
}

/* Value by value, so that each string passes the redactor. */
static void copy_members(struct json_writer *event, struct view container, unsigned depth)
{
	for (struct view_entry entry = { 0 }; depth < 3 && view_next(container, &entry);) {
		AUTO_FREE char *key = view_is_object(container) ? text_of(entry.key) : NULL;
		AUTO_FREE char *text = view_is_string(entry.value) ? text_of(entry.value) : NULL;

		if (view_is_object(entry.value)) {
			json_open_object(event, key);
			copy_members(event, entry.value, depth + 1);
			json_close_object(event);
		} else if (view_is_array(entry.value)) {
			json_open_array(event, key);
			copy_members(event, entry.value, depth + 1);
			json_close_array(event);
		} else if (text) {
			json_put_string(event, key, text);
		} else if (view_count(entry.value) >= 0) {
			json_put_int(event, key, view_count(entry.value));
		} else {
			json_put_bool(event, key, view_is_true(entry.value));
		}
	}
}

static void say_left_out(const struct checkpoint *checkpoint)
{
	AUTO(buffer_free) struct buffer list = BUFFER_UP_TO(RECORD_LINE_MAX);
	struct view news = reply_field(checkpoint, "newly_left_out");
	size_t count = 0;

	for (struct view_entry entry = { 0 }; view_next(news, &entry) && count++ < NAMED_COUNT_MAX;) {
		AUTO_FREE char *path = text_of(view_get(entry.value, "path"));
		AUTO_FREE char *reason = text_of(view_get(entry.value, "reason"));

		buffer_printf(&list, "%s%s (%s)", count > 1 ? ", " : "", path, reason);
	}
	if (count > 0)
		say("the checkpoint leaves out %s%s", list.data,
		    count > NAMED_COUNT_MAX ? " and more (all: agentjail diff --stat)" : "");
}

static void say_changes(const struct checkpoint *checkpoint, const char *id, bool is_quiet)
{
	int64_t added = view_count(reply_field(checkpoint, "added")),
	        removed = view_count(reply_field(checkpoint, "removed"));
	int64_t modified = view_count(reply_field(checkpoint, "modified"));
	int64_t beyond_undo = view_count(reply_field(checkpoint, "beyond_undo"));
	struct view losses = reply_field(checkpoint, "lost_history");
	bool is_mass_deletion = view_is_true(reply_field(checkpoint, "mass_deletion"));
	bool has_history = view_first(reply_field(checkpoint, "history")).length > 0;
	size_t count = 0;

	if (!is_quiet && (added + modified + removed > 0 || has_history))
		say("the workspace changed: %" PRId64 " added, %" PRId64 " modified, %" PRId64
		    " removed%s (see: agentjail diff)",
		    added, modified, removed, has_history ? ", and git's refs" : "");
	if (beyond_undo > 0)
		say("WARNING: %" PRId64 " of the files that changed had been left out of the checkpoint",
		    beyond_undo);
	if (!is_mass_deletion && view_first(losses).length == 0)
		return;
	say("WARNING: work was destroyed. To get it back: agentjail undo %s", id);
	if (is_mass_deletion)
		say_more("%" PRId64 " of %" PRId64 " files were deleted or emptied",
		         view_count(reply_field(checkpoint, "destroyed")),
		         view_count(reply_field(checkpoint, "files")));
	for (struct view_entry entry = { 0 }; view_next(losses, &entry) && count++ < NAMED_COUNT_MAX;) {
		AUTO_FREE char *loss = text_of(entry.value);

		say_more("%s", loss);
	}
}

void checkpoint_report(struct checkpoint *checkpoint, const struct plan *plan, struct run_folder *folder)
{
	if (checkpoint->reply.length == 0)
		return;
	struct json_writer event = event_begin(&plan->redactor, time_now_us(), "checkpoint", "launcher");
	struct view op = reply_field(checkpoint, "op");
	AUTO_FREE char *cause = text_of(reply_field(checkpoint, "error"));

	copy_members(&event, view_of(checkpoint->reply.data, checkpoint->reply.length), 0);
	(void)record_write(&folder->record, &event);
	if (view_is(op, "changes"))
		say_changes(checkpoint, folder->id, plan->options->quiet);
	else if (view_is(op, "failed") && checkpoint->is_taken)
		say("WARNING: what the run changed is not known, but agentjail undo still works: %s", cause);
	else if (view_is(op, "failed"))
		say("WARNING: this run has no checkpoint, so it cannot be undone: %s", cause);
	else if (!plan->options->quiet)
		say_left_out(checkpoint);
	checkpoint->is_taken = view_is(op, "taken");
	buffer_free(&checkpoint->reply);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	if (checkpoint->channel >= 0)
		(void)send(checkpoint->channel, &(char){ CHECKPOINT_ABANDONED }, 1, MSG_NOSIGNAL);
	dismiss(checkpoint);
	buffer_free(&checkpoint->reply);
}
