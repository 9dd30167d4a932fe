/* Maven's XML, read by expat. A setting is an element that holds only text, or an attribute. */
#include <expat.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/tools/cleaner.h"

struct xml {
	struct cleaner *cleaner;
	XML_Parser parser;
	struct buffer key, text;
	/* The open elements. */
	struct element {
		size_t key_length, copy_length, group;
		bool has_children;
	} open[SETTING_DEPTH_MAX + 1];
	size_t depth;
	bool has_stopped;
};

static void stop(struct xml *xml)
{
	xml->has_stopped = true;
	XML_StopParser(xml->parser, false);
}

static void append_escaped(struct buffer *out, const char *text)
{
	for (; *text; text++)
		if (strchr("<>&\"", *text))
			buffer_printf(out, "&#%d;", *text);
		else
			buffer_append_char(out, *text);
}

static void copy_attribute(struct xml *xml, const char *name, const char *value)
{
	AUTO_FREE char *key = must_format("%s.%s", buffer_text(&xml->key), name);
	const char *kept = cleaner_judge(xml->cleaner, key, value);

	if (!kept)
		return;
	buffer_printf(&xml->cleaner->copy, " %s=\"", name);
	append_escaped(&xml->cleaner->copy, kept);
	buffer_append_char(&xml->cleaner->copy, '"');
}

static void start_element(void *context, const char *name, const char **attributes)
{
	struct xml *xml = context;
	struct cleaner *cleaner = xml->cleaner;
	struct element element = { xml->key.length, cleaner->copy.length, ++cleaner->group_count, false };

	if (xml->depth == SETTING_DEPTH_MAX ||
	    !buffer_printf(&xml->key, "%s%s", xml->depth ? "." : "", name)) {
		stop(xml);
		return;
	}
	xml->open[xml->depth].has_children = true;
	xml->open[++xml->depth] = element;
	buffer_truncate(&xml->text, 0);
	buffer_printf(&cleaner->copy, "%s%*s<%s", xml->depth > 1 ? "\n" : "", 2 * (int)xml->depth - 2, "",
	              name);
	for (; *attributes; attributes += 2)
		copy_attribute(xml, attributes[0], attributes[1]);
	buffer_append_char(&cleaner->copy, '>');
}

static void end_element(void *context, const char *name)
{
	struct xml *xml = context;
	struct cleaner *cleaner = xml->cleaner;

	if (xml->has_stopped)
		return;
	const struct element *element = &xml->open[xml->depth--];
	const char *kept = "";

	cleaner->group = xml->open[xml->depth].group;
	if (!element->has_children && xml->text.length > 0)
		kept = cleaner_judge(cleaner, buffer_text(&xml->key), text_trim(xml->text.data));
	if (kept) {
		append_escaped(&cleaner->copy, kept);
		buffer_printf(&cleaner->copy, "</%s>", name);
	} else {
		buffer_truncate(&cleaner->copy, element->copy_length);
	}
	buffer_truncate(&xml->key, element->key_length);
}

static void add_text(void *context, const char *text, int length)
{
	buffer_append(&((struct xml *)context)->text, text, (size_t)length);
}

/* An entity could give a secret another key. */
static void refuse_doctype(void *context, const char *name, const char *system_id, const char *public_id,
                           int has_subset)
{
	(void)name, (void)system_id, (void)public_id, (void)has_subset;
	stop(context);
}

bool clean_xml(struct cleaner *cleaner, char *text)
{
	struct xml xml = { cleaner, XML_ParserCreate(NULL), BUFFER_UP_TO(SETTING_KEY_MAX),
		           .text = BUFFER_UP_TO(2 * SETTINGS_SIZE_MAX) };
	/* Maven allows them before the declaration. */
	const char *start = text + strspn(text, " \t\r\n");

	if (!xml.parser)
		return false;
	XML_SetUserData(xml.parser, &xml);
	XML_SetElementHandler(xml.parser, start_element, end_element);
	XML_SetCharacterDataHandler(xml.parser, add_text);
	XML_SetStartDoctypeDeclHandler(xml.parser, refuse_doctype);
	bool is_understood = XML_Parse(xml.parser, start, (int)strlen(start), true) == XML_STATUS_OK;

	for (cleaner->line = XML_GetCurrentLineNumber(xml.parser); text < start; text++)
		cleaner->line += *text == '\n';
	buffer_append_char(&cleaner->copy, '\n');
	XML_ParserFree(xml.parser);
	buffer_free(&xml.key);
	buffer_free(&xml.text);
	return is_understood;
}
