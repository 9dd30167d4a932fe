#include "report/render/html_detail.h"

#include "common/cleanup.h"
#include "common/text.h"
#include "report/render/views.h"

#define RULE_CLIP 1000

static const char *why_no_flag(const struct summary *summary, const struct event *event,
                               const struct value *fields)
{
	if (event->concern == CONCERN_CREDENTIAL)
		return "it is a credential";
	if (table_get(&summary->suspects, event->target))
		return "it belongs to the story of a critical finding";
	if (*field_text(fields, "hint"))
		return NULL;
	if (refusal_is_by_restriction(fields))
		return "a restriction wins over every flag";
	if (event->type == EVENT_SYSCALL || event->type == EVENT_SIGNAL)
		return "only a profile can allow this, if anything can";
	return "none would allow this without opening much else";
}

static void add_fact(struct strings *lines, const char *label, enum style style, const char *text)
{
	struct buffer line = NEW_LINE;

	line_say(&line, STYLE_FAINT, "%s", label);
	line_quote(&line, style, text, RULE_CLIP);
	strings_add_owned(lines, line_take(&line));
}

void detail_add_facts(struct strings *lines, const struct summary *summary, uint32_t event,
                      const struct value *fields)
{
	const struct event *shown = &summary->run->events[event];

	if (shown->concern == CONCERN_PROTECTED_CHANGE && !shown->process)
		strings_add_owned(lines, said(STYLE_FAINT, "Found when the run ended. %s",
		                              run_is_observed(summary->run)
		                                      ? "No process was seen to write it."
		                                      : "Only --observe tells which process wrote it."));
	if (!event_is_refusal(shown))
		return;
	const char *why = why_no_flag(summary, shown, fields);
	add_fact(lines, "Rule: ", STYLE_ASIDE,
	         *field_text(fields, "rule") ? field_text(fields, "rule") : "no rule allows it");
	if (why)
		strings_add_owned(lines, said(STYLE_FAINT, "No flag is offered: %s.", why));
	else
		add_fact(lines, "To allow: ", STYLE_DATA, field_text(fields, "hint"));
}

bool detail_has_content(const struct event *event, const struct value *fields)
{
	return event->type == EVENT_HTTP || *field_text(fields, "text") || *field_text(fields, "body") ||
	       *field_text(fields, "diff");
}

void detail_add_content(struct strings *lines, const struct run *run, uint32_t event,
                        const struct value *fields, size_t clip)
{
	if (run->events[event].type == EVENT_HTTP) {
		exchange_lay_out(lines, run, event, clip);
		return;
	}
	text_lay_out(lines, field_text(fields, "text"), strlen(field_text(fields, "text")), clip);
	stored_text_lay_out(lines, run, field_text(fields, "body"), clip);
	stored_text_lay_out(lines, run, field_text(fields, "diff"), clip);
}
