/* Each command returns an exit status, or -errno with an error. argv[0] is its name. */
#pragma once

#include <getopt.h>

#include "common/error.h"

/* A --fail-on condition held, or a run is not whole. */
#define EXIT_CONDITION_MET 1

int command_report(int argc, char **argv, struct error *error);
int command_runs(int argc, char **argv, struct error *error);
int command_verify(int argc, char **argv, struct error *error);
int command_top(int argc, char **argv, struct error *error);
int command_export(int argc, char **argv, struct error *error);
int command_prune(int argc, char **argv, struct error *error);

struct syntax {
	const char *help;
	/* Starts with ":h". */
	const char *letters;
	const struct option *options;
	int (*take)(void *settings, int option, const char *value, struct error *error);
};

/* Leaves optind at the first operand. For --help, prints it and exits. */
int parse_options(int argc, char **argv, const struct syntax *syntax, void *settings, struct error *error);
