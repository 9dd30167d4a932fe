#include "policy/tools/logins.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/host.h"
#include "policy/tools/cleaner.h"
#include "policy/tools/secrets.h"

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define CREDENTIAL_COUNT_MAX 256

struct search {
	enum tool_id tool;
	const struct setting_list *settings;
	struct registry_credentials *found;
	/* For the credential that is added next. */
	const char *token_variable;
};

void registry_split(const char *value, struct strings *urls, struct strings *folders)
{
	AUTO_FREE char *words = must_strdup(value);

	for (char *rest = words, *word; (word = strsep(&rest, " \t\r\n,|"));) {
		/* After Cargo's "sparse+", or the "NAME=" of a uv index. */
		size_t prefix = strcspn(word, "+=:/");
		const char *url = word + (word[prefix] == '+' || word[prefix] == '=' ? prefix + 1 : 0);

		if (strncasecmp(url, "https://", strlen("https://")) == 0 ||
		    strncasecmp(url, "http://", strlen("http://")) == 0)
			strings_add(urls, url);
		else if (folders && (*url == '/' || *url == '~' || text_after(url, "file:///")))
			strings_add(folders, *url == 'f' ? url + strlen("file://") : url);
	}
}

static char *basic(const char *user, const char *password)
{
	AUTO_FREE char *pair = must_format("%s%s%s", user, password ? ":" : "", password ? password : "");
	size_t length = strlen(pair);
	char *header = must_calloc(sizeof("Basic ") + 4 * (length / 3 + 1), 1),
	     *end = stpcpy(header, "Basic ");

	for (size_t bit = 0; bit < 8 * length; bit += 6) {
		unsigned two = (unsigned)(unsigned char)pair[bit / 8] << 8 | (unsigned char)pair[bit / 8 + 1];

		*end++ = BASE64[two >> (10 - bit % 8) & 63];
	}
	memset(end, '=', (3 - length % 3) % 3);
	return header;
}

static char *base64_decode(const char *text)
{
	char *plain = must_calloc(strlen(text) + 1, 1), *end = plain;
	unsigned bits = 0, count = 0;

	for (const char *digit; *text && (digit = strchr(BASE64, *text)); text++) {
		bits = (bits << 6 | (unsigned)(digit - BASE64)) & 0xffff;
		if ((count += 6) >= 8)
			*end++ = (char)(bits >> (count -= 8));
	}
	return plain;
}

static char *percent_decode(const char *text, size_t length)
{
	char *plain = must_calloc(length + 1, 1), *end = plain;

	for (size_t i = 0; i < length; i++) {
		bool is_escape = text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
		                 isxdigit((unsigned char)text[i + 2]);

		*end++ =
		        is_escape ? (char)strtol((char[]){ text[i + 1], text[i + 2], 0 }, NULL, 16) : text[i];
		i += is_escape ? 2 : 0;
	}
	return plain;
}

/* Python's and Cargo's packages lie beside the index, not beneath it. */
static char *path_prefix_of(const char *url)
{
	const char *path = strchrnul(strstr(url, "://") + 3, '/');
	size_t length = strcspn(path, "?#");

	while (length > 0 && path[length - 1] == '/')
		length--;
	AUTO_FREE char *prefix = must_strndup(path, length);
	if (text_ends_with(prefix, "/simple") || text_ends_with(prefix, "/index"))
		*strrchr(prefix, '/') = '\0';
	return must_format("%s/", prefix);
}

static bool is_header_value(const char *value)
{
	for (const char *at = value; *at; at++)
		if ((unsigned char)*at < ' ')
			return false;
	/* The latter names a variable that is not set. */
	return *value && !strstr(value, "${");
}

/* Takes over `header`. A later credential for the same place replaces the earlier, as in the tools. */
static void add(struct search *search, const char *registry, char *header)
{
	AUTO_FREE char *value = header;
	AUTO(strings_free) struct strings urls = { 0 };
	struct registry_credentials *found = search->found;
	struct host_pattern host;
	struct error unused;

	registry_split(registry ? registry : "", &urls, NULL);
	AUTO_FREE char *url = urls.count ? urls_without_logins(urls.items[0]) : NULL;
	if (!url || !is_header_value(value) || found->count == CREDENTIAL_COUNT_MAX ||
	    host_pattern_parse_url(url, &host, &unused) < 0)
		return;
	struct registry_credential credential = {
		.port = host.port,
		.is_tls = url[strlen("http")] != ':',
		.path_prefix = path_prefix_of(url),
		.value = take_pointer(&value),
		.token_variable = search->token_variable ? must_strdup(search->token_variable) : NULL,
		.origin = tools[search->tool].name,
	};
	host.port = 0;
	credential.host = host_pattern_format(&host);
	for (struct registry_credential *old = found->items; old && old < found->items + found->count;
	     old++) {
		if (text_equals(old->host, credential.host) && old->port == credential.port &&
		    text_equals(old->path_prefix, credential.path_prefix)) {
			free(old->host), free(old->path_prefix), free(old->value), free(old->token_variable);
			*old = credential;
			return;
		}
	}
	found->items = must_grow(found->items, found->count, sizeof(credential));
	found->items[found->count++] = credential;
}

/* The last value whose key matches, within the group of `sibling` if that is given. */
static const char *find(const struct search *search, const char *patterns, const struct setting *sibling)
{
	for (size_t i = search->settings->count; i-- > 0;) {
		const struct setting *setting = &search->settings->items[i];

		if ((!sibling || setting->group == sibling->group) && key_matches(setting->key, patterns))
			return setting->value;
	}
	return NULL;
}

/* The same for the key of `setting`, with `ending` in place of its last `length` characters. */
static const char *find_related(const struct search *search, const struct setting *setting, size_t length,
                                const char *ending)
{
	size_t whole = strlen(setting->key);
	AUTO_FREE char *key = must_format("%.*s%s", (int)(whole - length), setting->key, ending);

	return find(search, key, NULL);
}

/* npm's keys leave out the scheme. It is https, unless a registry says otherwise. */
static char *complete_url(const struct search *search, const char *start, size_t length)
{
	AUTO_FREE char *url = must_strndup(start, length);

	if (!text_after(url, "//"))
		return take_pointer(&url);
	AUTO_FREE char *plain = must_format("http://%.*s/", (int)strcspn(url + 2, "/"), url + 2);
	for (size_t i = 0; i < search->settings->count; i++) {
		const struct setting *setting = &search->settings->items[i];
		AUTO_FREE char *folder =
		        setting->role == ROLE_REGISTRY ? must_format("%s/", setting->value) : NULL;

		if (folder && text_after(folder, plain))
			return must_format("http:%s", url);
	}
	return must_format("https:%s", url);
}

static void add_for_npm(struct search *search, const struct setting *setting)
{
	const char *name = strrchr(setting->key, ':'), *user;

	if (!name)
		return;
	AUTO_FREE char *url = complete_url(search, setting->key, (size_t)(name - setting->key));
	if (key_matches(name, ":_authToken")) {
		add(search, url, must_format("Bearer %s", setting->value));
	} else if (key_matches(name, ":_auth")) {
		add(search, url, must_format("Basic %s", setting->value));
	} else if (key_matches(name, ":_password") &&
	           (user = find_related(search, setting, strlen(name), ":username"))) {
		AUTO_FREE char *password = base64_decode(setting->value);

		add(search, url, basic(user, password));
	}
}

static void add_for_berry(struct search *search, const struct setting *setting)
{
	const char *named = text_after(setting->key, "npmRegistries."), *last = strrchr(setting->key, '.');
	AUTO_FREE char *own =
	        named && last > named ? complete_url(search, named, (size_t)(last - named)) : NULL;
	const char *url = own ? own : find(search, "*npmRegistryServer", setting);

	if (!url && !(url = find(search, "npmRegistryServer", NULL)))
		url = "https://registry.yarnpkg.com";
	if (key_matches(setting->key, "*npmAuthToken"))
		add(search, url, must_format("Bearer %s", setting->value));
	else if (key_matches(setting->key, "*npmAuthIdent"))
		add(search, url,
		    strchr(setting->value, ':') ? basic(setting->value, NULL)
		                                : must_format("Basic %s", setting->value));
}

static void add_for_cargo(struct search *search, const struct setting *setting)
{
	if (!key_matches(setting->key, "registries.*.token"))
		return;
	AUTO_FREE char *variable = must_format("CARGO_%s", setting->key);

	for (char *at = variable; *at; at++)
		*at = isalnum((unsigned char)*at) ? (char)toupper(*at) : '_';
	search->token_variable = variable;
	add(search, find_related(search, setting, strlen("token"), "index"), must_strdup(setting->value));
	search->token_variable = NULL;
}

/* A server's login belongs to the mirrors and repositories with its id. */
static void add_for_maven(struct search *search, const struct setting *setting)
{
	const char *user = find(search, "*.server.username", setting),
	           *id = find(search, "*.server.id", setting);

	/* Braces mark a password that is encrypted. */
	if (!user || !id || !key_matches(setting->key, "*.server.password") || strchr(setting->value, '{'))
		return;
	for (size_t i = 0; i < search->settings->count; i++) {
		const struct setting *other = &search->settings->items[i];

		if (text_equals(other->value, id) && key_matches(other->key, "*.mirror.id *repository.id"))
			add(search, find(search, "*.url", other), basic(user, setting->value));
	}
}

/* UV_INDEX_NAME_PASSWORD belongs to the index of that name. */
static void add_for_uv(struct search *search, const struct setting *setting)
{
	if (!key_matches(setting->key, "index*password"))
		return;
	const char *user = find_related(search, setting, strlen("password"), "username");

	for (size_t i = 0; i < search->settings->count; i++) {
		const struct setting *other = &search->settings->items[i];
		AUTO_FREE char *key = text_equals(other->key, "index.name")
		                              ? must_format("index%spassword", other->value)
		                              : NULL;

		if (key && key_matches(setting->key, key))
			add(search, find(search, "index.url", other),
			    basic(user ? user : "", setting->value));
		/* UV_INDEX="NAME=URL ..." */
		AUTO_FREE char *words =
		        must_strdup(key_matches(other->key, "index default-index") ? other->value : "");
		for (char *rest = words, *url; (url = strsep(&rest, " "));) {
			AUTO_FREE char *own = must_format("index%spassword", strsep(&url, "="));

			if (url && key_matches(setting->key, own))
				add(search, url, basic(user ? user : "", setting->value));
		}
	}
}

static void add_from_netrc(struct search *search, const char *url, const char *netrc)
{
	AUTO_FREE char *words = must_strdup(netrc);
	const char *login = "", *password = NULL, *separators = " \t\r\n";
	struct host_pattern host;
	struct error unused;
	bool is_wanted = false;
	char *rest;

	if (host_pattern_parse_url(url, &host, &unused) < 0)
		return;
	host.port = 0;
	AUTO_FREE char *name = host_pattern_format(&host);
	for (const char *word = strtok_r(words, separators, &rest), *value; word;
	     word = strtok_r(NULL, separators, &rest)) {
		if (is_wanted && key_matches(word, "machine default macdef"))
			break;
		if (!key_matches(word, "machine login password") ||
		    !(value = strtok_r(NULL, separators, &rest)))
			continue;
		if (text_equals(word, "machine"))
			is_wanted = strcasecmp(value, name) == 0;
		else if (is_wanted)
			*(text_equals(word, "login") ? &login : &password) = value;
	}
	if (password)
		add(search, url, basic(login, password));
}

static void add_from_urls(struct search *search, const struct setting *setting, const char *netrc)
{
	AUTO(strings_free) struct strings urls = { 0 };

	registry_split(setting->value, &urls, NULL);
	for (size_t i = 0; i < urls.count; i++) {
		const char *authority = strstr(urls.items[i], "://") + 3;
		size_t length = userinfo_length(authority);
		AUTO_FREE char *login = length ? percent_decode(authority, length - 1) : NULL;

		if (login)
			add(search, urls.items[i], basic(login, strchr(login, ':') ? NULL : ""));
		else if (search->tool == TOOL_PIP || search->tool == TOOL_UV || search->tool == TOOL_GO)
			add_from_netrc(search, urls.items[i], netrc);
	}
}

void logins_find(enum tool_id tool, const struct setting_list *settings, const char *netrc,
                 struct registry_credentials *found)
{
	static void (*const by_key[TOOL_COUNT])(struct search *, const struct setting *) = {
		[TOOL_NPM] = add_for_npm,     [TOOL_BERRY] = add_for_berry, [TOOL_UV] = add_for_uv,
		[TOOL_CARGO] = add_for_cargo, [TOOL_MAVEN] = add_for_maven,
	};
	struct search search = { tool, settings, found, NULL };

	for (size_t i = 0; i < settings->count; i++) {
		const struct setting *setting = &settings->items[i];

		if (setting->role == ROLE_REGISTRY)
			add_from_urls(&search, setting, netrc);
		else if (setting->has_secret && by_key[tool])
			by_key[tool](&search, setting);
	}
}

void registry_credentials_free(struct registry_credentials *credentials)
{
	for (size_t i = 0; i < credentials->count; i++) {
		free(credentials->items[i].host);
		free(credentials->items[i].path_prefix);
		free(credentials->items[i].value);
		free(credentials->items[i].token_variable);
	}
	free(credentials->items);
}
