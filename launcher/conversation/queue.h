/* The refusals of a run that wait for an answer. They are read from its record, so a run keeps no queue. */
#pragma once

#include "common/error.h"
#include "common/proc.h"
#include "common/record.h"
#include "policy/policy.h"

#define QUEUE_LENGTH_MAX 1000

struct question {
	/* The flag that would allow it, and the same as a rule. */
	char *hint;
	struct rule rule;
	/* The process that was refused last, and when. */
	char comm[4 * COMM_SIZE];
	char time[TIME_TEXT_SIZE];
	/* When it was last allowed; and whether the user has settled it for the whole run. */
	char allowed_at[TIME_TEXT_SIZE];
	bool is_settled;
};

struct queue {
	char *workspace;
	char *home;
	struct question *items;
	size_t count;
	/* There were more than QUEUE_LENGTH_MAX. */
	bool is_cut;
};

int queue_read(const char *run_folder, struct queue *queue, struct error *error);
/* Takes in one line of a record. queue_read() does this for each. */
void queue_take_line(struct queue *queue, const char *line, size_t length);
bool question_waits(const struct question *question);
void queue_free(struct queue *queue);
