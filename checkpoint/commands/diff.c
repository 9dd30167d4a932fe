#include <inttypes.h>
#include <stdio.h>

#include "checkpoint/commands/commands.h"
#include "checkpoint/commands/subject.h"
#include "checkpoint/commands/tally.h"
#include "checkpoint/git/history.h"
#include "checkpoint/git/patch.h"
#include "common/cleanup.h"
#include "common/text.h"

static const char help[] =
        "Usage: agentjail diff [--stat|--json] [RUN|DIR] [-- PATH...]\n"
        "Prints what a run changed in its workspace, as a patch that git apply takes.\n"
        "RUN is an id and DIR a run folder; the default is the latest run in this workspace.\n\n"
        "      --stat    a line for each file\n"
        "      --json\n";

struct diff {
	struct subject subject;
	bool is_stat, is_json, is_terminal;
	struct buffer out;
	struct json_writer json;
	struct tally tally;
};

/* A patch must be exact to apply, but a terminal must not be driven by it. */
static void flush(struct diff *diff)
{
	AUTO(buffer_free) struct buffer visible = BUFFER_UP_TO(4 * diff->out.limit);
	const char *text = buffer_text(&diff->out);

	for (size_t at = 0, end; diff->is_terminal && at < diff->out.length; at = end + 1) {
		for (end = at; end < diff->out.length && text[end] != '\n' && text[end] != '\t';)
			end++;
		text_append_visible(&visible, text + at, end - at);
		if (end < diff->out.length)
			buffer_append_char(&visible, text[end]);
	}
	const struct buffer *shown = diff->is_terminal ? &visible : &diff->out;
	fwrite(buffer_text(shown), 1, shown->length, stdout);
	buffer_truncate(&diff->out, 0);
}

static void append_sentences(struct diff *diff, const char *label, const struct strings *sentences)
{
	for (size_t i = 0; i < sentences->count; i++) {
		buffer_printf(&diff->out, "%s%s: ", diff->is_stat ? "" : "# ", label);
		text_append_visible(&diff->out, sentences->items[i], strlen(sentences->items[i]));
		buffer_append_char(&diff->out, '\n');
	}
}

/* What a patch would not show of it. */
static void append_detail(struct buffer *out, const struct change *change)
{
	const struct node *before = change->before, *after = change->after, *latest = after ?: before;

	if (node_is_left_out(before) || node_is_left_out(after))
		buffer_printf(out, "  (left out: %s)",
		              node_reason(node_is_left_out(before) ? before : after));
	else if (before && after && before->kind == after->kind && before->mode != after->mode)
		buffer_printf(out, "  (mode %03o to %03o)", before->mode, after->mode);
	else if (!node_is_file(latest))
		buffer_printf(out, "  (%s)", change_kind(change));
}

static bool is_shown(const struct diff *diff, const struct change *change)
{
	return selection_judge(&diff->subject.selection, change->path, change->in_git) == SELECTED_ALL &&
	       change_is_listed(change);
}

static int note_change(void *context, const struct change *change)
{
	struct diff *diff = context;

	if (is_shown(diff, change) && !patch_can_express(change)) {
		buffer_printf(&diff->out, "# %s ", change_word(change));
		patch_append_path(&diff->out, "", change->shown);
		append_detail(&diff->out, change);
		buffer_append_char(&diff->out, '\n');
		flush(diff);
	}
	return 0;
}

static int print_change(void *context, const struct change *change)
{
	struct diff *diff = context;
	struct patch_counts counts = { 0 };
	bool has_patch = patch_can_express(change), is_list = diff->is_stat || diff->is_json;

	if (!is_shown(diff, change))
		return 0;
	tally_add(&diff->tally, change);
	int r = has_patch ? patch_append(&diff->subject.store, change, is_list ? NULL : &diff->out, &counts)
	                  : 0;
	if (diff->is_json) {
		json_open_object(&diff->json, NULL);
		change_put_json(&diff->json, change);
		if (has_patch) {
			json_put_bool(&diff->json, "binary", counts.is_binary);
			json_put_int(&diff->json, "lines_added", (int64_t)counts.added);
			json_put_int(&diff->json, "lines_removed", (int64_t)counts.removed);
		}
		json_close_object(&diff->json);
	} else if (diff->is_stat) {
		buffer_printf(&diff->out, "%-8s  ", change_word(change));
		patch_append_path(&diff->out, "", change->shown);
		if (counts.added + counts.removed > 0)
			buffer_printf(&diff->out, "  +%zu -%zu", counts.added, counts.removed);
		buffer_append_text(&diff->out, counts.is_binary ? "  (binary)" : "");
		append_detail(&diff->out, change);
		buffer_append_char(&diff->out, '\n');
	}
	flush(diff);
	return r;
}

static int walk(struct diff *diff, change_visitor visit)
{
	const struct point *point = diff->subject.point;

	return compare_scans(&diff->subject.store, point, &point->before, &point->after, visit, diff);
}

static int note_left_out(void *context, const struct change *change)
{
	if (node_is_left_out(change->after) && change->after->kind != NODE_OWN) {
		strings_add(context, change->shown);
		strings_add(context, node_reason(change->after));
	}
	return 0;
}

static int print_json(struct diff *diff, const struct strings *left_out)
{
	const struct point *point = diff->subject.point;
	struct json_writer *json = &diff->json;

	json_open_object(json, NULL);
	json_put_string(json, "run", point->id);
	json_put_string(json, "workspace", point->roots[ROOT_WORKSPACE]);
	json_open_array(json, "changes");
	int r = walk(diff, print_change);
	json_close_array(json);
	json_put_int(json, "added", (int64_t)diff->tally.added);
	json_put_int(json, "modified", (int64_t)diff->tally.modified);
	json_put_int(json, "removed", (int64_t)diff->tally.removed);
	json_put_strings(json, "history", point->history.items);
	json_put_strings(json, "lost_history", point->losses.items);
	left_out_put_json(json, "left_out", left_out);
	json_close_object(json);
	return r < 0 ? r : json_print(json, STDOUT_FILENO);
}

static int print_diff(struct diff *diff)
{
	AUTO(strings_free) struct strings left_out = { 0 };
	const struct point *point = diff->subject.point;
	const struct tally *tally = &diff->tally;
	int r = 0;

	if (diff->is_json || diff->is_stat)
		r = compare_scans(&diff->subject.store, point, NULL, &point->before, note_left_out,
		                  &left_out);
	if (r < 0 || diff->is_json)
		return r < 0 ? r : print_json(diff, &left_out);
	if (diff->subject.selection.paths.count == 0) {
		append_sentences(diff, "lost", &point->losses);
		append_sentences(diff, "git", &point->history);
	}
	/* git apply passes over whatever comes before the first file. */
	if ((!diff->is_stat && (r = walk(diff, note_change)) < 0) || (r = walk(diff, print_change)) < 0)
		return r;
	for (size_t i = 0; i < left_out.count && diff->subject.selection.paths.count == 0; i += 2) {
		buffer_append_text(&diff->out, "left out  ");
		patch_append_path(&diff->out, "", left_out.items[i]);
		buffer_printf(&diff->out, "  (%s)\n", left_out.items[i + 1]);
	}
	if (diff->is_stat)
		buffer_printf(&diff->out, "%" PRIu64 " added, %" PRIu64 " modified, %" PRIu64 " removed\n",
		              tally->added, tally->modified, tally->removed);
	flush(diff);
	return 0;
}

static void diff_free(struct diff *diff)
{
	subject_free(&diff->subject);
	buffer_free(&diff->out);
	json_writer_free(&diff->json);
}

int command_diff(char *const *argv, const struct places *places, struct error *error)
{
	AUTO(diff_free)
	struct diff diff = { .subject = SUBJECT_NONE,
		             .is_terminal = isatty(STDOUT_FILENO),
		             .out = BUFFER_UP_TO(STORE_OBJECT_MAX),
		             .json = JSON_WRITER_UP_TO(STORE_OBJECT_MAX) };
	const struct command_switch switches[] = { { "--stat", NULL, &diff.is_stat },
		                                   { "--json", NULL, &diff.is_json },
		                                   { 0 } };
	AUTO(scan_result_free) struct scan_result present = { 0 };
	struct subject *subject = &diff.subject;
	int r = subject_parse(subject, argv, switches, help, places, error);

	if (r >= 0 && diff.is_stat && diff.is_json)
		return FAIL(error, EINVAL, "choose one of --stat and --json");
	if (r < 0 || (r = subject_open(subject, places, false, error)) < 0)
		return r;
	if (!subject->point->has_after) {
		say(subject->is_live ? "%s is still running; this is what has changed so far"
		                     : "the end of %s was not seen, so this may include later changes",
		    subject->point->id);
		if (!subject_borrow_end(subject)) {
			if ((r = subject_scan(subject, &present, error)) < 0)
				return r;
			subject->point->after = present.top;
		}
		history_describe(&subject->store, subject->point);
	}
	/* A pager may take its time, and runs must not wait for it. */
	store_release(&subject->store);
	return (r = print_diff(&diff)) < 0 ? subject_fail_to_read(subject, r, error) : 0;
}
