/* What the user asked for on the command line. What its values mean is the policy's business. */
#pragma once

#include "policy/policy.h"

struct flag_rule {
	enum key key;
	/* Without the dashes. */
	const char *flag;
	char *value;
};

struct options {
	char *const *argv;
	/* Words before "--" that are not options: a subcommand and its operands. */
	struct strings words;
	/* The other words before "--", as they were typed. */
	struct strings flag_words;
	/* What follows "--", or NULL. */
	char *const *command;

	struct strings profiles;
	/* What has been read of them so far, as in struct profile_search. May be NULL. */
	struct strings *profile_texts;
	struct strings labels;
	struct flag_rule *rules;
	size_t rule_count;
	const char *agent;
	const char *workspace;
	const char *record;
	const char *output;
	bool observe, trace, audit, no_gate, quiet, json, help, version;
	bool no_notice, save, dismiss, revoke, yes;
	bool checkpoint, no_checkpoint;
	/* Set by `learn`: grant widely, and record the paths that are used. */
	bool learning;
};
