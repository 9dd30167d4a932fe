#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "checkpoint/commands/commands.h"
#include "checkpoint/commands/subject.h"
#include "checkpoint/git/history.h"
#include "checkpoint/git/layout.h"
#include "checkpoint/git/patch.h"
#include "checkpoint/workspace/restore.h"
#include "common/cleanup.h"
#include "common/record.h"
#include "common/text.h"

/* Something that the run did is still there. */
#define EXIT_INCOMPLETE 1
#define ROUTINE_LINES_MAX 40

static const char help[] =
        "Usage: agentjail undo [OPTIONS] [RUN|DIR] [-- PATH...]\n"
        "Takes back what a run changed in its workspace. The undo can itself be undone.\n"
        "RUN is an id and DIR a run folder; the default is the latest run in this workspace.\n\n"
        "  -n, --dry-run     only say what would happen\n"
        "  -f, --force       also restore files that were changed again after the run\n"
        "      --protected   only the files that steer later runs: hooks, settings and the like\n\n"
        "Exits with 1 if something could not be taken back.\n";

static const struct {
	const char *word, *reason;
	/* Past a screenful these are only counted. */
	bool is_routine;
} outcomes[OUTCOME_COUNT] = {
	[OUTCOME_RESTORED] = { "restored", NULL, true },
	[OUTCOME_REMOVED] = { "removed", NULL, true },
	[OUTCOME_CONFLICT] = { "kept", "changed again after the run", false },
	[OUTCOME_LATER] = { "kept", "changed only after the run", true },
	[OUTCOME_FOREIGN] = { "kept", "another worktree's; --force restores it", false },
	[OUTCOME_NOT_COVERED] = { "skipped", "the checkpoint left it out", false },
	[OUTCOME_NOT_SAVED] = { "kept", "new, but left out of checkpoints", false },
	[OUTCOME_SET_ASIDE] = { "renamed", "it was in the way, and has no copy; now", false },
	[OUTCOME_FAILED] = { "FAILED", "not restored", false },
};

struct undo {
	struct subject subject;
	bool is_dry_run, is_forced;
	struct strings interrupted;
	uint64_t counts[OUTCOME_COUNT], lines[OUTCOME_COUNT], git_files;
};

static void print_outcome(void *context, enum outcome outcome, const char *shown, const char *in_git,
                          const char *detail)
{
	AUTO(buffer_free) struct buffer line = BUFFER_UP_TO(STORE_OBJECT_MAX);
	struct undo *undo = context;

	if (outcomes[outcome].is_routine && in_git && layout_is_routine(in_git)) {
		undo->git_files += outcome != OUTCOME_LATER;
		return;
	}
	if (++undo->counts[outcome] > ROUTINE_LINES_MAX && outcomes[outcome].is_routine && !undo->is_dry_run)
		return;
	undo->lines[outcome]++;
	buffer_printf(&line, "%-8s  ", outcomes[outcome].word);
	patch_append_path(&line, "", shown);
	if (outcomes[outcome].reason) {
		buffer_printf(&line, "  (%s%s", outcomes[outcome].reason, detail ? ": " : "");
		patch_append_path(&line, "", detail ?: "");
		buffer_append_char(&line, ')');
	}
	puts(buffer_text(&line));
}

static int restore(struct undo *undo, const struct hash *present, const char *id, struct error *error)
{
	struct subject *subject = &undo->subject;
	const struct restore_request request = { .point = subject->point,
		                                 .scope = &subject->scope,
		                                 .selection = &subject->selection,
		                                 .present = present,
		                                 .id = id,
		                                 .interrupted = &undo->interrupted,
		                                 .is_forced = undo->is_forced,
		                                 .is_dry_run = undo->is_dry_run,
		                                 .report = print_outcome,
		                                 .context = undo };
	int r = restore_run(&subject->store, &request);

	return r < 0 ? subject_fail_to_read(subject, r, error) : 0;
}

static bool is_interrupted_undo(const struct point *point, const char *run)
{
	return point->undoes && !point->has_after && text_equals(point->undoes, run);
}

static bool did_anything(const struct undo *undo)
{
	return undo->counts[OUTCOME_RESTORED] + undo->counts[OUTCOME_REMOVED] + undo->git_files > 0;
}

/* The second look of this undo, and of those that it has finished. Without it they can still be undone. */
static void record_end(struct undo *undo, struct point *own)
{
	AUTO(scan_result_free) struct scan_result result = { 0 };
	struct subject *subject = &undo->subject;
	struct scan_request request = { .cache = &own->before, .base = &own->before };
	struct error ignored;

	if (undo->counts[OUTCOME_FAILED] > 0 ||
	    scan_run(&subject->store, own, &subject->scope, request, &result, &ignored) < 0)
		return;
	for (size_t i = 0; i <= subject->points.count; i++) {
		struct point *point = i < subject->points.count ? &subject->points.items[i] : own;

		if (!is_interrupted_undo(point, subject->point->id))
			continue;
		point->after = result.top;
		point->has_after = true;
		history_describe(&subject->store, point);
		(void)point_write(&subject->store, point);
	}
	(void)store_sync(&subject->store);
}

/* Nothing is touched until the present is on the disk. */
static int restore_safely(struct undo *undo, const struct hash *present, char *id, struct error *error)
{
	struct store *store = &undo->subject.store;
	struct point own = *undo->subject.point;

	own.undoes = own.id;
	own.id = id;
	own.time_us = time_now_us();
	own.before = *present;
	own.has_after = false;
	own.history = own.losses = (struct strings){ 0 };
	int r = point_write(store, &own);
	if (r < 0 || (r = store_sync(store)) < 0)
		return FAIL(error, -r, "nothing was changed, since the present could not be saved in %s: %s",
		            store->path, strerror(-r));
	if ((r = restore(undo, present, id, error)) >= 0)
		record_end(undo, &own);
	if (r >= 0 && !did_anything(undo) && undo->counts[OUTCOME_FAILED] == 0)
		(void)point_remove(store, id);
	strings_free(&own.history);
	strings_free(&own.losses);
	return r;
}

static int print_summary(const struct undo *undo, const char *id)
{
	const uint64_t *counts = undo->counts;

	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		if (counts[outcome] > undo->lines[outcome])
			printf("%-8s  %" PRIu64 " more\n", outcomes[outcome].word,
			       counts[outcome] - undo->lines[outcome]);
	if (undo->git_files > 0)
		printf("restored  git's commits, refs and index (%" PRIu64 " files)\n", undo->git_files);
	if (undo->is_dry_run)
		puts("This was a dry run: nothing has changed.");
	else if (did_anything(undo) || undo->interrupted.count > 0)
		printf("Undid %s. To take this back: agentjail undo %s\n", undo->subject.point->id,
		       undo->interrupted.count > 0 ? undo->interrupted.items[0] : id);
	else
		printf("Nothing of %s was undone.\n", undo->subject.point->id);
	for (const struct point *point = undo->subject.point;
	     !did_anything(undo) && point-- > undo->subject.points.items;) {
		if (point->undoes)
			continue;
		printf("The run before it was %s.\n", point->id);
		break;
	}
	if (counts[OUTCOME_CONFLICT] > 0 && !undo->is_forced)
		puts("To restore the files that changed again too, add --force.");
	if (counts[OUTCOME_FAILED] > 0)
		puts("Mend the cause and run it again: it goes on where it stopped.");
	return counts[OUTCOME_CONFLICT] + counts[OUTCOME_FAILED] > 0 ? EXIT_INCOMPLETE : 0;
}

static void undo_free(struct undo *undo)
{
	subject_free(&undo->subject);
	strings_free(&undo->interrupted);
}

int command_undo(char *const *argv, const struct places *places, struct error *error)
{
	AUTO(undo_free) struct undo undo = { .subject = SUBJECT_NONE };
	AUTO(scan_result_free) struct scan_result present = { 0 };
	struct subject *subject = &undo.subject;
	const struct command_switch switches[] = { { "--dry-run", "-n", &undo.is_dry_run },
		                                   { "--force", "-f", &undo.is_forced },
		                                   { "--protected", NULL,
		                                     &subject->selection.only_protected },
		                                   { 0 } };
	char id[RUN_ID_SIZE];
	int r = subject_parse(subject, argv, switches, help, places, error);

	/* A reader that goes away, as `head` does, must not stop it halfway. */
	signal(SIGPIPE, SIG_IGN);
	if (r < 0 || (r = subject_open(subject, places, !undo.is_dry_run, error)) < 0)
		return r;
	struct point *point = subject->point;
	if (subject->live_run && !undo.is_dry_run)
		return FAIL(error, EBUSY,
		            "%s is still running in this workspace; end it first, or: agentjail kill %s",
		            subject->live_run, subject->live_run);
	if ((r = subject_scan(subject, &present, error)) < 0) {
		error_prefix(error, "nothing was changed, since the present could not be saved");
		return r;
	}
	if (!point->has_after) {
		say("the end of %s was not seen, so later changes count as its own", point->id);
		if (!subject_borrow_end(subject))
			point->after = present.top;
	}
	for (size_t i = 0; i < subject->points.count; i++)
		if (is_interrupted_undo(&subject->points.items[i], point->id))
			strings_add(&undo.interrupted, subject->points.items[i].id);

	record_choose_id(id);
	/* Modes are set exactly. */
	umask(0);
	r = undo.is_dry_run ? restore(&undo, &present.top, id, error)
	                    : restore_safely(&undo, &present.top, id, error);
	return r < 0 ? r : print_summary(&undo, id);
}
