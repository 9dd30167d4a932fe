/* The text of /etc/hosts and /etc/resolv.conf, as the C library reads it. Both functions cut `text` up. */
#pragma once

#include "common/memory.h"
#include "policy/host.h"

typedef void (*host_visitor)(void *context, const struct address *address, const char *name);

/* Visits each name with its address, in the file's order. Names come normalized; others are left out. */
void hosts_file_parse(char *text, host_visitor visit, void *context);
/* Adds the servers' addresses and the search domains to the lists. */
void resolv_conf_parse(char *text, struct strings *servers, struct strings *search_domains);
