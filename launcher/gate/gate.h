/* The gate: the supervisor's side of the calls that the jail's filter traps.
 *
 * Three rules make a verdict hold against a caller whose threads race it.
 *
 * 1. An argument is copied once. The copy is judged, and the gate itself makes the call with the copy,
 *    on a descriptor of its own. The kernel is told to continue a call only if nothing rests on it.
 * 2. The gate is not under the jail's Landlock or mounts. So it opens a path once, as the caller sees
 *    it, then judges and acts on that descriptor.
 * 3. Nothing here waits for a peer, a resolver or the disk. A call that must wait is parked.
 *
 * The folders are layers. Each includes only those listed after it.
 *
 *   calls/   which handler answers each trapped call (start at traps.c), and the handlers of socket calls
 *   relay/   connections whose host is named in the stream
 *   udp/     the jail's UDP sockets, which are emulated
 *   dns/     answering lookups
 *   parser/  the confined process that reads DNS queries, ClientHellos and HTTP heads
 *   net/     the jail's sockets and listeners, and the verdict on a TCP connection
 *   files/   resolving a caller's path, and the handlers of file calls
 *   core/    reading, parking and answering a call; who made it; writing its event
 *
 * docs/gate.md is the manual. */
#pragma once

#include <sys/types.h>

#include "launcher/gate/core/config.h"

struct gate;

/* Fails inside another jail, before the run trips over something less telling. */
int gate_check_nesting(struct error *error);
/* Whether pidfd_getfd() is refused here: see net/retained.h. */
bool gate_lacks_getfd(void);
/* Tries in a child process what a run would need. A run with the mounts layer is in a user namespace, whose
 * owner Yama lets read it even at ptrace_scope 2. */
int gate_probe(bool in_user_namespace, struct error *error);
/* Fails unless the memory of this child, which has not yet called exec, can be read. */
int gate_check_reach(pid_t child, struct error *error);

/* Takes over `listener`, the filter's notification descriptor. Call it in the thread that turns the loop. */
int gate_open(const struct gate_config *config, int listener, struct gate **opened, struct error *error);
/* Once the jail is empty: sends on what its connections had left to say, and writes the last events. */
void gate_close(struct gate **closed);
