/* What the record lacks, so that silence is not taken for good news. */
#include <inttypes.h>

#include "report/analysis/summary.h"
#include "report/text/line.h"

#define NOTE_CLIP 200
#define NOTES_MAX 8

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

static void note_blind_spots(struct summary *summary)
{
	const struct run *run = summary->run;
	struct strings *notes = &summary->blind_spots;

	if (run->start && !run_is_observed(run))
		strings_add_owned(
		        notes,
		        said(STYLE_PLAIN,
		             "Not seen without --observe: %scommands, bytes sent, requests and model calls.",
		             field_is_true(run->start, "trace") ? "" : "refused files (or use --trace), "));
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
	summary->damage_count = summary->gaps.count;
	note_losses(&summary->gaps, &summary->run->gaps, "Lost");
	note_losses(&summary->gaps, &summary->run->undecoded, "TLS not decoded for");
	note_blind_spots(summary);
}
