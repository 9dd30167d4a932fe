/* Runs a trusted command with wide grants, and writes a profile for what it used. */
#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/learn_needs.h"
#include "launcher/supervisor/machine.h"
#include "launcher/supervisor/run.h"
#include "policy/environment.h"
#include "policy/spell.h"

/* It has no network, so every host in the result is one that the command used. */
#define DEFAULT_BASE "workspace"

struct writer {
	const struct plan *baseline;
	struct buffer out;
	const char *section;
};

/* Goes into the profile as a comment, and to the user at once. */
static void warn(struct writer *writer, const char *subject, const char *warning)
{
	output_line(&writer->out, "# WARNING: %s %s", subject, warning);
	say("warning: %s %s", subject, warning);
}

static const char *danger_of(const struct plan *baseline, const struct rule *rule)
{
	const char *home = baseline->places.home;

	if (key_table[rule->key].restricts || !rule_names_path(rule))
		return NULL;
	return rule_danger(rule, home)
	               ?: folder_holds_credential(rule->value, home) ? "may hold credentials"
	                                                             : NULL;
}

static void write_rule(struct writer *writer, const struct rule *rule)
{
	const struct key_info *key = &key_table[rule->key];
	AUTO_FREE char *value = rule_spell(rule, writer->baseline->workspace, writer->baseline->places.home),
	               *shown = rule_shown_value(&writer->baseline->policy, rule);
	const char *danger = danger_of(writer->baseline, rule);

	if (!text_equals(writer->section, key->section))
		buffer_printf(&writer->out, "\n[%s]\n", writer->section = key->section);
	if (!text_equals(shown, rule->value)) {
		output_line(&writer->out, "pass = %.*s", (int)strcspn(shown, "="), shown);
	} else if (!value) {
		warn(writer, rule->value, "cannot be written in a profile; pass it as a flag");
	} else {
		if (danger)
			warn(writer, value, danger);
		output_line(&writer->out, "%s = %s", key->name, value);
	}
}

static void write_profile(struct writer *writer, const struct needs *needs, const struct policy *learned,
                          int status)
{
	const struct plan *baseline = writer->baseline;
	const struct strings *bases = &baseline->options->profiles;
	const struct rule *rule;

	output_line(&writer->out,
	            "# Learned from one run of %s. Variables are not learned: name them with `pass`.",
	            path_name(baseline->options->command[0]));
	if (status != 0)
		warn(writer, "the command", "failed, so it may need more than this");
	if (needs->is_cut)
		warn(writer, "the command",
		     "used more paths or hosts than are kept, so it may need more than this");
	if (needs->used_udp)
		warn(writer, "the command", "was refused UDP; `udp = yes` allows that, to every host");
	buffer_append_text(&writer->out, "\n[profile]\n");
	for (size_t i = 0; i < bases->count; i++) {
		AUTO_FREE char *file = strchr(bases->items[i], '/')
		                               ? places_absolute(&baseline->places, bases->items[i])
		                               : NULL;
		write_rule(writer,
		           &(struct rule){ .key = KEY_EXTENDS, .value = file ? file : bases->items[i] });
	}
	for (enum key key = 0; key < KEY_COUNT; key++) {
		FOR_EACH_RULE(rule, &baseline->policy, key)
			if (rule->origin_kind == ORIGIN_FLAG)
				write_rule(writer, rule);
		FOR_EACH_RULE(rule, learned, key)
			write_rule(writer, rule);
	}
}

/* With no file, the profile has standard output to itself, and the command gets standard error. */
static int open_output(const char *path, struct error *error)
{
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)
	              : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0 || (!path && dup2(STDERR_FILENO, STDOUT_FILENO) < 0))
		return FAIL_ERRNO(error, "cannot write %s", path ? path : "the output");
	return fd;
}

static int learn(const struct options *options, const struct plan *baseline, int output, struct error *error)
{
	AUTO(needs_free) struct needs needs = { .baseline = baseline, .started_us = time_now_us() };
	AUTO(policy_free) struct policy learned = { 0 };
	struct writer writer = { baseline, BUFFER_UP_TO(OUTPUT_SIZE_MAX), "profile" };
	struct options widened = *options;

	widened.learning = widened.audit = true;
	int status = run_command(&widened, &(struct decision_hook){ needs_note_decision, &needs }, error);
	if (status < 0)
		return status;
	needs_reduce(&needs, &learned);
	write_profile(&writer, &needs, &learned, status);

	int r = write_all(output, writer.out.data, writer.out.length);
	buffer_free(&writer.out);
	return r < 0 ? FAIL(error, EIO, "cannot write the profile: %s", strerror(-r)) : status;
}

int command_learn(const struct options *given, struct error *error)
{
	AUTO(inspection_free) struct inspection baseline = { 0 };
	AUTO(strings_free) struct strings default_base = { 0 };
	struct options options = *given;

	if (!options.command || options.no_gate)
		return FAIL(error, EINVAL,
		            "usage: agentjail learn [-o FILE] [OPTIONS] -- COMMAND, with the gate");
	strings_add(&default_base, DEFAULT_BASE);
	if (options.profiles.count == 0)
		options.profiles = default_base;
	int r = inspection_make(&baseline, &options, error);
	if (r < 0)
		return r;

	AUTO_CLOSE int output = open_output(options.output, error);
	if (output < 0)
		return output;
	if (!options.quiet)
		say("learning: the command can reach nearly all that you can");
	r = learn(&options, &baseline.plan, output, error);
	if ((r < 0 || (r == EXIT_NOT_FOUND && !baseline.plan.program)) && options.output)
		unlink(options.output);
	return r;
}
