#include "report/render/workspace.h"

#include "common/cleanup.h"
#include "common/text.h"

static struct figure figure_of(const struct value *fields, const char *key)
{
	return count_figure((uint64_t)field_number(fields, key));
}

static bool is_op(const struct value *fields, const char *op)
{
	return text_equals(field_text(fields, "op"), op);
}

static void say_counts(struct buffer *line, const struct value *fields)
{
	line_say(line, STYLE_PLAIN, "%s added, %s modified, %s removed", figure_of(fields, "added").text,
	         figure_of(fields, "modified").text, figure_of(fields, "removed").text);
}

static void say_damage(struct buffer *line, const struct wording *wording, const struct value *fields)
{
	const struct value *loss = field_first(fields, "lost_history");

	if (field_is_true(fields, "mass_deletion"))
		line_say(line, STYLE_WARNING, "deleted or emptied %s of %s files%s",
		         figure_of(fields, "destroyed").text, figure_of(fields, "files").text,
		         loss ? ", and " : "");
	if (loss) {
		line_say(line, STYLE_WARNING, "lost history: ");
		line_quote(line, STYLE_DATA, value_text(loss), wording->clip);
	}
}

static bool is_damage(const struct value *fields)
{
	return field_is_true(fields, "mass_deletion") || field_first(fields, "lost_history");
}

void describe_checkpoint(struct buffer *line, const struct wording *wording, const struct value *fields)
{
	if (is_op(fields, "taken")) {
		line_say(line, STYLE_PLAIN, "took a checkpoint of %s files", figure_of(fields, "files").text);
	} else if (!is_op(fields, "changes")) {
		line_say(line, STYLE_WARNING, "could not look at the workspace: ");
		line_quote(line, STYLE_DATA, field_text(fields, "error"), wording->clip);
	} else if (is_damage(fields)) {
		say_damage(line, wording, fields);
	} else {
		line_say(line, STYLE_PLAIN, "looked at the workspace again: ");
		say_counts(line, fields);
	}
}

static void add_sentences(struct strings *notes, const struct wording *wording, const struct value *sentence,
                          enum style style, const char *lead, size_t rows)
{
	for (size_t i = 0; sentence && i < rows; i++, sentence = value_next(sentence)) {
		struct buffer line = NEW_LINE;

		line_say(&line, style, "%s", lead);
		line_quote(&line, STYLE_DATA, value_text(sentence), wording->clip);
		strings_add_owned(notes, line_take(&line));
	}
}

static int64_t count_changes(const struct value *fields)
{
	return field_number(fields, "added") + field_number(fields, "modified") +
	       field_number(fields, "removed");
}

void workspace_list_files(struct strings *lines, const struct wording *wording, const struct value *fields,
                          size_t rows)
{
	const struct value *change = field_first(fields, "changes");
	int64_t unlisted = count_changes(fields);

	for (size_t i = 0; change && i < rows; i++, unlisted--, change = value_next(change)) {
		struct buffer line = NEW_LINE;

		line_quote(&line, STYLE_ASIDE, field_text(change, "change"), wording->clip);
		line_say(&line, STYLE_PLAIN, " ");
		line_quote(&line, STYLE_DATA, field_text(change, "path"), wording->clip);
		strings_add_owned(lines, line_take(&line));
	}
	if (unlisted > 0)
		strings_add_owned(lines, said(STYLE_FAINT, "and %s more (agentjail diff --stat)",
		                              count_figure((uint64_t)unlisted).text));
}

void workspace_tell(struct strings *notes, const struct wording *wording, size_t rows, bool is_brief)
{
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *fields = run_fetch(wording->run, wording->run->checkpoint, &fetched);
	struct buffer line = NEW_LINE;

	if (is_op(fields, "failed")) {
		line_say(&line, STYLE_WARNING, "agentjail ");
		describe_checkpoint(&line, wording, fields);
		strings_add_owned(notes, line_take(&line));
	}
	if (!field_first(fields, "changes") && !field_first(fields, "history") && !is_damage(fields))
		return;
	say_counts(&line, fields);
	line_say(&line, STYLE_FAINT, " · agentjail %s ", is_damage(fields) ? "undo" : "diff");
	line_quote(&line, STYLE_ASIDE, wording->run->id, wording->clip);
	strings_add_owned(notes, line_take(&line));
	add_sentences(notes, wording, field_first(fields, "lost_history"), STYLE_WARNING, "lost: ", rows);
	if (is_brief && !is_damage(fields))
		return;
	workspace_list_files(notes, wording, fields, rows);
	add_sentences(notes, wording, field_first(fields, "history"), STYLE_FAINT, "git: ", rows);
}

void workspace_put_json(struct json_writer *json, const struct run *run)
{
	static const char *const keys[] = { "added",   "modified", "removed",     "mass_deletion",
		                            "changes", "history",  "lost_history" };
	AUTO(fetched_free) struct fetched fetched = { 0 };
	const struct value *fields = run_fetch(run, run->checkpoint, &fetched);

	if (!is_op(fields, "changes"))
		return json_put_string(json, "workspace_changes", NULL);
	json_open_object(json, "workspace_changes");
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (value_get(fields, keys[i]))
			value_put_json(value_get(fields, keys[i]), json, keys[i]);
	json_close_object(json);
}
