/* The refusals of a run that wait for an answer. They are read from its record, so a run keeps no queue. */
#pragma once

#include "common/error.h"
#include "common/proc.h"
#include "common/record.h"
#include "common/record_reader.h"

#define QUEUE_LENGTH_MAX 1000

struct question {
	/* The flag that would allow it, and the same as a rule. */
	char *hint;
	struct rule *rule;
	/* The rule's value, and its kind, for a reader that has curses' own KEY_ names and so cannot see a
	 * rule. */
	const char *subject;
	bool is_host;
	/* The process that was refused last, and when. */
	char comm[4 * COMM_SIZE];
	char time[TIME_TEXT_SIZE];
	/* When it was last allowed; and whether the user has settled it for the whole run. */
	char allowed_at[TIME_TEXT_SIZE];
	bool is_settled;
};

struct queue {
	struct reader reader;
	/* NULL until the run has started. */
	char *workspace;
	char *home;
	struct question *items;
	size_t count;
	/* There were more than QUEUE_LENGTH_MAX. */
	bool is_cut;
};

/* Takes over a descriptor of the run's events.jsonl, and reads what is there. */
void queue_open(struct queue *queue, int events);
/* Reads what has been written since. */
void queue_catch_up(struct queue *queue);
/* "reach", "read" or "write". */
const char *question_verb(const struct question *question);
bool question_waits(const struct question *question);
void queue_free(struct queue *queue);

#define QUEUE_NONE ((struct queue){ .reader.fd = -1 })
