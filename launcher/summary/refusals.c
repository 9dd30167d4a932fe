#include "launcher/summary/refusals.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/text.h"
#include "policy/hint.h"

#define TALLY_COUNT_MAX 256
#define LINES_MAX 10
#define TARGET_COLUMN_MAX 48

struct tally {
	char *comm, *action, *target, *advice;
	/* A resolver asks for both families at once, so the larger of these is the number of tries. */
	uint64_t counts[2];
	/* No flag allows it: a credential, or a restriction. These are shown first. */
	bool is_grave;
};

void refusals_add(struct refusals *refusals, const char *comm, const char *action, const char *target,
                  const char *hint, const char *note, bool asks_ipv6)
{
	for (size_t i = 0; i < refusals->count; i++) {
		struct tally *tally = &refusals->items[i];

		if (text_equals(tally->target, target) && text_equals(tally->action, action) &&
		    text_equals(tally->comm, comm)) {
			tally->counts[asks_ipv6]++;
			return;
		}
	}
	/* Half the table is kept for grave ones, so that noise cannot crowd them out. */
	if (refusals->count >= (hint ? TALLY_COUNT_MAX / 2 : TALLY_COUNT_MAX)) {
		refusals->untallied++;
		return;
	}
	refusals->items = must_grow(refusals->items, refusals->count, sizeof(*refusals->items));
	refusals->items[refusals->count++] = (struct tally){
		must_strdup(comm),
		must_strdup(action),
		must_strdup(target),
		must_strdup(hint   ? hint
		            : note ? note
		                   : ""),
		.counts = { !asks_ipv6, asks_ipv6 },
		.is_grave = !hint,
	};
}

static int widen(int width, const char *text)
{
	size_t length = strlen(text);

	return length <= TARGET_COLUMN_MAX && (int)length > width ? (int)length : width;
}

void refusals_print(const struct refusals *refusals, bool audit, const char *folder)
{
	const struct tally *shown[LINES_MAX];
	int comm = 0, action = 0, target = 0;
	size_t lines = 0;

	if (refusals->count == 0)
		return;
	for (int pass = 0; pass < 2; pass++)
		for (size_t i = 0; i < refusals->count && lines < LINES_MAX; i++)
			if (refusals->items[i].is_grave == (pass == 0))
				shown[lines++] = &refusals->items[i];
	for (size_t i = 0; i < lines; i++) {
		comm = widen(comm, shown[i]->comm);
		action = widen(action, shown[i]->action);
		target = widen(target, shown[i]->target);
	}

	AUTO_FREE char *quoted = folder ? shell_quote(folder) : NULL;
	say("%s %s%zu thing%s (details: agentjail report%s%s)", audit ? "refused or would refuse" : "refused",
	    refusals->untallied ? "over " : "", refusals->count, refusals->count == 1 ? "" : "s",
	    quoted ? " " : "", quoted ? quoted : "");
	for (size_t i = 0; i < lines; i++) {
		const struct tally *tally = shown[i];
		uint64_t count = MAX(tally->counts[0], tally->counts[1]);
		AUTO_FREE char *times = count > 1 ? must_format("×%-3" PRIu64, count) : must_strdup("    ");

		say_more("%-*s  %-*s  %-*s  %s  %s", comm, tally->comm, action, tally->action, target,
		         tally->target, times, tally->advice);
	}
	if (refusals->count > lines)
		say_more("and %zu more", refusals->count - lines);
}
