/* Which names stand for which addresses: those that the gate resolved in this run, and those of /etc/hosts,
 * which a resolver in the jail reads without asking. */
#pragma once

#include "launcher/gate/core/state.h"

/* The most results of one question. */
#define NAMES_MAX 128

void names_add(struct gate *gate, const char *name, const struct address *address);
/* Both return a count, and put the latest first. The names last until the next call to this file. */
size_t names_of_address(struct gate *gate, const struct address *address, const char *names[NAMES_MAX]);
size_t names_addresses_of(struct gate *gate, const char *name, struct address addresses[NAMES_MAX]);
/* From /etc/hosts alone. */
size_t names_in_hosts_file(struct gate *gate, const char *name, struct address addresses[NAMES_MAX]);
/* If `name` ends with a search domain of resolv.conf, the length of what comes before; else 0. */
size_t names_before_search_domain(const char *name);
/* Whether resolv.conf names this server. */
bool names_is_resolver(const struct address *address);
void names_close(struct gate *gate);
