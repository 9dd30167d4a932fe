#include "launcher/summary/summary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/inotify.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/record.h"
#include "common/text.h"

/* For each concern, so that neither noise nor attempts on credentials can crowd out a leak. */
#define TALLIES_MAX 128

/* An event that matters has one of these, as our writer spells them. The others need not be parsed. */
static const char *const marks[] = { "deny\"",
	                             "\"alerts\":", "\"redacted\":", "\"host_mismatch\":", "\"gap\"" };

static bool is_of_type(const struct value *event, const char *type)
{
	return text_equals(field_text(event, "type"), type);
}

const char *event_action(const struct value *event)
{
	if (is_of_type(event, "dns"))
		return "lookup";
	if (is_of_type(event, "syscall"))
		return "call";
	if (is_of_type(event, "file"))
		return field_text(event, "op");
	if (is_of_type(event, "http") || is_of_type(event, "ws"))
		return *field_text(event, "method") ? field_text(event, "method") : "send";
	return text_equals(field_text(event, "proto"), "udp") ? "udp" : field_text(event, "type");
}

char *event_target(const struct value *event, struct site site)
{
	const char *host = *field_text(event, "host") ? field_text(event, "host") : field_text(event, "addr");
	const char *path = field_text(event, "path");
	int64_t port = field_number(event, "port");

	if (is_of_type(event, "syscall"))
		return must_strdup(field_text(event, "name"));
	if (is_of_type(event, "http"))
		return must_format("%s%.*s", host, (int)strcspn(path, "?"), path);
	if (*path)
		return path_abbreviate(path, *site.home ? site.home : NULL);
	if (field_is_set(event, "target_pid"))
		return must_format("process %" PRId64, field_number(event, "target_pid"));
	if (!port)
		return must_strdup(*host ? host : "(unknown)");
	return must_format(!*host              ? "port %s%" PRId64
	                   : strchr(host, ':') ? "[%s]:%" PRId64
	                                       : "%s:%" PRId64,
	                   host, port);
}

static char *name_secrets(const struct value *event)
{
	const struct value *first = field_first(event, "alerts");
	const char *file = field_text(first, "file");

	return must_format("%s %s%s%s%s", text_equals(field_text(event, "verdict"), "deny") ? "held" : "sent",
	                   field_text(first, "kind"), *file ? " from " : "", file,
	                   value_next(first) ? " and more" : "");
}

static char *remark_on(const struct value *event, enum concern concern)
{
	if (concern_is_leak(concern))
		return name_secrets(event);
	if (concern == CONCERN_FRONTING)
		return must_format("inside a connection to %s", field_text(event, "sni"));
	if (concern == CONCERN_REDACTED)
		return must_strdup("sent what may be a secret");
	if (concern == CONCERN_CREDENTIAL)
		return must_strdup("a credential");
	return must_strdup(text_equals(field_text(event, "verdict"), "would-deny")
	                           ? "let through by --audit"
	                           : field_text(event, "rule"));
}

static struct tally *find_tally(const struct summary *summary, const struct tally *like)
{
	for (size_t i = 0; i < summary->tally_count; i++) {
		struct tally *tally = &summary->tallies[i];

		if (tally->concern == like->concern && text_equals(tally->target, like->target) &&
		    text_equals(tally->action, like->action) && text_equals(tally->comm, like->comm))
			return tally;
	}
	return NULL;
}

/* Returns whether it is the first of its kind. */
static bool tally_event(struct summary *summary, const struct value *event, enum concern concern)
{
	AUTO_FREE char *target = event_target(event, summary->site);
	const char *comm = field_text(event, "comm"), *action = event_action(event);
	struct tally *tally = find_tally(
	        summary, &(struct tally){ (char *)comm, (char *)action, target, .concern = concern });
	size_t *used = &summary->by_concern[concern];
	bool is_new = !tally, has_hint = *field_text(event, "hint") && !concern_kinds[concern].is_alert;

	summary->has_leak |= concern_is_leak(concern);
	summary->has_critical |= concern_kinds[concern].severity == SEVERITY_CRITICAL;
	if (is_new && *used == TALLIES_MAX) {
		summary->untallied++;
		return true;
	}
	if (is_new) {
		++*used;
		summary->tallies = must_grow(summary->tallies, summary->tally_count, sizeof(*tally));
		tally = &summary->tallies[summary->tally_count++];
		*tally = (struct tally){
			must_strdup(comm),
			must_strdup(action),
			take_pointer(&target),
			has_hint ? must_strdup(field_text(event, "hint")) : remark_on(event, concern),
			has_hint,
			.is_refusal = text_ends_with(field_text(event, "verdict"), "deny"),
			.concern = concern,
		};
	}
	bool is_twin = text_equals(field_text(event, "qtype"), "AAAA") ||
	               text_equals(field_text(event, "source"), "predicted");
	tally->counts[is_twin] += (uint64_t)field_number(event, "count") ?: 1;
	return is_new;
}

/* Another event says more: the lookup of the name as it was typed, or under --audit the connect. */
static bool is_echo(const struct value *event)
{
	return field_is_true(event, "incidental") ||
	       (is_of_type(event, "dns") && text_equals(field_text(event, "verdict"), "would-deny"));
}

static bool is_worth_telling(const struct value *event, enum concern concern)
{
	if (concern_kinds[concern].is_alert || concern == CONCERN_REDACTED)
		return true;
	return concern_kinds[concern].severity > SEVERITY_ROUTINE && field_is_set(event, "verdict") &&
	       !is_echo(event);
}

static bool holds(const struct raw_line *line, const char *mark)
{
	return line->bytes && memmem(line->bytes, line->length, mark, strlen(mark));
}

static bool has_mark(const struct raw_line *line)
{
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (holds(line, marks[i]))
			return true;
	return false;
}

void summary_catch_up(struct summary *summary)
{
	AUTO(document_free) struct document document = { 0 };

	for (struct raw_line line; reader_next(&summary->reader, &line) > 0;) {
		summary->has_model_call = summary->has_model_call || holds(&line, "\"type\":\"llm\"");
		if (!has_mark(&line))
			continue;
		struct incident incident = { line.bytes, line.length,
			                     document_parse(&document, line.bytes, line.length),
			                     .is_new = true };

		incident.concern = concern_of(incident.fields, summary->site);
		if (is_worth_telling(incident.fields, incident.concern))
			incident.is_new = tally_event(summary, incident.fields, incident.concern);
		else if (is_of_type(incident.fields, "gap"))
			summary->gap_count += !text_equals(field_text(incident.fields, "source"), "launcher");
		else
			continue;
		for (size_t i = 0; i < summary->listener_count; i++)
			summary->listeners[i].hear(summary->listeners[i].context, &incident);
	}
}

int summary_open(struct summary *summary, int folder, struct site site, struct error *error)
{
	*summary =
	        (struct summary){ site, reader_of(openat(folder, RECORD_EVENTS_FILE, O_RDONLY | O_CLOEXEC)),
		                  .changes.fd = -1 };
	return summary->reader.fd < 0 ? FAIL_ERRNO(error, "cannot read the record") : 0;
}

static void on_change(struct watch *watch, uint32_t epoll_events)
{
	char notices[4096];

	(void)epoll_events;
	if (read(watch->fd, notices, sizeof(notices)) > 0)
		summary_catch_up(watch->context);
}

int summary_listen(struct summary *summary, struct loop *loop, struct listener listener, struct error *error)
{
	struct watch *changes = &summary->changes;

	if (summary->listener_count == LISTENERS_MAX)
		return FAIL(error, EMFILE, "the record has too many listeners");
	summary->listeners[summary->listener_count++] = listener;
	if (changes->fd >= 0)
		return 0;
	*changes = (struct watch){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC), on_change, summary };
	if (changes->fd < 0 ||
	    inotify_add_watch(changes->fd, path_of_fd(summary->reader.fd).text, IN_MODIFY) < 0 ||
	    loop_add(loop, changes, EPOLLIN) < 0)
		return FAIL_ERRNO(error, "cannot follow the record with inotify");
	return 0;
}
