/* Reads the input as a record and makes a view of it. Jansson checks the parser, and no output may
 * hold a control character. */
#include <jansson.h>
#include <string.h>
#include <sys/mman.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "report/export/protobuf.h"
#include "report/export/spans.h"
#include "report/render/views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void compare(const json_t *expected, const struct value *value)
{
	size_t count = 0;

	require(value);
	if (json_is_string(expected))
		require(value->text && strcmp(value->text, json_string_value(expected)) == 0);
	if (json_is_integer(expected) && json_integer_value(expected) != INT64_MIN)
		require(value->type == VALUE_NUMBER && value->number == json_integer_value(expected));
	for (const struct value *member = value_first(value); member; member = value_next(member), count++)
		compare(member->key ? json_object_get(expected, member->key)
		                    : json_array_get(expected, count),
		        member);
	require(count == json_object_size(expected) + json_array_size(expected));
}

/* Ours takes more than Jansson does, such as invalid UTF-8, but for its limit on depth never less. */
static void check_parser(const char *line, size_t length)
{
	AUTO(document_free) struct document document = { 0 };
	json_t *expected = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
	const struct value *value = document_parse(&document, line, length);
	size_t brackets = 0;

	for (size_t i = 0; i < length; i++)
		brackets += line[i] == '[' || line[i] == '{';
	if (json_is_object(expected) && !memchr(line, 0, length) && (value || brackets < 64))
		compare(expected, value);
	json_decref(expected);
}

static void write_spans(const struct summary *summary)
{
	const struct run *run = summary->run;
	struct spans spans = { run, true, 100, BUFFER_UP_TO(1 << 24), 0 };

	span_of_run(&spans, summary);
	for (uint32_t i = 1; i <= run->event_count; i++)
		span_of_event(&spans, i, i - 1);
	for (uint32_t i = 1; i <= run->process_count; i++)
		span_of_process(&spans, i);
	for (uint32_t i = 1; i <= run->connection_count; i++)
		span_of_connection(&spans, i);
	for (uint32_t i = 1; i <= run->tool_call_count; i++)
		span_of_tool_call(&spans, i);
	buffer_free(&spans.out);
}

/* One for each input, so that the search is not spent on making them all. */
static void write_view(FILE *out, const struct summary *summary, size_t choice)
{
	const struct run *run = summary->run;
	const struct view view = { run, { .out = out, .width = 60 }, false, 40, true };
	const struct filter all = { 0 };
	AUTO(fetched_free) struct fetched fetched = { 0 };
	AUTO(page_free) struct page page = { 0 };
	struct error ignored;

	switch (choice % 7) {
	case 0:
		page_make(&page, summary, &document_size, true);
		render_markdown(out, &page);
		break;
	case 1:
		render_screen(&view.printer, 24, summary, true);
		break;
	case 2:
		render_json(out, summary, true);
		break;
	case 3:
		put_html_data(out, summary, &all, true);
		break;
	case 4:
		print_tree(&view, &all);
		print_exchange(&view, "1", &ignored);
		break;
	case 5:
		for (uint32_t event = 1; event <= run->event_count; event++)
			print_event(&view, event, &fetched);
		break;
	default:
		if (run->event_count)
			write_spans(summary);
	}
}

static void check_outputs(const struct run *run, size_t choice)
{
	AUTO(summary_free) struct summary summary;
	AUTO_FREE char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	summary_make(&summary, run, choice % 2);
	write_view(out, &summary, choice);
	fclose(out);
	for (size_t i = 0; i < length; i++)
		require((uint8_t)text[i] >= ' ' || text[i] == '\n');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *end = (const char *)data + size;
	AUTO(run_free) struct run run;
	struct error error;

	for (const char *line = (const char *)data, *stop; (stop = memchr(line, '\n', end - line));
	     line = stop + 1)
		check_parser(line, stop - line);
	/* As a receiver's answer. */
	protobuf_find(CURSOR_OVER(data, size), 2, NULL);

	/* This fails, and leaves an empty index to read a file in memory into. */
	run_open(&run, "/nonexistent", &error);
	run.reader.fd = memfd_create("record", MFD_CLOEXEC);
	require(write_all(run.reader.fd, data, size) == 0);
	if (run_read(&run, UINT64_MAX, &error) >= 0) {
		run_link(&run);
		check_outputs(&run, size);
	}
	return 0;
}
