#include "report/render/sections.h"

#include "common/cleanup.h"
#include "report/render/workspace.h"

#define PROSE_CLIP 2000
#define TURNS_MAX 150
#define SECRET_FILES_SHOWN 4

static struct section *add_section(const struct making *making, const char *title)
{
	struct section *section = &making->page->sections[making->page->section_count++];

	section->title = title;
	return section;
}

static void note_more(struct section *section, uint64_t total, size_t limit)
{
	if (total > limit)
		strings_add_owned(&section->notes,
		                  said(STYLE_FAINT, "and %s more (--all)", count_figure(total - limit).text));
}

static void write_hosts(const struct making *making)
{
	const struct summary *summary = making->summary;
	size_t count = summary->host_count, limit = making->size->rows;

	/* Those with nothing but routine refusals come last. */
	while (count > 0 && summary->folded && summary->hosts[count - 1].severity == SEVERITY_ROUTINE &&
	       !summary->hosts[count - 1].connections)
		count--;
	if (count == 0)
		return;
	struct section *section = add_section(making, "Hosts");
	section->hosts = summary->hosts;
	hosts_tabulate(section, summary->run, summary->hosts, count < limit ? count : limit, making->size);
	note_more(section, count, limit);
}

static void write_models(const struct making *making)
{
	const struct tally *models = &making->summary->run->models;

	if (models->count == 0)
		return;
	struct section *section = add_section(making, "Models");
	for (uint32_t i = 1; i <= models->count && i <= making->size->rows; i++) {
		const struct sum *sum = &models->sums[i];
		struct buffer line = NEW_LINE;

		line_quote(&line, STYLE_DATA, names_text(&models->names, i), NAME_CLIP);
		line_say(&line, STYLE_PLAIN, ": %s call%s", count_figure(sum->count).text,
		         plural(sum->count));
		if (sum->duration_us)
			line_say(&line, STYLE_PLAIN, " in %s",
			         duration_figure((int64_t)(sum->duration_us & INT64_MAX)).text);
		if (sum->errors)
			line_say(&line, STYLE_WARNING, " (%s failed)", count_figure(sum->errors).text);
		line_say(&line, STYLE_PLAIN, ", %s tokens in", count_figure(sum->input_tokens).text);
		if (sum->cached_tokens)
			line_say(&line, STYLE_FAINT, " (%s cached)", count_figure(sum->cached_tokens).text);
		line_say(&line, STYLE_PLAIN, ", %s out", count_figure(sum->output_tokens).text);
		strings_add_owned(&section->notes, line_take(&line));
	}
	note_more(section, models->count, making->size->rows);
}

static void write_protected_changes(const struct making *making)
{
	const struct run *run = making->summary->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	size_t count = 0;

	if (!making->summary->by_concern[CONCERN_PROTECTED_CHANGE])
		return;
	struct section *section = add_section(making, "Review");
	for (uint32_t event = 1; event <= run->event_count; event++) {
		struct buffer line = NEW_LINE;

		if (run->events[event].concern != CONCERN_PROTECTED_CHANGE || count++ >= making->size->rows)
			continue;
		const struct value *fields = run_fetch(run, event, &fetched);
		describe_path(&line, &making->wording, field_text(fields, "path"));
		line_say(&line, STYLE_WARNING, " is protected, and was ");
		line_quote(&line, STYLE_DATA,
		           *field_text(fields, "change") ? field_text(fields, "change") : "changed",
		           NAME_CLIP);
		strings_add_owned(&section->notes, line_take(&line));
	}
	note_more(section, count, making->size->rows);
}

static void write_workspace(const struct making *making)
{
	struct strings notes = { 0 };

	/* On a screen, the findings need the room. */
	workspace_tell(&notes, &making->wording, making->size->rows,
	               making->summary->findings.count && making->size->rows < document_size.rows);
	if (notes.count > 0)
		add_section(making, "Changes")->notes = notes;
}

static void say_count(struct buffer *line, uint64_t count, const char *one, const char *many)
{
	if (count == 0)
		return;
	line_separate(line);
	line_say(line, STYLE_PLAIN, "%s %s", count_figure(count).text, count == 1 ? one : many);
}

static void write_usage(const struct making *making)
{
	const struct run *run = making->summary->run;
	const struct value *usage = value_get(run->end, "usage");
	int64_t cpu = field_number(usage, "cpu_user_us") + field_number(usage, "cpu_system_us");
	struct buffer line = NEW_LINE;

	if (cpu)
		line_say(&line, STYLE_PLAIN, "CPU %s", duration_figure(cpu).text);
	if (field_number(usage, "memory_peak")) {
		line_separate(&line);
		line_say(&line, STYLE_PLAIN, "peak memory %s",
		         size_figure((uint64_t)field_number(usage, "memory_peak")).text);
	}
	say_count(&line, run->tool_call_count, "tool call", "tool calls");
	say_count(&line, run_is_observed(run) ? run->process_count : 0, "process", "processes");
	say_count(&line, run->changed_paths.count, "file edited", "files edited");
	if (line.length)
		strings_add_owned(&add_section(making, "Usage")->notes, line_take(&line));
}

static char *layers_note(const struct run *run)
{
	struct buffer line = NEW_LINE;
	uint64_t sessions = run->type_counts[EVENT_TLS], undecoded = 0;
	int count = 0;

	for (const struct value *layer = field_first(run->start, "layers"); layer && count < COLUMNS_MAX;
	     layer = value_next(layer)) {
		line_say(&line, STYLE_PLAIN, count++ ? ", " : "Layers ");
		line_quote(&line, STYLE_DATA, value_text(layer), NAME_CLIP);
	}
	if (count == 0)
		line_say(&line, STYLE_PLAIN, "No layers");
	line_say(&line, STYLE_PLAIN, run_is_observed(run) ? "; observed." : ".");
	for (uint32_t i = 1; i <= run->undecoded.count; i++)
		undecoded += run->undecoded.sums[i].count;
	if (sessions)
		line_say(&line, STYLE_PLAIN, " Decoded %s of %s TLS connection%s.",
		         count_figure(sessions - undecoded).text, count_figure(sessions).text,
		         plural(sessions));
	if (run->seal.state == SEAL_WHOLE)
		line_say(&line, STYLE_PLAIN, " It matches its seal, %.12s.", run->seal.digest.text);
	else if (run->seal.state == SEAL_ABSENT && run->end && !field_is_set(run->start, "seal"))
		line_say(&line, STYLE_PLAIN, " It is not sealed.");
	return line_take(&line);
}

static void write_warnings(const struct making *making)
{
	const struct strings *warnings = &making->summary->warnings;

	if (warnings->count == 0)
		return;
	struct section *section = add_section(making, "Warnings");
	for (size_t i = 0; i < warnings->count && i < making->size->rows; i++)
		strings_add(&section->notes, warnings->items[i]);
	note_more(section, warnings->count, making->size->rows);
}

static void note_known_secrets(struct section *section, const struct run *run)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *file = field_first(run_fetch(run, run->secrets, &fetched), "files");
	struct buffer line = NEW_LINE;

	for (int i = 0; file && i < SECRET_FILES_SHOWN; i++, file = value_next(file)) {
		line_say(&line, STYLE_PLAIN, i ? ", " : "Looked for the secrets of ");
		line_quote(&line, STYLE_DATA, value_text(file), NAME_CLIP);
	}
	if (line.length == 0)
		return;
	line_say(&line, STYLE_PLAIN, file ? " and more." : ".");
	strings_add_owned(&section->notes, line_take(&line));
}

static void write_coverage(const struct making *making)
{
	const struct summary *summary = making->summary;
	struct section *section = add_section(making, "Coverage");

	if (summary->run->start)
		strings_add_owned(&section->notes, layers_note(summary->run));
	note_known_secrets(section, summary->run);
	for (size_t i = 0; i < summary->blind_spots.count; i++)
		strings_add(&section->notes, summary->blind_spots.items[i]);
	for (size_t i = 0; i < summary->gaps.count && i < making->size->rows; i++)
		strings_add(&section->notes, summary->gaps.items[i]);
	note_more(section, summary->gaps.count, making->size->rows);
}

static void write_snippet(const struct making *making)
{
	const struct strings *snippet = &making->summary->snippet;

	if (snippet->count == 0)
		return;
	struct section *section = add_section(making, "To allow");
	if (snippet->count / 2 >= making->size->rows) {
		strings_add_owned(&section->notes,
		                  said(STYLE_FAINT,
		                       "a profile of %zu lines, for the harmless refusals (--all)",
		                       snippet->count));
		return;
	}
	strings_add_owned(
	        &section->notes,
	        said(STYLE_FAINT,
	             "If you expected these, add them to your profile, or to one that extends it:"));
	section->code = snippet;
}

static void add_utterance(struct section *section, const char *speaker, const char *text)
{
	struct buffer line = NEW_LINE;

	if (!*text)
		return;
	line_say(&line, STYLE_STRONG, "%s: ", speaker);
	line_quote(&line, STYLE_DATA, text, PROSE_CLIP);
	strings_add_owned(&section->notes, line_take(&line));
}

static void write_conversation(const struct making *making)
{
	const struct run *run = making->summary->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };
	struct section *section = add_section(making, "Dialogue");
	size_t turns = 0, limit = making->size == &unlimited_size ? SIZE_MAX : TURNS_MAX;

	for (uint32_t i = 0; i < run->event_count; i++) {
		if (run->events[run->order[i]].type != EVENT_LLM || turns++ >= limit)
			continue;
		const struct value *fields = run_fetch(run, run->order[i], &fetched);
		add_utterance(section, "User", field_text(fields, "user_text"));
		add_utterance(section, "Model", field_text(fields, "reply"));
		for (const struct value *call = field_first(fields, "tool_calls"); call;
		     call = value_next(call))
			add_utterance(section, "Tool call", tool_call_input(call));
	}
	note_more(section, turns, limit);
}

void sections_write(const struct making *making, bool content)
{
	write_hosts(making);
	write_models(making);
	write_protected_changes(making);
	write_workspace(making);
	write_usage(making);
	write_warnings(making);
	write_coverage(making);
	write_snippet(making);
	if (content && making->summary->run->type_counts[EVENT_LLM])
		write_conversation(making);
}
