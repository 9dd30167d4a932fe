/* From the text of a file to the secrets in it. Pure: nothing here opens a file. */
#pragma once

#include "common/redact.h"
#include "policy/git_config.h"

/* Past these, values are counted and not learnt. */
#define LEARNT_COUNT_MAX 1000
#define LEARNT_VALUE_MAX 8192

struct learning {
	struct redactor *redactor;
	/* As findings will name it. */
	const char *file;
	/* How many values the file gave, known ones included, and how many were past a limit. */
	size_t found, left_out;
};

/* NAME=VALUE lines, as dotenv and direnv take them. Only what is secret by its name or its looks counts. */
void learn_env_file(struct learning *learning, const char *bytes, size_t length);
/* A file that the user called secret, of any format: every value and line that is not ordinary. */
void learn_secret_file(struct learning *learning, const char *bytes, size_t length);
/* Passwords in URLs, `extraheader`, and keys such as `token`. */
void learn_git_config(struct learning *learning, const struct git_config *config);

/* For these three. `hosts` may be NULL. */
void learn_value(struct learning *learning, const char *name, const char *value, const char *hosts);
void learn_url_password(struct learning *learning, const char *name, const char *url);
/* Such a password may well be the project's name, so it is learnt only with what stands before it. */
bool is_plain_word(const char *value);
