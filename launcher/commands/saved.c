/* The file is the user's to edit too, so a change adds or removes lines and leaves the rest as it is. */
#include "launcher/commands/saved.h"

#include "common/cleanup.h"
#include "common/text.h"
#include "plan/remembered.h"
#include "policy/keys.h"
#include "policy/profile.h"
#include "policy/spell.h"

struct edit {
	char *path;
	int lock;
	struct buffer text;
	/* The rule's line. */
	char *line;
	/* The numbers of the lines that say the same. */
	struct entries same;
};

static void edit_free(struct edit *edit)
{
	free(edit->path);
	close_fd(&edit->lock);
	buffer_free(&edit->text);
	free(edit->line);
	free(edit->same.items);
}

static int find_same(struct edit *edit, const char *section, struct error *error)
{
	AUTO(entries_free) struct entries present = { 0 }, wanted = { 0 };
	AUTO_FREE char *alone = must_format("[%s]\n%s\n", section, edit->line);
	int r = profile_parse(edit->path, buffer_text(&edit->text), edit->text.length, &present, error);

	if (r < 0 || (r = profile_parse("the rule", alone, strlen(alone), &wanted, error)) < 0)
		return r;
	for (size_t i = 0; i < present.count; i++) {
		if (present.items[i].key != wanted.items[0].key ||
		    !text_equals(present.items[i].value, wanted.items[0].value))
			continue;
		edit->same.items =
		        must_grow(edit->same.items, edit->same.count, sizeof(struct profile_entry));
		edit->same.items[edit->same.count++] =
		        (struct profile_entry){ .line = present.items[i].line };
	}
	return 0;
}

static int edit_begin(struct edit *edit, const struct places *places, const char *workspace,
                      const struct rule *rule, struct error *error)
{
	AUTO_FREE char *value = rule_spell(rule, workspace, places->home);
	const struct key_info *key = &key_table[rule->key];

	*edit = (struct edit){ remembered_path(places, REMEMBERED_RULES, workspace), -1,
		               .text = BUFFER_UP_TO(PROFILE_SIZE_MAX / 2) };
	if (!value)
		return FAIL(error, EINVAL, "%s cannot be written in a profile; pass it as a flag",
		            rule->value);
	/* A path that is removed later must not stop every run. */
	edit->line = must_format("%s = %s%s", key->name, rule_names_path(rule) ? "?" : "", value);
	if ((edit->lock = remembered_lock(edit->path, error)) < 0)
		return edit->lock;
	int r = remembered_read(edit->path, workspace, &edit->text, error);
	return r < 0 ? r : find_same(edit, key->section, error);
}

int saved_add(const struct places *places, const char *workspace, const struct rule *rule,
              struct error *error)
{
	AUTO(edit_free) struct edit edit;
	int r = edit_begin(&edit, places, workspace, rule, error);

	if (r >= 0 && edit.same.count == 0) {
		bool is_open_line = edit.text.length > 0 && edit.text.data[edit.text.length - 1] != '\n';

		buffer_printf(&edit.text, "%s[%s]\n%s\n", is_open_line ? "\n" : "",
		              key_table[rule->key].section, edit.line);
		r = remembered_write(edit.path, workspace, &edit.text, error);
	}
	if (r >= 0)
		say("saved for %s%s: %s", workspace, rule->key == KEY_HOST ? "" : ", from its next run",
		    edit.line);
	return r;
}

int saved_remove(const struct places *places, const char *workspace, const struct rule *rule,
                 struct error *error)
{
	AUTO(edit_free) struct edit edit;
	AUTO(buffer_free) struct buffer kept = BUFFER_UP_TO(PROFILE_SIZE_MAX);
	int r = edit_begin(&edit, places, workspace, rule, error);

	if (r < 0)
		return r;
	if (edit.same.count == 0)
		return FAIL(error, ENOENT, "'%s' is not saved for %s; see agentjail show", edit.line,
		            workspace);
	const char *line = edit.text.data;
	for (size_t number = 1, next = 0, length; *line; number++, line += length) {
		length = strcspn(line, "\r\n");
		length += text_after(line + length, "\r\n") ? 2 : line[length] ? 1 : 0;
		if (next < edit.same.count && edit.same.items[next].line == number)
			next++;
		else
			buffer_append(&kept, line, length);
	}
	if ((r = remembered_write(edit.path, workspace, &kept, error)) >= 0)
		say("no longer saved for %s, from its next run: %s", workspace, edit.line);
	return r;
}
