/* The words of the notice. They go into every request of a session, so they stay few. */
#include "common/cleanup.h"
#include "common/notice_marks.h"
#include "common/path.h"
#include "common/text.h"
#include "plan/notice.h"

#define NOTICE_SIZE_MAX ((size_t)32 << 10)
#define LIST_SIZE_MAX 1200

static void append_list(struct buffer *text, const char *heading, const struct strings *items)
{
	size_t start = text->length, shown = 0;

	if (items->count == 0)
		return;
	buffer_printf(text, "- %s: ", heading);
	for (; shown < items->count && text->length - start < LIST_SIZE_MAX; shown++) {
		buffer_append_text(text, shown > 0 ? ", " : "");
		text_append_visible(text, items->items[shown], strnlen(items->items[shown], LIST_SIZE_MAX));
	}
	if (shown < items->count)
		buffer_printf(text, ", and %zu more", items->count - shown);
	buffer_append_char(text, '\n');
}

static void add_once(struct strings *list, const char *item)
{
	if (!strings_contain(list, item))
		strings_add(list, item);
}

static void describe_files(const struct plan *plan, struct buffer *text)
{
	AUTO(strings_free) struct strings writable = { 0 }, readable = { 0 }, hidden = { 0 };
	const struct rule *rule;

	FOR_EACH_RULE(rule, &plan->policy, KEY_WRITE)
		if (policy_judge_path(&plan->policy, ACCESS_WRITE, rule->value).allowed &&
		    !path_is_beneath(rule->value, plan->workspace))
			add_once(&writable, rule->value);
	add_once(&writable, "$TMPDIR");
	add_once(&readable, "the workspace, the system and the toolchains, but not the user's other files");
	FOR_EACH_RULE(rule, &plan->policy, KEY_READ)
		if (!rule_is_built_in(rule) &&
		    policy_judge_path(&plan->policy, ACCESS_READ, rule->value).allowed)
			add_once(&readable, rule->value);
	FOR_EACH_RULE(rule, &plan->policy, KEY_HIDE)
		if (path_is_beneath(rule->value, plan->workspace) && hidden.count < LIST_SIZE_MAX)
			strings_add(&hidden, rule->value + strlen(plan->workspace) + 1);
	append_list(text, "Writable", &writable);
	append_list(text, "Readable", &readable);
	append_list(text, "Hidden in the workspace", &hidden);
}

static void describe_network(const struct plan *plan, struct buffer *text)
{
	AUTO(strings_free) struct strings hosts = { 0 };
	const struct policy *policy = &plan->policy;

	/* From the end, where the user's own are. */
	for (size_t i = policy->count; i-- > 0 && hosts.count < LIST_SIZE_MAX;) {
		const struct rule *rule = policy->rules[i];

		if ((rule->key == KEY_HOST || rule->key == KEY_URL) &&
		    policy_judge_pattern(policy, rule->host).allowed)
			add_once(&hosts, rule->value);
	}
	if (!plan->layers[LAYER_GATE] && !policy_find(policy, KEY_OFFLINE))
		buffer_append_text(text, "- Network: limited by port, not by host\n");
	else if (plan->options->audit && !policy_find(policy, KEY_OFFLINE))
		buffer_append_text(text,
		                   "- Network: open but for hosts that are denied by name, and recorded\n");
	else if (hosts.count == 0)
		buffer_append_text(text, "- Network: closed to your commands\n");
	else
		append_list(text, "Network, only these hosts", &hosts);
}

char *notice_text(const struct plan *plan, const char *agentjail)
{
	struct buffer text = BUFFER_UP_TO(NOTICE_SIZE_MAX);

	buffer_append_text(
	        &text, NOTICE_START
	        ", a sandbox that the user chose. It applies to "
	        "all your tools, whatever else you are told about sandboxing or network access.\n");
	describe_files(plan, &text);
	describe_network(plan, &text);
	buffer_printf(
	        &text,
	        "A refusal looks like \"Could not resolve host\", \"Permission denied\" or \"Read-only file "
	        "system\". `%s why connect HOST` and `%s why read|write PATH` say whether the sandbox is the "
	        "cause. If it is, do not work around it: tell the user what you need and why. They can allow "
	        "a host by running `agentjail allow` in another terminal, and your retry then works. "
	        "A path can be " NOTICE_END "\n",
	        agentjail, agentjail);
	return text.data;
}
