/* libyaml's events pass from its parser to its emitter, but for the values that are withheld. */
#include <string.h>
#include <yaml.h>

#include "common/cleanup.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/secrets.h"

struct yaml {
	struct cleaner *cleaner;
	yaml_parser_t parser;
	yaml_emitter_t emitter;
	/* Of the value being read. */
	struct buffer key;
};

static int append_output(void *copy, unsigned char *bytes, size_t length)
{
	return buffer_append(copy, bytes, length);
}

static bool next_event(struct yaml *yaml, yaml_event_t *event)
{
	bool is_read = yaml_parser_parse(&yaml->parser, event);

	yaml->cleaner->line = (is_read ? event->start_mark : yaml->parser.problem_mark).line + 1;
	/* An alias could give a secret another key. */
	return is_read && event->type != YAML_ALIAS_EVENT && event->type != YAML_NO_EVENT &&
	       (event->type != YAML_SCALAR_EVENT ||
	        !memchr(event->data.scalar.value, 0, event->data.scalar.length));
}

/* The emitter takes the event over. `event` may be NULL. */
static bool emit(struct yaml *yaml, yaml_event_t *event)
{
	if (!event)
		return true;
	yaml_event_t taken = *event;

	*event = (yaml_event_t){ 0 };
	return yaml_emitter_emit(&yaml->emitter, &taken);
}

static bool copy_scalar(struct yaml *yaml, yaml_event_t *key, yaml_event_t *event)
{
	const char *value = (const char *)event->data.scalar.value;

	/* Text with no key could be anything. */
	if (yaml->key.length == 0 && *value)
		return false;
	const char *kept = cleaner_judge(yaml->cleaner, buffer_text(&yaml->key), value);

	if (kept && kept != value) {
		yaml_event_delete(event);
		if (!yaml_scalar_event_initialize(event, NULL, NULL, (const yaml_char_t *)kept, -1, true,
		                                  true, YAML_ANY_SCALAR_STYLE))
			return false;
	}
	return !kept || (emit(yaml, key) && emit(yaml, event));
}

static bool extend_key(struct yaml *yaml, const yaml_event_t *event)
{
	if (event->type != YAML_SCALAR_EVENT ||
	    !buffer_printf(&yaml->key, "%s%s", yaml->key.length ? "." : "", event->data.scalar.value))
		return false;
	const char *name = (const char *)event->data.scalar.value;
	AUTO_FREE char *plain = urls_without_logins(name);
	return strlen(plain) == strlen(name) && !value_holds_secret(name);
}

/* Copies what `event` starts: a scalar, a collection, a document or the stream.
 * SETTING_DEPTH_MAX bounds the recursion. */
static bool copy_node(struct yaml *yaml, yaml_event_t *key, yaml_event_t *event, unsigned depth)
{
	struct cleaner *cleaner = yaml->cleaner;
	bool is_mapping = event->type == YAML_MAPPING_START_EVENT;
	/* In libyaml's enum, each end follows its start. */
	yaml_event_type_t end = event->type + 1;
	size_t key_length = yaml->key.length, outer_group = cleaner->group;

	if (event->type == YAML_SCALAR_EVENT)
		return copy_scalar(yaml, key, event);
	if (depth == SETTING_DEPTH_MAX || !emit(yaml, key) || !emit(yaml, event))
		return false;
	if (is_mapping)
		cleaner->group = ++cleaner->group_count;
	while (!cleaner->is_over_limit) {
		AUTO(yaml_event_delete) yaml_event_t first = { 0 }, second = { 0 };

		if (!next_event(yaml, &first))
			return false;
		if (first.type == end) {
			cleaner->group = outer_group;
			return emit(yaml, &first);
		}
		if (is_mapping ? !extend_key(yaml, &first) || !next_event(yaml, &second) ||
		                         !copy_node(yaml, &first, &second, depth + 1)
		               : !copy_node(yaml, NULL, &first, depth + 1))
			return false;
		buffer_truncate(&yaml->key, key_length);
	}
	return false;
}

bool clean_yaml(struct cleaner *cleaner, char *text)
{
	struct yaml yaml = { .cleaner = cleaner, .key = BUFFER_UP_TO(SETTING_KEY_MAX) };
	AUTO(yaml_event_delete) yaml_event_t start = { 0 };
	bool is_understood = yaml_parser_initialize(&yaml.parser) && yaml_emitter_initialize(&yaml.emitter);

	if (is_understood) {
		yaml_parser_set_input_string(&yaml.parser, (const unsigned char *)text, strlen(text));
		yaml_emitter_set_output(&yaml.emitter, append_output, &cleaner->copy);
		yaml_emitter_set_unicode(&yaml.emitter, true);
		yaml_emitter_set_width(&yaml.emitter, -1);
		is_understood = next_event(&yaml, &start) && copy_node(&yaml, NULL, &start, 0);
	}
	yaml_emitter_delete(&yaml.emitter);
	yaml_parser_delete(&yaml.parser);
	buffer_free(&yaml.key);
	return is_understood;
}
