/* Turns the kernel's events of one run into its record. */
#pragma once

#include "observer/worker/connections.h"
#include "observer/worker/denials.h"
#include "observer/worker/processes.h"
#include "policy/run_settings.h"

/* It must stay in place. */
struct recorder {
	const struct run_settings *settings;
	struct output output;
	struct denials denials;
	struct processes processes;
	struct connections connections;
	uint64_t lost[EVENT_KINDS];
};

/* The descriptors stay the caller's. */
struct recorder_terms {
	const struct run_settings *settings;
	int folder;
	int events;
	int core;
	int cache;
	/* Negative for an attached cgroup. */
	int root;
	pid_t supervisor;
	bool has_gate;
};

void recorder_open(struct recorder *recorder, const struct recorder_terms *terms);
/* False if an event is too short for its kind. `rest` is what follows its fixed part. */
bool event_split(const void *event, size_t size, struct cursor *rest);
bool is_whole_chunk(const struct chunk_event *chunk, struct cursor data);
/* One event from the ring. */
void recorder_take(struct recorder *recorder, const void *event, size_t size);
/* Probes the process, unless a gate sees to that. */
void recorder_probe(struct recorder *recorder, const struct event_header *header);
/* The gate is holding this connect until the call returns. */
void recorder_prepare_connect(struct recorder *recorder, const struct worker_message *connect);
/* The kernel's totals so far. */
void recorder_note_losses(struct recorder *recorder, const uint64_t lost[EVENT_KINDS]);
void recorder_close(struct recorder *recorder);
