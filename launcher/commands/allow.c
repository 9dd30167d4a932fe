/* Answering refusals: for one run, for a workspace from now on, or with a no. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/store.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/live.h"
#include "launcher/commands/saved.h"
#include "plan/plan.h"
#include "policy/queue.h"
#include "policy/spell.h"

/* A request must fit one atomic write to the FIFO. */
#define REQUEST_HINT_MAX (PIPE_BUF - 64)

enum answer {
	ANSWER_THIS_RUN,
	ANSWER_ALWAYS,
	ANSWER_NO,
};

static int read_queue(const char *fifo, struct queue *queue, struct error *error)
{
	AUTO_FREE char *path = must_format("%s" LIVE_RECORD_LINK "/" RECORD_EVENTS_FILE, fifo);

	queue_open(queue, open(path, O_RDONLY | O_CLOEXEC));
	return queue->workspace ? 0
	                        : FAIL(error, EAGAIN, "run %s has no record to read yet", path_name(fifo));
}

static int tell_run(const char *fifo, const char *verb, const char *argument, struct error *error)
{
	AUTO_FREE char *request = must_format("%s %s", verb, argument);

	if (strchr(argument, '\n') || strlen(argument) > REQUEST_HINT_MAX)
		return FAIL(error, EINVAL, "that name is too long, or has a line break");
	return live_request(fifo, request, error);
}

static int widen(const char *fifo, const struct rule *rule, struct error *error)
{
	int r = tell_run(fifo, "allow", rule->value, error);

	if (r >= 0)
		say("allowed %s in run %s", rule->value, path_name(fifo));
	return r;
}

/* Nothing is saved that the run itself could not be given. */
static int give_answer(const struct places *places, const char *fifo, const char *workspace,
                       const struct question *question, enum answer answer, struct error *error)
{
	const struct rule *rule = question->rule;

	if (answer == ANSWER_NO)
		return tell_run(fifo, "dismiss", question->hint, error);
	int r = rule->host ? widen(fifo, rule, error) : 0;
	if (r < 0 || answer == ANSWER_THIS_RUN || (r = saved_add(places, workspace, rule, error)) < 0)
		return r;
	return rule->host ? 0 : tell_run(fifo, "save", question->hint, error);
}

/* Returns false once there is nobody left to ask. */
static bool ask(const struct places *places, const char *fifo, const struct queue *queue,
                const struct question *question)
{
	const struct rule *rule = question->rule;
	const char *danger = rule_danger(rule, places->home);
	struct error error;

	say("in %s, %s tried to %s %s", queue->workspace, question->comm, question_verb(question),
	    rule->value);
	if (danger)
		say_more("warning: allowing that %s", danger);
	for (;;) {
		int letter = ask_letter(
		        rule->host
		                ? "  Allow it? [r] this run, [a] always here, [n] no, Enter to decide later: "
		                : "  Allow it from the next run? [a] always here, [n] no, Enter to decide "
		                  "later: ");
		bool is_for_run = rule->host && (letter == 'r' || letter == 't' || letter == 'y');

		if (letter == EOF || letter == 0)
			return letter == 0;
		if (!is_for_run && letter != 'a' && letter != 'n')
			continue;
		if (give_answer(places, fifo, queue->workspace, question,
		                is_for_run      ? ANSWER_THIS_RUN
		                : letter == 'a' ? ANSWER_ALWAYS
		                                : ANSWER_NO,
		                &error) < 0)
			say("%s", error.text);
		return true;
	}
}

static void put_question(const char *fifo, const struct queue *queue, const struct question *question,
                         struct json_writer *json, struct buffer *text)
{
	json_open_object(json, NULL);
	json_put_string(json, "run", path_name(fifo));
	json_put_string(json, "workspace", queue->workspace);
	json_put_string(json, "time", question->time);
	json_put_string(json, "comm", question->comm);
	json_put_string(json, question->rule->host ? "host" : "path", question->rule->value);
	json_put_string(json, "hint", question->hint);
	json_close_object(json);
	if (text->length == 0)
		output_line(text, "%-22s  %-15s  %s", "RUN", "PROCESS", "TRIED TO");
	output_line(text, "%-22s  %-15s  %s %s", path_name(fifo), question->comm, question_verb(question),
	            question->rule->value);
}

static int list_and_ask(const struct options *options, const struct places *places,
                        const struct strings *fifos, struct error *error)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO_FREE struct queue *queues = must_calloc(fifos->count + 1, sizeof(*queues));

	json_open_object(&json, NULL);
	json_open_array(&json, "waiting");
	for (size_t run = 0; run < fifos->count; run++) {
		/* A run may be starting, or have ended since it was listed. */
		(void)read_queue(fifos->items[run], &queues[run], error);
		for (size_t i = 0; i < queues[run].count; i++)
			if (question_waits(&queues[run].items[i]))
				put_question(fifos->items[run], &queues[run], &queues[run].items[i], &json,
				             &text);
		if (queues[run].is_cut)
			say("run %s was refused over %d things; agentjail report has the rest",
			    path_name(fifos->items[run]), QUEUE_LENGTH_MAX);
	}
	json_close_array(&json);
	json_close_object(&json);
	if (text.length == 0 && !options->json)
		say("no refusal waits for an answer");

	int r = options->json ? output_json(&json, 0, error) : output_text(&text, 0, error);
	bool is_asking = r >= 0 && !options->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
	for (size_t run = 0; run < fifos->count; run++) {
		for (size_t i = 0; is_asking && i < queues[run].count; i++)
			if (question_waits(&queues[run].items[i]))
				is_asking =
				        ask(places, fifos->items[run], &queues[run], &queues[run].items[i]);
		queue_free(&queues[run]);
	}
	return r;
}

/* The rule of a HOST operand, then those of the flags. */
static int gather_rules(const struct options *options, const struct places *places, struct policy *rules,
                        struct error *error)
{
	const struct strings *words = &options->words;
	int r = words->count > 1 ? policy_add(rules, KEY_HOST, words->items[words->count - 1], ORIGIN_FLAG,
	                                      "allow", NULL, error)
	                         : 0;

	for (size_t i = 0; r >= 0 && i < options->rule_count; i++) {
		const struct flag_rule *flag = &options->rules[i];
		bool is_path = rule_names_path(&(struct rule){ .key = flag->key, .value = flag->value });
		AUTO_FREE char *typed = is_path ? places_absolute(places, flag->value) : NULL;
		AUTO_FREE char *path = typed ? resolve_to_text(typed) : NULL;

		if (flag->key != KEY_HOST && !options->save && !options->revoke && !options->dismiss)
			return FAIL(error, EINVAL,
			            "a live run can be given only hosts; to have --%s from the next run on, "
			            "add --save",
			            flag->flag);
		if (flag->key == KEY_SET)
			return FAIL(error, EINVAL,
			            "a variable's value is not saved; to pass it on, give --env NAME");
		if (path && options->save && access(path, F_OK) < 0)
			return FAIL_ERRNO(error, "--%s: %s", flag->flag, path);
		r = policy_add(rules, flag->key, path ?: flag->value, ORIGIN_FLAG, "allow", NULL, error);
	}
	return r;
}

/* Acts on one run. Each question that the rule names is answered, whatever its port. */
static int answer_run(const struct options *options, const char *fifo, const struct queue *queue,
                      const struct rule *rule, struct error *error)
{
	int r = 0;

	if (rule->key == KEY_HOST && !options->dismiss)
		return widen(fifo, rule, error);
	for (const struct question *each = queue->items; r >= 0 && each && each < queue->items + queue->count;
	     each++) {
		const char *rest =
		        each->rule->key == rule->key ? text_after(each->rule->value, rule->value) : NULL;

		if (rest && (!*rest || *rest == (rule->host ? ':' : '/')))
			r = tell_run(fifo, options->dismiss ? "dismiss" : "save", each->hint, error);
	}
	return r;
}

static int answer_named_run(const struct options *options, const struct places *places,
                            const struct policy *rules, struct error *error)
{
	AUTO(queue_free) struct queue queue = QUEUE_NONE;
	AUTO_FREE char *fifo = NULL;
	int r = live_find(options->words.items[1], &fifo, error);

	if (r == -ESRCH && options->save)
		return FAIL(error, ESRCH,
		            "no live run is '%s'; in its workspace, agentjail allow --save HOST needs none",
		            options->words.items[1]);
	if (r >= 0 && (options->save || options->dismiss || options->revoke))
		r = read_queue(fifo, &queue, error);
	for (size_t i = 0; r >= 0 && i < rules->count; i++) {
		r = options->revoke ? saved_remove(places, queue.workspace, rules->rules[i], error)
		                    : answer_run(options, fifo, &queue, rules->rules[i], error);
		if (r >= 0 && options->save)
			r = saved_add(places, queue.workspace, rules->rules[i], error);
	}
	return r;
}

/* With --save, a run that cannot take the rule is named, and the others and the next ones still get it. */
static int answer_workspace(const struct options *options, const struct plan *here,
                            const struct strings *fifos, const struct rule *rule, struct error *error)
{
	bool has_run = false;
	int r = 0;

	if (options->revoke)
		return saved_remove(&here->places, here->workspace, rule, error);
	for (size_t i = 0; r >= 0 && i < fifos->count; i++) {
		AUTO(queue_free) struct queue queue = QUEUE_NONE;

		if (read_queue(fifos->items[i], &queue, error) < 0 ||
		    !text_equals(queue.workspace, here->workspace))
			continue;
		has_run = true;
		if ((r = answer_run(options, fifos->items[i], &queue, rule, error)) < 0 && options->save) {
			say("run %s: %s", path_name(fifos->items[i]), error->text);
			r = 0;
		}
	}
	if (options->save)
		return saved_add(&here->places, here->workspace, rule, error);
	return has_run ? r
	               : FAIL(error, ESRCH, "no run is live in %s; name one from agentjail ps, or add --save",
	                      here->workspace);
}

int command_allow(const struct options *options, struct error *error)
{
	AUTO(places_free) struct places places = { 0 };
	AUTO(policy_free) struct policy rules = { 0 };
	AUTO(strings_free) struct strings fifos = { 0 };
	AUTO(plan_free) struct plan here = { 0 };
	int answers = options->save + options->dismiss + options->revoke;
	int r = places_find(&places, error);

	if (r < 0 || (r = gather_rules(options, &places, &rules, error)) < 0)
		return r;
	if (answers > 1 || (answers == 1 && rules.count == 0) || options->profiles.count > 0)
		return FAIL(
		        error, EINVAL,
		        "allow takes one of --save, --dismiss and --revoke, with a host or a rule's flag");
	if (options->words.count == 3)
		return answer_named_run(options, &places, &rules, error);
	if ((r = live_list(&fifos, error)) < 0 || rules.count == 0)
		return r < 0 ? r : list_and_ask(options, &places, &fifos, error);
	/* An id is a well-formed host name too. */
	for (size_t i = 0; options->words.count == 2 && i < fifos.count; i++)
		if (text_ends_with(path_name(fifos.items[i]), options->words.items[1]))
			return FAIL(error, EINVAL, "%s is a run; add the host to allow",
			            options->words.items[1]);
	r = plan_locate(&here, options, &places, error);
	for (size_t i = 0; r >= 0 && i < rules.count; i++)
		r = answer_workspace(options, &here, &fifos, rules.rules[i], error);
	return r;
}
