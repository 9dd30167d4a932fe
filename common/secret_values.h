/* Telling from a value that it is no secret, whatever its name or shape says. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From a vendor's documentation, or a blank to fill in: AKIAIOSFODNN7EXAMPLE, sk-xxxxxxxxxxxx, <token>. */
bool value_is_example(const char *bytes, size_t length);
/* An example, a small number, a switch, a path, or a password that a development set-up has by default. */
bool value_is_ordinary(const char *value);
bool value_is_host_name(const char *value);
/* What follows a key's header may be only more of what grep found. */
bool value_may_be_key_lines(const char *bytes, size_t length);

/* Tells a token or a private key again, however its lines have since been escaped or numbered. */
uint64_t secret_fingerprint(const char *bytes, size_t length, bool is_key);
