/* What a run's seal says, in words. */
#include "report/analysis/summary.h"
#include "report/text/line.h"

#define NAMED_COUNT_MAX 20
#define NAME_CLIP 200

static void note_files(struct strings *gaps, const struct strings *names, const char *what)
{
	for (size_t i = 0; i < names->count && i < NAMED_COUNT_MAX; i++) {
		struct buffer line = NEW_LINE;

		line_say(&line, STYLE_WARNING, "%s since the run was sealed: ", what);
		line_quote(&line, STYLE_DATA, names->items[i], NAME_CLIP);
		strings_add_owned(gaps, line_take(&line));
	}
	if (names->count > NAMED_COUNT_MAX)
		strings_add_owned(gaps, said(STYLE_WARNING, "%s too: %s more.", what,
		                             count_figure(names->count - NAMED_COUNT_MAX).text));
}

void seal_list_faults(const struct run *run, struct strings *gaps)
{
	if (!run->has_checked_seal)
		return;
	note_files(gaps, &run->seal.changed, "Changed");
	note_files(gaps, &run->seal.missing, "Missing");
	if (run->seal.state == SEAL_UNREADABLE)
		strings_add_owned(gaps,
		                  said(STYLE_WARNING, "The seal is damaged, or from a newer agentjail."));
	else if (run->seal.state == SEAL_ABSENT && run->end && field_is_set(run->start, "seal"))
		strings_add_owned(
		        gaps,
		        said(STYLE_WARNING, "The seal is missing, so changes to the record would not show."));
}

const char *seal_state_name(const struct run *run)
{
	if (run->has_checked_seal && run->seal.state != SEAL_ABSENT)
		return run->seal.state == SEAL_WHOLE ? "whole" : "changed";
	return run->has_checked_seal && run->end && field_is_set(run->start, "seal") ? "changed"
	                                                                             : "not sealed";
}
