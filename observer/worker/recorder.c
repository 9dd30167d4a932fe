#include "observer/worker/recorder.h"

#include "bpf/attached_events.h"
#include "observer/worker/files.h"

/* For each kind of event: its fixed size, and the `what` of the gap that its loss makes. */
static const struct event_type {
	size_t size;
	const char *what;
} event_types[EVENT_KINDS] = {
	[EVENT_EXEC] = { sizeof(struct exec_event), "exec" },
	[EVENT_ARGUMENTS] = { sizeof(struct chunk_event), "argv" },
	[EVENT_EXIT] = { sizeof(struct exit_event), "exit" },
	[EVENT_FILE] = { sizeof(struct file_event), "file" },
	[EVENT_DENIAL] = { sizeof(struct denial_event), "denial" },
	[EVENT_CONNECT] = { sizeof(struct connection_event), "connect-start" },
	[EVENT_CLOSE] = { sizeof(struct connection_event), "connect" },
	[EVENT_SOCKET_BYTES] = { sizeof(struct chunk_event), "socket-chunk" },
	[EVENT_TLS_BYTES] = { sizeof(struct chunk_event), "tls-chunk" },
	[EVENT_TLS_SESSION] = { sizeof(struct chunk_event), "tls-session" },
	[EVENT_PRESENT] = { sizeof(struct exec_event), "exec" },
	[EVENT_MAPPED] = { sizeof(struct event_header), "library" },
	[EVENT_ANCESTRY] = { sizeof(struct ancestry_event), "ancestry" },
	[EVENT_CGROUP] = { sizeof(struct cgroup_event), "cgroup" },
	[EVENT_REFUSAL] = { sizeof(struct refusal_event), "denial" },
	[EVENT_FAILED_CALL] = { sizeof(struct failed_call_event), "denial" },
};

void recorder_open(struct recorder *recorder, const struct recorder_terms *terms)
{
	const struct run_settings *settings = terms->settings;
	struct connections *connections = &recorder->connections;

	recorder->settings = settings;
	recorder->denials =
	        (struct denials){ .output = &recorder->output, .settings = settings, .root = terms->root };
	output_open(&recorder->output, terms->folder, terms->events, &settings->redactor);
	recorder->processes = (struct processes){
		.output = &recorder->output,
		.linker = linker_new(),
		.supervisor = (uint32_t)terms->supervisor,
	};
	connections->output = &recorder->output;
	connections->policy = &settings->policy;
	connections->has_gate = terms->has_gate;
	connections->tls = tls_capture_new(terms->core, terms->cache, connections_feed_tls, connections);
	connections->decoder = decoder_new(&(struct decode_config){
	        .sink = output_sink(&recorder->output),
	        .redactor = &settings->redactor,
	        .linker = recorder->processes.linker,
	        .provider_hosts = settings->provider_hosts.items,
	        .environment = settings->environment.items,
	        .metadata_only = policy_find(&settings->policy, KEY_METADATA_ONLY) != NULL,
	});
}

/* With a gate, a process is probed before its connect goes on. Without one, this is the first chance. */
void recorder_probe(struct recorder *recorder, const struct event_header *header)
{
	if (!recorder->connections.has_gate && !recorder->connections.is_metadata_only)
		tls_capture_probe(recorder->connections.tls, (pid_t)header->process.pid);
}

bool is_whole_chunk(const struct chunk_event *chunk, struct cursor data)
{
	return chunk->length <= data.left && chunk->direction <= CHUNK_RECEIVED;
}

bool event_split(const void *event, size_t size, struct cursor *rest)
{
	const struct event_header *header = event;

	if (size < sizeof(*header) || header->kind >= EVENT_KINDS || size < event_types[header->kind].size)
		return false;
	size_t fixed = event_types[header->kind].size;
	*rest = CURSOR_OVER((const char *)event + fixed, size - fixed);
	return true;
}

void recorder_take(struct recorder *recorder, const void *event, size_t size)
{
	const struct event_header *header = event;
	struct cursor rest;

	if (!event_split(event, size, &rest))
		return;
	switch ((enum event_kind)header->kind) {
	case EVENT_ARGUMENTS:
		if (is_whole_chunk(event, rest))
			processes_add_arguments(&recorder->processes, event);
		break;
	case EVENT_EXEC:
		processes_exec(&recorder->processes, event, rest);
		recorder_probe(recorder, header);
		break;
	case EVENT_EXIT:
		processes_exit(&recorder->processes, event);
		tls_capture_exited(recorder->connections.tls, (pid_t)header->process.pid);
		break;
	case EVENT_FILE:
		processes_note(&recorder->processes, &header->process);
		record_file_change(&recorder->output, event, rest);
		break;
	case EVENT_DENIAL:
		processes_note(&recorder->processes, &header->process);
		record_denial(&recorder->denials, event, rest);
		break;
	case EVENT_FAILED_CALL:
		processes_note(&recorder->processes, &header->process);
		record_failed_call(&recorder->denials, event, rest);
		break;
	case EVENT_CONNECT:
		processes_note(&recorder->processes, &header->process);
		connections_open(&recorder->connections, event);
		if (((const struct connection_event *)event)->protocol == PROTOCOL_TCP)
			recorder_probe(recorder, header);
		break;
	case EVENT_CLOSE:
		connections_close(&recorder->connections, event);
		break;
	case EVENT_SOCKET_BYTES:
		if (is_whole_chunk(event, rest))
			connections_feed(&recorder->connections, event);
		break;
	case EVENT_TLS_BYTES:
	case EVENT_TLS_SESSION:
		tls_capture_feed(recorder->connections.tls, event, size);
		break;
	case EVENT_MAPPED:
		recorder_probe(recorder, header);
		break;
	case EVENT_PRESENT:
	case EVENT_ANCESTRY:
	case EVENT_CGROUP:
	case EVENT_REFUSAL:
	case EVENT_KINDS:
		break;
	}
}

void recorder_prepare_connect(struct recorder *recorder, const struct worker_message *connect)
{
	connections_announce(&recorder->connections, connect);
	tls_capture_probe(recorder->connections.tls, connect->pid);
}

void recorder_note_losses(struct recorder *recorder, const uint64_t lost[EVENT_KINDS])
{
	for (size_t kind = 0; kind < EVENT_KINDS; kind++) {
		if (lost[kind] <= recorder->lost[kind])
			continue;
		output_gap(&recorder->output, event_types[kind].what, lost[kind] - recorder->lost[kind],
		           kind == EVENT_CLOSE
		                   ? "the run's ring buffer was full, or it had over 8192 connections open"
		                   : "the run's ring buffer was full");
		recorder->lost[kind] = lost[kind];
	}
}

void recorder_close(struct recorder *recorder)
{
	connections_free(&recorder->connections);
	tls_capture_free(recorder->connections.tls);
	decoder_free(recorder->connections.decoder);
	processes_free(&recorder->processes);
	linker_free(recorder->processes.linker);
	output_close(&recorder->output);
}
