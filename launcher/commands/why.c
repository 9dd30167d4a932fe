#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/commands/commands.h"
#include "launcher/commands/subject.h"
#include "policy/hint.h"

#define DEFAULT_PORT 443

struct answer {
	char *target;
	struct verdict verdict;
	/* The flag that would turn the verdict round, or NULL. */
	char *flag;
	const char *remark;
};

static void answer_free(struct answer *answer)
{
	free(answer->target);
	free(answer->flag);
}

static char *restricting_flag(const char *flag, const char *target)
{
	AUTO_FREE char *quoted = shell_quote(target);

	return must_format("--%s %s", flag, quoted);
}

static void ask_path(const struct plan *plan, enum access access, const char *text, struct answer *answer)
{
	AUTO_FREE char *program = access == ACCESS_EXEC && !strchr(text, '/')
	                                  ? program_find(text, getenv("PATH"), plan->workspace)
	                                  : NULL;
	AUTO_FREE char *path = places_absolute(&plan->places, program ? program : text);
	AUTO(resolved_free) struct resolved resolved = resolve_path(path);
	bool is_copy = policy_find_covering(&plan->policy, KEY_COPY, path);
	const char *target = answer->target = take_pointer(is_copy ? &path : &resolved.path);
	struct verdict *verdict = &answer->verdict;

	*verdict = policy_judge_path(&plan->policy, access, target);
	bool is_private = verdict->allowed && verdict->rule->key == KEY_PRIVATE &&
	                  path_is_beneath(target, verdict->rule->value);
	bool is_in_home =
	        is_private && plan->home.folder && path_is_within(verdict->rule->value, plan->places.home);
	if (is_private && !resolved.missing)
		*verdict = (struct verdict){
			.reason = is_in_home ? "the jail has a home of its own, in which yours is left out"
			                     : "the jail has an empty folder of its own in that place"
		};

	if (verdict->rule && verdict->rule->key == KEY_COPY) {
		answer->remark = "the jail sees a read-only file that agentjail made, not yours";
	} else if (verdict->allowed && is_in_home) {
		answer->remark = "in the jail's own home, not in yours, which does not change";
	} else if (verdict->allowed) {
		if (resolved.missing)
			answer->remark = "it does not exist";
		else
			answer->flag = restricting_flag(access == ACCESS_WRITE ? "protect" : "hide", target);
		if (access == ACCESS_WRITE && policy_find_covering(&plan->policy, KEY_WATCH, target))
			answer->remark = "it is watched: a change is named at exit";
	} else if (!verdict_is_grantable(verdict)) {
		answer->remark = "a restriction wins over every flag";
	} else if (path_is_credential(target, plan->places.home)) {
		answer->remark = "a credential";
	} else {
		AUTO_FREE char *nearest = must_strdup(target), *missing = NULL;

		/* A flag must name something that exists, or a folder of state to make. */
		while (access == ACCESS_WRITE && faccessat(AT_FDCWD, nearest, F_OK, 0) < 0 &&
		       strlen(nearest) > 1) {
			free(missing);
			missing = nearest;
			nearest = path_parent(missing);
		}
		if (missing)
			answer->flag = hint_for_entry(ACCESS_MKDIR, missing, plan->places.home);
		else if (resolved.missing == ENOENT)
			answer->remark = "it does not exist";
		else
			answer->flag = hint_for_path(access_to_hint_at(&plan->policy, access), nearest,
			                             plan->places.home);
	}
}

static void ask_socket(const struct plan *plan, const char *text, struct answer *answer)
{
	AUTO_FREE char *path = places_absolute(&plan->places, text);

	answer->target = text[0] == '@' ? must_strdup(text) : resolve_to_text(path);
	answer->verdict = policy_judge_socket(&plan->policy, answer->target);
	if (!answer->verdict.allowed && verdict_is_grantable(&answer->verdict)) {
		answer->flag = hint_for_socket(answer->target);
		answer->remark = "a socket that the jail itself listens on needs no rule";
	}
}

static int parse_peer(const char *text, struct host_pattern *host, struct error *error)
{
	int r = strstr(text, "://") ? host_pattern_parse_url(text, host, error)
	                            : host_pattern_parse(text, host, error);

	if (r >= 0 && (host->kind == HOST_ANY || host->kind == HOST_SUFFIX ||
	               (host->kind == HOST_NETWORK && host->prefix < 128)))
		return FAIL(error, EINVAL, "ask about one host, not a pattern");
	if (host->kind == HOST_LOCALHOST)
		address_parse("127.0.0.1", &host->network);
	if (host->port == 0)
		host->port = DEFAULT_PORT;
	return r;
}

static int ask_peer(const struct plan *plan, const char *text, struct answer *answer, struct error *error)
{
	bool is_gated = plan->layers[LAYER_GATE];
	struct host_pattern host;
	uint64_t port;

	/* Without the gate the host makes no difference, so a port alone will do. */
	AUTO_FREE char *full =
	        must_format(!is_gated && parse_number(text, UINT16_MAX, &port) ? "any-host:%s" : "%s", text);
	if (parse_peer(full, &host, error) < 0)
		return -EINVAL;
	struct peer peer = {
		.name = host.kind == HOST_NAME ? host.name : NULL,
		.address = host.kind == HOST_NAME ? NULL : &host.network,
		.port = host.port,
	};
	answer->target = host_pattern_format(&host);
	answer->verdict = is_gated ? policy_judge_peer(&plan->policy, &peer)
	                           : policy_judge_port(&plan->policy, host.port);

	if (answer->verdict.allowed)
		answer->flag =
		        is_gated ? restricting_flag("deny-host", answer->target) : must_strdup("-p offline");
	else if (!verdict_is_grantable(&answer->verdict))
		answer->remark = "a restriction wins over every flag";
	else
		answer->flag = is_gated ? hint_for_peer(&plan->policy, &peer) : hint_for_port(host.port);
	if (is_gated && answer->flag && !answer->verdict.allowed && peer.address)
		answer->remark =
		        address_kind(peer.address) == ADDRESS_LOOPBACK
		                ? "a port that the jail itself listens on needs no rule"
		                : "an address is also allowed once an allowed name has resolved to it";
	if (plan->options->audit && answer->flag && !answer->verdict.allowed)
		answer->remark = "--audit lets it through, and records would-deny";
	return 0;
}

static int print_answer(const struct options *options, const struct answer *answer, struct error *error)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(buffer_free) struct buffer out = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO_FREE char *rule = verdict_describe(&answer->verdict);
	const char *action = options->words.items[1];
	bool allowed = answer->verdict.allowed;

	if (options->json) {
		json_open_object(&json, NULL);
		json_put_string(&json, "action", action);
		json_put_string(&json, "target", answer->target);
		json_put_string(&json, "verdict", allowed ? "allow" : "deny");
		verdict_put_json(&answer->verdict, &json);
		json_put_string(&json, "flag", answer->flag);
		json_put_string(&json, "remark", answer->remark);
		json_close_object(&json);
		return output_json(&json, !allowed, error);
	}
	output_line(&out, "%s: %s %s", allowed ? "allowed" : "refused", action, answer->target);
	output_line(&out, "  because: %s", rule);
	if (answer->flag)
		output_line(&out, "  to %s it: %s", allowed ? "refuse" : "allow", answer->flag);
	if (answer->remark)
		output_line(&out, "  note: %s", answer->remark);
	return output_text(&out, !allowed, error);
}

int command_why(const struct options *options, struct error *error)
{
	static const char *const path_actions[] = {
		[ACCESS_READ] = "read", [ACCESS_WRITE] = "write", [ACCESS_EXEC] = "exec"
	};
	const char *action = options->words.items[1], *target = options->words.items[2];
	AUTO(answer_free) struct answer answer = { 0 };
	AUTO(subject_free) struct subject subject = { 0 };
	int r = subject_find(&subject, options, error);
	const struct plan *plan = subject.plan;

	if (r < 0)
		return r;
	for (enum access access = 0; access < COUNT_OF(path_actions); access++)
		if (text_equals(action, path_actions[access]))
			ask_path(plan, access, target, &answer);
	if (text_equals(action, "connect") && target[0] && strchr("/.~@", target[0]))
		ask_socket(plan, target, &answer);
	else if (text_equals(action, "connect"))
		r = ask_peer(plan, target, &answer, error);
	else if (!answer.target)
		return FAIL(error, EINVAL, "why: '%s' is not read, write, exec or connect", action);
	return r < 0 ? r : print_answer(options, &answer, error);
}
