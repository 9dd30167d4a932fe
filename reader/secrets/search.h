/* Finds the secrets that the jail could read, and the fixtures that only look like secrets. */
#pragma once

#include "common/error.h"
#include "reader/terms.h"

/* Fails only for a file that the user named. */
int search_secrets(const struct terms *terms, struct buffer *answer, struct error *error);
/* Adds those of the workspace to what the redactor knows. */
void search_workspace(const struct terms *terms, struct redactor *redactor);
