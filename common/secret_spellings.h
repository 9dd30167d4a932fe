/* How a value looks once a program has put it in JSON, in a URL or in base64. */
#pragma once

#include "common/memory.h"

/* Adds the value and each different spelling of it. None is shorter than the value. */
void secret_spellings(const char *value, struct strings *spellings);
/* A new string, with each %XX as its byte. */
char *percent_decode(const char *text);
