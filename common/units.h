/* Numbers as people type them. Each returns false for anything else, overflow included. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal digits only, from 0 to `max`. */
bool parse_number(const char *text, uint64_t max, uint64_t *number);
/* "512M", "1.5G", "4GiB" or plain bytes. Units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* "500k", "1.5M" or a plain number. Units are powers of 1000. */
bool parse_count(const char *text, uint64_t *count);
/* "500ms", "90s", "1.5h", "1h30m", "7d" or plain seconds. */
bool parse_duration(const char *text, uint64_t *microseconds);
/* "2" or "0.5", as 2000 or 500. */
bool parse_thousandths(const char *text, uint64_t *thousandths);
