/* Finds the TLS stacks that a process has mapped, and has the core probe them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct tls_prober;

struct tls_prober *tls_prober_new(int core, int cache);
void tls_prober_free(struct tls_prober *prober);
void tls_prober_probe(struct tls_prober *prober, pid_t pid);
/* The number may now go to another process. What is known of this one is kept until then. */
void tls_prober_exited(struct tls_prober *prober, pid_t pid);

/* When the process last got new probes (CLOCK_MONOTONIC), or 0. */
uint64_t tls_prober_time(const struct tls_prober *prober, pid_t pid);
/* Why no probe may have seen a connection of the process. */
const char *tls_prober_reason(const struct tls_prober *prober, pid_t pid);
