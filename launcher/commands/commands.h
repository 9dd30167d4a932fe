/* The subcommands. Each returns an exit status, or -errno with `error` filled in. */
#pragma once

#include "common/places.h"
#include "launcher/commands/options.h"

int command_doctor(const struct options *options, struct error *error);
int command_show(const struct options *options, struct error *error);
int command_why(const struct options *options, struct error *error);
int command_learn(const struct options *given, struct error *error);
int command_ps(const struct options *options, struct error *error);
int command_allow(const struct options *options, struct error *error);
int command_kill(const struct options *options, struct error *error);
int command_trust(const struct options *options, struct error *error);
int command_wrap(const struct options *options, struct error *error);
int command_unwrap(const struct options *options, struct error *error);
int command_shim(const struct options *options, struct error *error);
int command_hook(const struct options *options, struct error *error);

/* wrap.c, for doctor. Why typing `name` would not be jailed, or NULL; and the cure. Both are new strings. */
char *shim_fault(const struct places *places, const char *name);
char *shim_remedy(const struct places *places);
void shims_list(const struct places *places, struct strings *names);

/* Room for a command's whole output. */
#define OUTPUT_SIZE_MAX ((size_t)256 << 20)

/* Appends a formatted line, with control characters made visible. */
__attribute__((format(printf, 2, 3))) void output_line(struct buffer *out, const char *format, ...);
/* Both write to standard output, and return `status` if that works. */
int output_text(const struct buffer *out, int status, struct error *error);
int output_json(struct json_writer *json, int status, struct error *error);
/* Reads a line, and returns its first letter in lower case: 0 for an empty line, EOF for none. */
int ask_letter(const char *question);
