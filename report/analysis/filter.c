#include "report/analysis/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/units.h"

int parse_choices(const char *list, const char *const *names, size_t count, unsigned *bits,
                  struct error *error)
{
	AUTO_FREE char *copy = must_strdup(list);
	AUTO(buffer_free) struct buffer choices = BUFFER_UP_TO(sizeof(error->text));

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		uint8_t position = name_position(names, count, name);

		*bits |= 1U << position;
		if (position)
			continue;
		for (size_t i = 1; i < count; i++)
			buffer_printf(&choices, "%s%s", i > 1 ? ", " : "", names[i]);
		return FAIL(error, EINVAL, "\"%s\" is not one of %s", name, buffer_text(&choices));
	}
	return 0;
}

int parse_choice(const char *name, const char *const *names, size_t count, uint8_t *choice,
                 struct error *error)
{
	unsigned bits = 0;
	int r = parse_choices(name, names, count, &bits, error);

	*choice = name_position(names, count, name);
	return r < 0 || *choice ? r : FAIL(error, EINVAL, "\"%s\" is more than one choice", name);
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->processes.count && !filter->hosts.count && !filter->types && !filter->outcomes;
}

static bool accepts_process(const struct strings *wanted, const struct run *run, const struct event *event)
{
	const struct process *process = &run->processes[event->process];
	const char *name = names_text(&run->commands, event->actor ?: process->name);

	for (size_t i = 0; event->process && i < wanted->count; i++) {
		uint64_t pid;

		if (parse_number(wanted->items[i], UINT32_MAX, &pid)
		            ? pid == process->pid
		            : fnmatch(wanted->items[i], name, 0) == 0)
			return true;
	}
	return wanted->count == 0;
}

bool host_matches(const char *pattern, const char *host)
{
	const char *colon = strrchr(host, ':');

	if (fnmatch(pattern, host, FNM_CASEFOLD) == 0 || strcmp(pattern, host) == 0)
		return *host != '\0';
	bool is_bracketed = *host == '[' && colon > host + 1;
	if (!colon || (!is_bracketed && colon != strchr(host, ':')))
		return false;
	AUTO_FREE char *name =
	        must_strndup(host + is_bracketed, (size_t)(colon - host) - (is_bracketed ? 2 : 0));
	return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static bool accepts_host(const struct strings *wanted, const struct run *run, const struct event *event)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (host_matches(wanted->items[i], names_text(&run->hosts, event_host(run, event))) ||
		    host_matches(wanted->items[i], names_text(&run->hosts, event->host)))
			return true;
	return wanted->count == 0;
}

bool filter_accepts(const struct filter *filter, const struct run *run, uint32_t event)
{
	const struct event *tested = &run->events[event];

	return (!filter->types || filter->types >> tested->type & 1) &&
	       (!filter->outcomes || filter->outcomes >> tested->outcome & 1) &&
	       accepts_process(&filter->processes, run, tested) && accepts_host(&filter->hosts, run, tested);
}

void filter_free(struct filter *filter)
{
	strings_free(&filter->processes);
	strings_free(&filter->hosts);
}
