/* The tracing programs that all runs share. They are attached only while there is a run. */
#pragma once

#include "observer/core/objects.h"

/* Loads the programs for processes, files, sockets and denials. */
int hooks_load(struct error *error);
void hooks_add_program(struct bpf_program *program);
/* Adds the programs of a loaded object, but for those that name nothing to attach to. */
void hooks_add_object(struct bpf_object *object);
/* Why Landlock's denials cannot be seen on this kernel, or NULL if they can. */
const char *hooks_denials_missing(void);

/* These three may be called from any thread. The programs are attached while anyone holds them. */
int hooks_hold(struct error *error);
void hooks_let_go(void);
/* Reports the connections that have closed unseen, and all those of the run with this serial number. */
void hooks_sweep_run(uint64_t serial);

/* Sweeps and detaches, when either is due. Returns whether the programs are attached. */
bool hooks_tend(void);
