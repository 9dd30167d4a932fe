#include "observer/worker/attached.h"

#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "observer/shared/attach_facts.h"
#include "observer/worker/cgroup_places.h"
#include "observer/worker/core_client.h"
#include "observer/worker/refusals.h"
#include "observer/worker/texts.h"
#include "policy/verdict.h"

/* An ancestry is needed only until the process's next event, so its pid picks one of a few slots. */
#define ANCESTRY_SLOTS 1024
/* Those whose end was lost give way beyond this. */
#define DIALS_MAX (2 * (size_t)CONNECTIONS_PER_RUN_MAX)
/* Over TCP, a message follows its length in two bytes. */
#define DNS_STREAM_MAX (2 * (size_t)CHUNK_DATA_MAX + 2)

struct dial {
	struct entry by_conn;
	struct connection_event opening;
	struct ancestry_event ancestry;
	bool is_wanted;
	bool is_judged;
	struct buffer answers;
};

struct recording {
	struct recorder *recorder;
	int core;
	struct cgroup_places places;
	struct host_names names;
	struct refusal_context refusals;
	struct table dials;
	struct ancestry_event ancestries[ANCESTRY_SLOTS];
	/* The filters, as `port` and `host` rules. */
	struct policy filters;
	uint64_t top_cgroup;
	uint64_t last_refused_conn;

	/* What the events that are written now are marked with. */
	const struct place *place;
	const struct ancestry_event *ancestry;
	bool is_from_before;
};

static void annotate(void *context, struct json_writer *event)
{
	const struct recording *recording = context;
	const struct ancestry_event *ancestry = recording->ancestry;

	if (recording->is_from_before)
		json_put_bool(event, "existing", true);
	if (ancestry && ancestry->count > 0)
		event_put_ancestry(event, ancestry->ancestors,
		                   ancestry->count < ANCESTRY_MAX ? ancestry->count : ANCESTRY_MAX);
	if (recording->place) {
		json_put_string(event, "cgroup", recording->place->path);
		container_put(&recording->place->container, event);
	}
}

static void take_fact(struct recording *recording, const char *name, const char *value)
{
	AUTO_FREE char *first = must_strndup(value, strcspn(value, " "));
	const char *second = strchr(value, ' ');
	struct address address;
	struct error unused;

	if (text_equals(name, FACT_CGROUP) && second) {
		uint64_t id = strtoull(first, NULL, 10);

		cgroup_places_add(&recording->places, id, second + 1);
		recording->top_cgroup = recording->top_cgroup ?: id;
	} else if (text_equals(name, FACT_HOST) && second && address_parse(first, &address)) {
		if (host_names_find(&recording->names, &address)->count == 0)
			host_names_add(&recording->names, &address, second + 1);
	} else if (text_equals(name, FACT_PORT) || text_equals(name, FACT_NETWORK)) {
		(void)policy_add(&recording->filters, text_equals(name, FACT_PORT) ? KEY_PORT : KEY_HOST,
		                 value, ORIGIN_FLAG, name, NULL, &unused);
	}
}

struct recording *recording_new(struct recorder *recorder, int core, enum run_flags flags)
{
	struct recording *recording = must_calloc(1, sizeof(*recording));
	const struct strings *facts = &recorder->settings->facts;

	recording->recorder = recorder;
	recording->core = recording->places.core = core;
	recording->refusals =
	        (struct refusal_context){ &recorder->output, recorder->settings, &recording->names };
	recorder->connections.is_metadata_only = flags & RUN_METADATA_ONLY;
	recorder->output.annotate = annotate;
	recorder->output.annotator = recording;
	for (size_t i = 0; i + 1 < facts->count; i += 2)
		take_fact(recording, facts->items[i], facts->items[i + 1]);
	return recording;
}

static const struct ancestry_event *ancestry_of(const struct recording *recording,
                                                const struct event_header *header)
{
	const struct ancestry_event *slot = &recording->ancestries[header->process.pid % ANCESTRY_SLOTS];

	return slot->header.process.pid == header->process.pid &&
	                       slot->header.process.start_ns == header->process.start_ns
	               ? slot
	               : NULL;
}

static void take_present(struct recording *recording, const struct exec_event *found, struct cursor texts)
{
	struct processes *processes = &recording->recorder->processes;
	AUTO(buffer_free) struct buffer piece = BUFFER_UP_TO(sizeof(struct chunk_event) + ARGUMENTS_SIZE_MAX);
	AUTO_CLOSE int file = core_open_arguments(recording->core, (pid_t)found->header.process.pid);
	struct exec_event exec = *found;

	buffer_append(&piece, &(struct chunk_event){ .header = found->header }, sizeof(struct chunk_event));
	int r = file < 0 ? file : read_all(file, &piece);
	struct chunk_event *chunk = (void *)piece.data;
	chunk->length = (uint32_t)(piece.length - sizeof(*chunk));
	/* A process that has given itself a title has another length than it started with. */
	if (r == 0)
		exec.arguments_size = chunk->length;
	processes_add_arguments(processes, chunk);
	recording->is_from_before = true;
	processes_exec(processes, &exec, texts);
}

/* The cgroup may hold jails, whose gates connect a socket to
 * a relay on loopback: the peer is then what the process asked for. */
static bool read_peer(const struct connection_event *event, struct address *address, uint16_t *port,
                      bool *is_relayed)
{
	struct socket_address requested = { .length = sizeof(event->requested) };
	struct address wanted;
	uint16_t wanted_port;

	memcpy(requested.bytes, event->requested, sizeof(event->requested));
	if (!read_inet_address(&event->peer, address, port))
		return false;
	*is_relayed = address_kind(address) == ADDRESS_LOOPBACK &&
	              read_inet_address(&requested, &wanted, &wanted_port) && wanted_port != *port;
	if (*is_relayed) {
		*address = wanted;
		*port = wanted_port;
	}
	return true;
}

static bool passes_filters(const struct policy *filters, const struct connection_event *event)
{
	const struct rule *rule;
	struct address address;
	uint16_t port;
	bool is_relayed;

	if (!read_peer(event, &address, &port, &is_relayed))
		return filters->count == 0;
	if (policy_find(filters, KEY_PORT) && !policy_judge_port(filters, port).allowed)
		return false;
	FOR_EACH_RULE(rule, filters, KEY_HOST)
		if (host_pattern_matches_address(rule->host, &address))
			return true;
	return !policy_find(filters, KEY_HOST);
}

static void forget_dial(struct recording *recording, struct dial *dial)
{
	buffer_free(&dial->answers);
	table_delete(&recording->dials, dial);
}

static struct dial *find_or_add_dial(struct recording *recording, const struct connection_event *event)
{
	const struct ancestry_event *ancestry = ancestry_of(recording, &event->header);
	struct dial *dial = table_find(&recording->dials, event->conn);

	if (dial)
		return dial;
	if (recording->dials.count == DIALS_MAX)
		forget_dial(recording, table_any(&recording->dials));
	dial = table_add_new(&recording->dials, event->conn, sizeof(*dial));
	dial->opening = *event;
	dial->is_wanted = passes_filters(&recording->filters, event);
	dial->is_judged = recording->recorder->settings->policy.count == 0;
	dial->answers = BUFFER_UP_TO(DNS_STREAM_MAX);
	if (ancestry)
		dial->ancestry = *ancestry;
	return dial;
}

/* Gives the recorder the peer's name, as a gate would. */
static void announce(struct recording *recording, const struct connection_event *event)
{
	struct worker_message word = { .conn = event->conn };
	struct address address;
	bool is_relayed;

	if (!read_peer(event, &address, &word.port, &is_relayed))
		return;
	word.relayed = is_relayed;
	memcpy(word.address, address.bytes, sizeof(word.address));
	worker_message_set_names(&word, host_names_find(&recording->names, &address));
	connections_announce(&recording->recorder->connections, &word);
}

/* Going by the name, so this only puts its event off: until it is handed to a jail's process, or closes. */
static bool may_be_for_a_relay(const struct connection_event *event)
{
	struct address address;
	uint16_t port;

	return memcmp(event->header.process.comm, "agentjail", sizeof("agentjail")) == 0 &&
	       read_inet_address(&event->peer, &address, &port) && address_kind(&address) == ADDRESS_LOOPBACK;
}

/* TCP is recorded at once, since a connection may last for days. Resolvers connect UDP sockets to addresses
 * only to sort them, so those wait until it is known whether anything was sent. */
static void take_connect(struct recording *recording, const struct connection_event *event, size_t size)
{
	struct recorder *recorder = recording->recorder;
	struct dial *dial = table_find(&recording->dials, event->conn);

	/* It has passed from a gate to the process that it was connected for. */
	if (dial)
		forget_dial(recording, dial);
	dial = find_or_add_dial(recording, event);
	dial->is_judged |= event->conn == recording->last_refused_conn;
	/* A lookup comes just before a connect, so it is a chance to probe in time. */
	if (event->content == CONTENT_DNS)
		recorder_probe(recorder, &event->header);
	if (!dial->is_wanted || event->protocol == PROTOCOL_UDP || may_be_for_a_relay(event))
		return;
	announce(recording, event);
	recorder_take(recorder, event, size);
	recording->ancestry = &dial->ancestry;
	recording->is_from_before = event->was_open;
	if (event->protocol == PROTOCOL_TCP)
		connections_record_opening(&recorder->connections, event->conn);
}

static void take_close(struct recording *recording, const struct connection_event *event, size_t size)
{
	struct dial *dial = find_or_add_dial(recording, event);

	if (dial->is_wanted && (event->protocol != PROTOCOL_UDP || event->bytes[CHUNK_SENT] > 0)) {
		recording->ancestry = &dial->ancestry;
		announce(recording, event);
		recorder_take(recording->recorder, event, size);
	}
	forget_dial(recording, dial);
}

static void take_answers(struct recording *recording, struct dial *dial, const struct chunk_event *chunk)
{
	struct output *output = recording->filters.count ? NULL : &recording->recorder->output;

	if (!dial || dial->opening.protocol != PROTOCOL_TCP) {
		host_names_take_answer(&recording->names, output, &chunk->header, chunk + 1, chunk->length);
		return;
	}
	buffer_append(&dial->answers, chunk + 1, chunk->length);
	struct cursor rest = CURSOR_OVER(dial->answers.data, dial->answers.length);
	size_t unread = rest.left;
	for (;; unread = rest.left) {
		struct cursor message = cursor_slice(&rest, cursor_big_endian(&rest, 2));

		if (rest.overrun)
			break;
		host_names_take_answer(&recording->names, output, &chunk->header, message.next, message.left);
	}
	buffer_consume(&dial->answers, dial->answers.length - unread);
}

static void take_bytes(struct recording *recording, const struct chunk_event *chunk, size_t size)
{
	struct dial *dial = table_find(&recording->dials, chunk->conn);
	struct address address;
	uint16_t port;

	if (chunk->flags == CONTENT_DNS) {
		take_answers(recording, dial, chunk);
		return;
	}
	if (dial ? !dial->is_wanted : recording->filters.count > 0)
		return;
	recorder_take(recording->recorder, chunk, size);
	const char *sni = connections_sni(&recording->recorder->connections, chunk->conn);
	if (!dial || dial->is_judged || !sni || !read_inet_address(&dial->opening.peer, &address, &port))
		return;
	dial->is_judged = true;
	recording->ancestry = &dial->ancestry;
	record_refused_sni(&recording->refusals, &chunk->header, chunk->conn, &address, port, sni);
}

static void take_refusal(struct recording *recording, const struct refusal_event *event, struct cursor texts)
{
	const struct dial *dial = table_find(&recording->dials, event->conn);
	struct refusal_event refusal = *event;

	if (event->kind == REFUSED_CONNECT)
		recording->last_refused_conn = event->conn;
	if (event->header.process.pid) {
		recording->ancestry = ancestry_of(recording, &event->header);
	} else if (dial) {
		refusal.header.process = dial->opening.header.process;
		recording->place = cgroup_places_find(&recording->places, &dial->opening.header);
		recording->ancestry = &dial->ancestry;
	}
	record_refusal(&recording->refusals, &refusal, texts);
}

static void dispatch(struct recording *recording, const void *event, size_t size, struct cursor rest)
{
	const struct event_header *header = event;

	switch (header->kind) {
	case EVENT_PRESENT:
		take_present(recording, event, rest);
		break;
	case EVENT_ANCESTRY:
		memcpy(&recording->ancestries[header->process.pid % ANCESTRY_SLOTS], event,
		       sizeof(struct ancestry_event));
		break;
	case EVENT_CGROUP:
		cgroup_places_add(&recording->places, ((const struct cgroup_event *)event)->id,
		                  cursor_text(&rest));
		break;
	case EVENT_REFUSAL:
		take_refusal(recording, event, rest);
		break;
	case EVENT_CONNECT:
		take_connect(recording, event, size);
		break;
	case EVENT_CLOSE:
		take_close(recording, event, size);
		break;
	case EVENT_SOCKET_BYTES:
		if (is_whole_chunk(event, rest))
			take_bytes(recording, event, size);
		break;
	default:
		recorder_take(recording->recorder, event, size);
	}
}

void recording_take(struct recording *recording, const void *event, size_t size)
{
	struct cursor rest;

	if (!event_split(event, size, &rest))
		return;
	struct event_header origin = *(const struct event_header *)event;
	origin.cgroup = origin.cgroup ?: recording->top_cgroup;
	recording->place = cgroup_places_find(&recording->places, &origin);
	dispatch(recording, event, size, rest);
	recording->place = NULL;
	recording->ancestry = NULL;
	recording->is_from_before = false;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	recording->recorder->output.annotate = NULL;
	for (struct dial *dial; (dial = table_any(&recording->dials));)
		forget_dial(recording, dial);
	table_free(&recording->dials);
	cgroup_places_free(&recording->places);
	host_names_free(&recording->names);
	policy_free(&recording->filters);
	free(recording);
}
