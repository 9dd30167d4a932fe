/* The refusals and alerts of a run, for the few lines that it prints at its end and for whoever listens.
 *
 * They are read back from the record. So it does not matter which process wrote one, and each weighs what it
 * will weigh in the report. */
#pragma once

#include "common/error.h"
#include "common/loop.h"
#include "common/record_reader.h"
#include "policy/concern.h"

#define LISTENERS_MAX 4

/* A refusal that is not routine, an alert, or a `gap`, whose concern is none. */
struct incident {
	/* The event, without its newline, and parsed. */
	const char *line;
	size_t length;
	const struct value *fields;
	enum concern concern;
	/* No process of this name did the same before. */
	bool is_new;
};

struct listener {
	void (*hear)(void *context, const struct incident *incident);
	void *context;
};

/* One process name's attempts at one thing. */
struct tally {
	char *comm, *action, *target;
	/* The flag that would allow it, or else a remark. */
	char *advice;
	bool has_hint;
	bool is_refusal;
	enum concern concern;
	/* A resolver asks for both families at once, and --trace foresees what the observer then sees. So the
	 * larger of these is the number of tries. */
	uint64_t counts[2];
};

struct summary {
	struct site site;
	struct reader reader;
	struct watch changes;
	struct listener listeners[LISTENERS_MAX];
	size_t listener_count;

	/* In order of arrival. */
	struct tally *tallies;
	size_t tally_count;
	size_t by_concern[CONCERN_COUNT];
	/* What came after the tallies of its concern were used up. */
	uint64_t untallied;
	/* Besides those that the launcher meets itself, which it says when they happen. */
	uint64_t gap_count;
	bool has_leak, has_critical;
	/* The observer or the broker saw a call to a model. */
	bool has_model_call;
};

/* `folder` is the run's, with its events file made. The site's strings must last. */
int summary_open(struct summary *summary, int folder, struct site site, struct error *error);
/* From now on the record is read as it grows, and not only at the end. */
int summary_listen(struct summary *summary, struct loop *loop, struct listener listener, struct error *error);
/* Reads what has been written so far. */
void summary_catch_up(struct summary *summary);

/* In a word or two: what the event tried, and on what. The second is a new string. */
const char *event_action(const struct value *event);
char *event_target(const struct value *event, struct site site);

struct summary_terms {
	bool audit;
	/* The run's, if `agentjail report` would not find it by itself. */
	const char *folder;
	/* agentjail's own, to be shown again with the hints added. */
	char *const *argv;
	const struct redactor *redactor;
};

/* print.c */
void summary_print(const struct summary *summary, const struct summary_terms *terms);

/* stop.c: a listener whose context is a `const char *`, which it sets to why the run must end. */
void stop_on_alert(void *cause, const struct incident *incident);
