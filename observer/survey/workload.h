/* What the surveyor learns from a workload's own files. The workload may have written any of it. */
#pragma once

#include "observer/survey/tables.h"

/* Adds its name servers and search domains. */
void workload_parse_resolver(char *text, struct network_facts *facts);
void workload_parse_hosts(char *text, struct network_facts *facts);
/* Splits the contents of /proc/PID/environ or /proc/PID/cmdline. */
void workload_split(const char *bytes, size_t length, struct strings *list);
