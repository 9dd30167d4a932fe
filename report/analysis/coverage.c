/* What the record lacks, so that silence is not taken for good news. */
#include <inttypes.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/analysis/summary.h"
#include "report/text/line.h"

#define NOTE_CLIP 200
#define NOTES_MAX 8
#define WARNING_CLIP 400
#define WARNINGS_MAX 100

const char *const sight_names[SIGHT_COUNT] = { "hosts", "files", "traffic" };

static void note_damage(struct summary *summary)
{
	const struct run *run = summary->run;
	struct strings *gaps = &summary->gaps;

	if (!run->start)
		strings_add_owned(gaps, said(STYLE_WARNING,
		                             "The record has no start: its command and policy are unknown."));
	if (!run->end && run->is_live)
		strings_add_owned(gaps,
		                  said(STYLE_PLAIN, "The record has no end yet: the run is still going."));
	else if (!run->end)
		strings_add_owned(gaps,
		                  said(STYLE_WARNING,
		                       "The record has no end: agentjail was killed, or the file was cut."));
	if (run->damaged_lines)
		strings_add_owned(gaps, said(STYLE_WARNING,
		                             "Skipped %s damaged line%s, starting with line %" PRIu64 ".",
		                             count_figure(run->damaged_lines).text,
		                             plural(run->damaged_lines), run->first_damaged_line));
	if (reader_is_within_line(&run->reader) && !run->is_live)
		strings_add_owned(gaps, said(STYLE_WARNING, "Line %" PRIu64 ", the last, is cut short.",
		                             run->reader.line_number + 1));
}

static void note_losses(struct strings *gaps, const struct tally *tally, const char *lead)
{
	for (uint32_t i = 1; i <= tally->count; i++) {
		struct buffer line = NEW_LINE;

		line_say(&line, STYLE_WARNING, "%s ", lead);
		line_quote(&line, STYLE_DATA, names_text(&tally->names, i), UNCLIPPED);
		if (tally->sums[i].bytes)
			line_say(&line, STYLE_FAINT, " (%s)", size_figure(tally->sums[i].bytes).text);
		else if (tally->sums[i].count > 1)
			line_say(&line, STYLE_FAINT, " ×%s", count_figure(tally->sums[i].count).text);
		strings_add_owned(gaps, line_take(&line));
	}
}

static void note_attachment(struct strings *notes, const struct run *run)
{
	struct buffer line = NEW_LINE;
	const struct value *note = field_first(run->start, "notes");

	line_say(&line, STYLE_PLAIN, "Attached from outside, in mode ");
	line_quote(&line, STYLE_DATA, field_text(run->start, "mode"), NOTE_CLIP);
	line_say(&line, STYLE_PLAIN, "%s: what came before was not seen.",
	         run->type_counts[EVENT_MODE] ? " at first" : "");
	strings_add_owned(notes, line_take(&line));
	for (int i = 0; note && i < NOTES_MAX; i++, note = value_next(note)) {
		line_quote(&line, STYLE_ASIDE, value_text(note), NOTE_CLIP);
		strings_add_owned(notes, line_take(&line));
	}
}

static void note_unobserved(struct summary *summary)
{
	const struct run *run = summary->run;

	strings_add_owned(&summary->blind_spots,
	                  said(STYLE_PLAIN, "Not seen without --observe: %scommands, bytes sent, %s.",
	                       field_is_true(run->start, "trace") ? "" : "refused files (or use --trace), ",
	                       summary->is_only_brokered ? "and requests that the broker did not carry"
	                                                 : "requests and model calls"));
}

static void note_secrets(struct summary *summary)
{
	const struct run *run = summary->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *secrets = run_fetch(run, run->secrets, &fetched);
	struct buffer line = NEW_LINE;

	if (run->type_counts[EVENT_LLM] > run->captured_model_calls)
		strings_add_owned(
		        &summary->blind_spots,
		        said(STYLE_PLAIN,
		             "Tool calls and tokens are the agent's own account, from its session file."));
	if (field_is_set(secrets, "incomplete")) {
		line_say(&line, STYLE_WARNING, "The search for the workspace's secrets met a limit: ");
		line_quote(&line, STYLE_ASIDE, field_text(secrets, "incomplete"), NOTE_CLIP);
		strings_add_owned(&summary->blind_spots, line_take(&line));
	}
	if (field_is_true(secrets, "fixtures_incomplete"))
		strings_add_owned(
		        &summary->blind_spots,
		        said(STYLE_PLAIN, "The search for fixtures met a limit, so one may raise an alert."));
}

static void note_sights(struct summary *summary)
{
	const struct run *run = summary->run;
	bool is_observed = run_is_observed(run), is_attached = field_is_true(run->start, "attached");

	summary->watched[SIGHT_HOSTS] = is_observed || run_has_layer(run, "gate");
	summary->watched[SIGHT_FILES] = is_attached ? run_has_layer(run, "bpf-lsm")
	                                            : is_observed || field_is_true(run->start, "trace");
	summary->watched[SIGHT_TRAFFIC] =
	        is_observed && !(is_attached && text_equals(field_text(run->start, "mode"), "metadata"));
	summary->is_only_brokered = !is_observed && run->type_counts[EVENT_HTTP];
}

/* A record from before `warnings` has them among its notes, spelled as they were printed. */
static void note_warnings(struct summary *summary)
{
	const struct value *start = summary->run->start;
	bool is_old = !field_is_set(start, "warnings");

	for (const struct value *item = field_first(start, is_old ? "notes" : "warnings");
	     item && summary->warnings.count < WARNINGS_MAX; item = value_next(item)) {
		const char *text = is_old ? text_after(value_text(item), "warning: ") : value_text(item);
		struct buffer line = NEW_LINE;

		if (!text)
			continue;
		line_quote(&line, STYLE_DATA, text, WARNING_CLIP);
		strings_add_owned(&summary->warnings, line_take(&line));
	}
}

static void note_blind_spots(struct summary *summary)
{
	const struct run *run = summary->run;
	struct strings *notes = &summary->blind_spots;

	if (run->start && !run_is_observed(run))
		note_unobserved(summary);
	note_secrets(summary);
	if (field_is_true(run->start, "attached"))
		note_attachment(notes, run);
	else if (run->start && !run_has_layer(run, "landlock"))
		strings_add_owned(notes, said(STYLE_WARNING, "This run was watched, not confined."));
	else if (run->start && !run_has_layer(run, "gate"))
		strings_add_owned(
		        notes, said(STYLE_WARNING,
		                    "Without the gate, hosts were not checked, and lookups not recorded."));
	if (field_is_true(run->start, "audit"))
		strings_add_owned(notes, said(STYLE_WARNING, "With --audit, %s let through.",
		                              field_is_true(run->start, "attached")
		                                      ? "what a rule could allow was"
		                                      : "hosts that a flag could allow were"));
	if (run->type_counts[EVENT_UNKNOWN])
		strings_add_owned(notes, said(STYLE_PLAIN,
		                              "Skipped %s event%s of a type that this version does not know.",
		                              count_figure(run->type_counts[EVENT_UNKNOWN]).text,
		                              plural(run->type_counts[EVENT_UNKNOWN])));
}

void summarize_coverage(struct summary *summary)
{
	note_damage(summary);
	seal_list_faults(summary->run, &summary->gaps);
	summary->damage_count = summary->gaps.count;
	note_losses(&summary->gaps, &summary->run->gaps, "Lost");
	note_losses(&summary->gaps, &summary->run->undecoded, "TLS not decoded for");
	note_sights(summary);
	note_blind_spots(summary);
	note_warnings(summary);
}
