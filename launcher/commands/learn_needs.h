/* What a command used, as the gate saw it, and the few rules that cover that. */
#pragma once

#include "launcher/gate/core/events.h"
#include "plan/plan.h"

struct needs {
	/* The policy that the learned profile extends. What it allows is no need. */
	const struct plan *baseline;
	int64_t started_us;
	/* Files that were read, and that were changed; entries that were made, and that were removed. */
	struct strings read, written, made, removed;
	struct strings executed, hosts, names, sockets;
	bool used_udp;
	bool is_cut;
};

/* The gate's decision hook. Its context is a struct needs. */
void needs_note_decision(void *context, const struct decision *decision);
void needs_reduce(struct needs *needs, struct policy *learned);
/* Looks at its entries, and no deeper. */
bool folder_holds_credential(const char *folder, const char *home);
void needs_free(struct needs *needs);
