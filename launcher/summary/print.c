/* The lines that a run prints at its end, the gravest first. */
#include <inttypes.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "launcher/summary/summary.h"
#include "policy/hint.h"

#define LINES_MAX 10
#define COLUMN_MAX 48
#define COMMAND_MAX 400

static int widen(int width, const char *text)
{
	size_t length = strlen(text);

	return length <= COLUMN_MAX && (int)length > width ? (int)length : width;
}

static void say_heading(const struct summary *summary, const struct summary_terms *terms)
{
	AUTO_FREE char *quoted = terms->folder ? shell_quote(terms->folder) : NULL;
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(256);
	size_t refused = 0;
	bool has_sent_secret = false;

	for (size_t i = 0; i < summary->tally_count; i++) {
		enum concern concern = summary->tallies[i].concern;

		refused += summary->tallies[i].is_refusal;
		has_sent_secret |= concern_is_leak(concern) && concern != CONCERN_SECRET_STOPPED;
	}
	if (refused < summary->tally_count || has_sent_secret)
		buffer_printf(&text, "%s%s",
		              has_sent_secret ? "a secret left the jail" : "a request needs a look",
		              refused ? "; " : "");
	if (refused)
		buffer_printf(&text, "%s %s%zu thing%s", terms->audit ? "refused or would refuse" : "refused",
		              summary->untallied ? "over " : "", refused, refused == 1 ? "" : "s");
	say("%s (details: agentjail report%s%s)", buffer_text(&text), quoted ? " " : "",
	    quoted ? quoted : "");
}

/* The host that was refused may be the one that the secret was meant for. */
static bool is_withheld(const struct summary *summary, const struct tally *tally)
{
	return tally->has_hint && summary->has_leak && concern_is_refused_peer(tally->concern);
}

static void say_command(const struct strings *hints, const struct summary_terms *terms)
{
	AUTO(buffer_free) struct buffer redacted = BUFFER_UP_TO(SIZE_MAX / 2);
	AUTO_FREE char *command = hints->count > 0 ? hint_command(terms->argv, hints) : NULL;

	if (command && strlen(command) <= COMMAND_MAX)
		say_more("to allow %s: %s", hints->count == 1 ? "it" : "them",
		         redact(terms->redactor, command, strlen(command), &redacted) ? redacted.data
		                                                                      : command);
}

static void say_tallies(const struct summary *summary, const struct summary_terms *terms)
{
	const struct tally *shown[LINES_MAX];
	AUTO(strings_free) struct strings hints = { 0 };
	int comm = 0, action = 0, target = 0;
	size_t lines = 0;

	for (enum concern concern = CONCERN_COUNT - 1; concern > CONCERN_NONE; concern--)
		for (size_t i = 0; i < summary->tally_count && lines < LINES_MAX; i++)
			if (summary->tallies[i].concern == concern)
				shown[lines++] = &summary->tallies[i];
	for (size_t i = 0; i < lines; i++) {
		comm = widen(comm, shown[i]->comm);
		action = widen(action, shown[i]->action);
		target = widen(target, shown[i]->target);
	}

	say_heading(summary, terms);
	for (size_t i = 0; i < lines; i++) {
		const struct tally *tally = shown[i];
		uint64_t count = MAX(tally->counts[0], tally->counts[1]);
		AUTO_FREE char *times = count > 1 ? must_format("×%-3" PRIu64, count) : must_strdup("    ");

		say_more("%-*s  %-*s  %-*s  %s  %s", comm, tally->comm, action, tally->action, target,
		         tally->target, times,
		         is_withheld(summary, tally) ? "refused, in a run that leaks" : tally->advice);
		/* A line that is pasted unread must hold nothing grave, and follow nothing grave. */
		if (tally->has_hint && concern_kinds[tally->concern].severity <= SEVERITY_MEDIUM &&
		    !summary->has_critical && !strings_contain(&hints, tally->advice))
			strings_add(&hints, tally->advice);
	}
	if (summary->tally_count > lines)
		say_more("and %zu more", summary->tally_count - lines);
	say_command(&hints, terms);
}

void summary_print(const struct summary *summary, const struct summary_terms *terms)
{
	if (summary->tally_count > 0)
		say_tallies(summary, terms);
	if (summary->gap_count > 0)
		say("the record has %" PRIu64 " gap%s, so something may have gone unseen", summary->gap_count,
		    summary->gap_count == 1 ? "" : "s");
}
