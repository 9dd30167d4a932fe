#include "policy/request.h"

#include <ctype.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/hint.h"

#define HTTP_PORT 80

static const char *const methods[] = { "*", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS" };

/* What git and Git LFS ask for, beneath a repository's URL. */
static const struct {
	const char *method, *pattern;
} git_requests[] = {
	{ "GET", "/info/refs" }, { "POST", "/git-upload-pack" }, { "POST", "/git-receive-pack" },
	{ "*", "/info/lfs/**" }, { "*", "/gitlab-lfs/**" },
};

int broker_host_parse(const char *text, struct host_pattern *host, struct error *error)
{
	int r = host_pattern_parse(text, host, error);

	if (r >= 0 && host->kind != HOST_NAME && host->kind != HOST_LOCALHOST)
		return FAIL(error, EINVAL, "'%.200s' is not the name of one host, which the broker needs",
		            text);
	return r;
}

int broker_host_rule_parse(struct rule *rule, const char *value, struct error *error)
{
	rule->host = must_calloc(1, sizeof(*rule->host));

	int r = broker_host_parse(value, rule->host, error);
	rule->value = r < 0 ? NULL : host_pattern_format(rule->host);
	return r;
}

/* Reads HOST[:PORT]/PATH into rule->host, and returns the path through *path. */
static int parse_place(struct rule *rule, const char *text, const char **path, struct error *error)
{
	AUTO_FREE char *host = must_strndup(text, strcspn(text, "/"));
	AUTO(request_path_free) struct request_path parsed = { 0 };

	*path = text + strlen(host);
	rule->host = must_calloc(1, sizeof(*rule->host));
	int r = broker_host_parse(host, rule->host, error);
	if (r < 0)
		return r;
	if (!**path)
		return FAIL(error, EINVAL, "a path must follow '%.200s'", host);
	if (strchr(*path, '?'))
		return FAIL(error, EINVAL, "'%.200s' has a query, and only paths are judged", *path);

	const char *problem = request_path_parse(*path, &parsed);
	if (!problem && !text_equals(parsed.target, *path))
		problem = "the path has a dot segment";
	return problem ? FAIL(error, EINVAL, "'%.200s': %s", *path, problem) : 0;
}

static const char *after_https(const char *text)
{
	return strncasecmp(text, "https://", strlen("https://")) == 0 ? text + strlen("https://") : NULL;
}

int request_rule_parse(struct rule *rule, const char *value, struct error *error)
{
	AUTO_FREE char *copy = must_strdup(value);
	char *place = text_trim(copy);
	const char *written = strsep(&place, " \t"), *method = NULL, *path;

	for (size_t i = 0; i < COUNT_OF(methods); i++)
		if (strcasecmp(written, methods[i]) == 0)
			method = methods[i];
	if (!method || !place)
		return FAIL(error, EINVAL,
		            "'%.200s' is not a method and a place, as in 'GET api.github.com/repos/acme/**'",
		            value);
	place = text_trim(place);
	int r = parse_place(rule, after_https(place) ?: place, &path, error);
	if (r < 0)
		return r;
	for (const char *stars = path; (stars = strstr(stars, "**")); stars += 2)
		if (stars[-1] != '/' || (stars[2] && stars[2] != '/'))
			return FAIL(error, EINVAL, "in '%.200s', ** must be a whole segment", path);

	AUTO_FREE char *host = host_pattern_format(rule->host);
	rule->value = must_format("%s %s%s", method, host, path);
	return 0;
}

int git_rule_parse(struct rule *rule, const char *value, struct error *error)
{
	const char *place = after_https(value), *path;

	if (!place)
		return FAIL(error, EINVAL,
		            "this is not an https:// URL; for git over ssh, use the profile git-ssh");
	/* The user's name may be followed by a password, which a rule would put in the record. */
	if (strchr(place, '@'))
		return FAIL(error, EINVAL, "leave the user's name out of the URL");
	int r = parse_place(rule, place, &path, error);
	if (r < 0)
		return r;
	int length = (int)strlen(path) - text_ends_with(path, "/");
	if (length == 0 || strchr(path, '*'))
		return FAIL(error, EINVAL, "'%.200s' is not the URL of one repository", value);

	AUTO_FREE char *host = host_pattern_format(rule->host);
	rule->value = must_format("https://%s%.*s", host, length, path);
	rule->host->port = rule->host->port ?: HTTPS_PORT;
	return 0;
}

int binding_rule_parse(struct rule *rule, const char *value, struct error *error)
{
	AUTO_FREE char *copy = must_strdup(value);
	AUTO(buffer_free) struct buffer clean = BUFFER_UP_TO(strlen(value) + 1);
	char *hosts = copy;
	const char *name = text_trim(strsep(&hosts, "="));
	bool is_name = *name;

	for (const char *next = name; *next; next++)
		is_name &= isalnum((unsigned char)*next) || *next == '_';
	if (!is_name || !hosts)
		return FAIL(error, EINVAL, "this is not NAME=HOST[,HOST], as in GH_TOKEN=api.github.com");
	buffer_append_text(&clean, name);
	for (char separator = '=', *text; (text = strsep(&hosts, ",")); separator = ',') {
		struct host_pattern host;
		int r = broker_host_parse(text_trim(text), &host, error);

		if (r < 0)
			return r;
		AUTO_FREE char *formatted = host_pattern_format(&host);
		buffer_printf(&clean, "%c%s", separator, formatted);
	}
	rule->value = must_strdup(clean.data);
	return 0;
}

bool policy_uses_broker(const struct policy *policy)
{
	return policy_find(policy, KEY_BROKER_HOST) || policy_find(policy, KEY_REQUEST) ||
	       policy_find(policy, KEY_GIT);
}

/* Without a port it means the web's, and those that a profile lists. So ssh to the same host goes on working.
 */
bool broker_host_matches(const struct policy *policy, const struct host_pattern *host, const char *name,
                         uint16_t port)
{
	const struct rule *rule;

	if (!host_pattern_matches_name(host, name))
		return false;
	if (host->port)
		return host->port == port;
	FOR_EACH_RULE(rule, policy, KEY_PORT)
		if (rule->number == port)
			return true;
	return port == HTTPS_PORT || port == HTTP_PORT;
}

/* Without a port it covers them all, since any other would be a way around the rule. */
static bool names_host(const struct rule *rule, const char *name, uint16_t port)
{
	return host_pattern_matches_name(rule->host, name) && (!rule->host->port || rule->host->port == port);
}

static const struct rule *find_for_host(const struct policy *policy, enum key key, const char *name,
                                        uint16_t port)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, key)
		if (names_host(rule, name, port))
			return rule;
	return NULL;
}

const struct rule *policy_find_brokered(const struct policy *policy, const char *name, uint16_t port)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_BROKER_HOST)
		if (broker_host_matches(policy, rule->host, name, port))
			return rule;
	return find_for_host(policy, KEY_REQUEST, name, port) ?: find_for_host(policy, KEY_GIT, name, port);
}

bool policy_limits_requests(const struct policy *policy, const char *name, uint16_t port)
{
	return find_for_host(policy, KEY_REQUEST, name, port);
}

static bool method_matches(const char *allowed, size_t length, const char *method)
{
	if (text_equals(method, "HEAD") && text_after(allowed, "GET"))
		return true;
	return allowed[0] == '*' || (strlen(method) == length && memcmp(allowed, method, length) == 0);
}

/* A repository answers with and without ".git", and Git LFS adds it. */
static const char *beneath_repository(const struct rule *rule, const char *path)
{
	AUTO(request_path_free) struct request_path repository = { 0 };

	if (request_path_parse(strchr(after_https(rule->value), '/'), &repository))
		return NULL;
	if (text_ends_with(repository.decoded, ".git"))
		*strrchr(repository.decoded, '.') = '\0';

	const char *rest = text_after(path, repository.decoded);
	return rest ? request_path_after(rest, ".git") ?: request_path_after(rest, "") : NULL;
}

const struct rule *policy_find_repository(const struct policy *policy, const struct request *request)
{
	const struct rule *rule;

	FOR_EACH_RULE(rule, policy, KEY_GIT) {
		const char *rest = names_host(rule, request->host, request->port)
		                           ? beneath_repository(rule, request->path->decoded)
		                           : NULL;

		for (size_t i = 0; rest && i < COUNT_OF(git_requests); i++)
			if (method_matches(git_requests[i].method, strlen(git_requests[i].method),
			                   request->method) &&
			    request_path_matches(git_requests[i].pattern, rest))
				return rule;
	}
	return NULL;
}

static bool rule_takes(const struct rule *rule, const struct request *request)
{
	AUTO(request_path_free) struct request_path pattern = { 0 };

	return names_host(rule, request->host, request->port) &&
	       method_matches(rule->value, strcspn(rule->value, " "), request->method) &&
	       !request_path_parse(strchr(rule->value, '/'), &pattern) &&
	       request_path_matches(pattern.decoded, request->path->decoded);
}

static bool is_push(const struct request_path *path)
{
	return request_path_resembles("/**/git-receive-pack", path->decoded) ||
	       (request_path_resembles("/**/info/refs", path->decoded) &&
	        strcasestr(path->query, "git-receive-pack"));
}

struct verdict policy_judge_request(const struct policy *policy, const struct request *request)
{
	const struct rule *rule = policy_find_repository(policy, request);

	if (rule)
		return (struct verdict){ .allowed = true, .rule = rule };
	if (find_for_host(policy, KEY_GIT, request->host, request->port) && is_push(request->path))
		return (struct verdict){ .reason = "no rule allows a push to this repository" };
	FOR_EACH_RULE(rule, policy, KEY_REQUEST)
		if (rule_takes(rule, request))
			return (struct verdict){ .allowed = true, .rule = rule };
	if (policy_limits_requests(policy, request->host, request->port))
		return (struct verdict){ .reason = "no rule allows this request" };
	return (struct verdict){ .allowed = true, .reason = "the host has no request rules" };
}

char *hint_for_request(const struct request *request)
{
	const char *target = request->path->target, *method = "*";
	AUTO_FREE char *port = request->port == HTTPS_PORT ? NULL : must_format(":%u", request->port);

	for (size_t i = 0; i < COUNT_OF(methods); i++)
		if (text_equals(request->method, methods[i]))
			method = methods[i];
	/* The agent chose the path, and must not get a pattern pasted. */
	if (strchr(request->path->decoded, '*'))
		return NULL;

	AUTO_FREE char *rule = must_format("%s %s%s%.*s", method, request->host, port ?: "",
	                                   (int)strcspn(target, "?"), target);
	AUTO_FREE char *quoted = shell_quote(rule);
	return must_format("--allow-request %s", quoted);
}
