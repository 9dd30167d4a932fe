#include "common/alert.h"

#include "common/cleanup.h"
#include "common/text.h"

#define NAME_ALERTS_MAX 8

struct name_search {
	char *blotted;
	struct secret alerts[NAME_ALERTS_MAX];
	size_t count;
};

void alert_put(struct json_writer *event, const struct secret *secret, const char *place)
{
	json_open_object(event, NULL);
	json_put_string(event, "kind", secret->name);
	json_put_string(event, "place", place);
	if (secret->known && secret->known->file)
		json_put_string(event, "file", secret->known->file);
	json_close_object(event);
}

static void take_secret(void *context, const struct secret *secret)
{
	struct name_search *search = context;

	if (secret->is_public)
		return;
	memset(search->blotted + secret->start, '*', secret->end - secret->start);
	for (size_t i = 0; i < search->count; i++)
		if (text_equals(search->alerts[i].name, secret->name))
			return;
	if (search->count < NAME_ALERTS_MAX && (secret->known || secret->shape))
		search->alerts[search->count++] = *secret;
}

static void search_name(const struct redactor *redactor, const char *name, struct name_search *search)
{
	struct redaction pass = { .redactor = redactor, .found = take_secret, .context = search };

	redaction_finish(&pass, name, strlen(name), NULL);
	redaction_search_name(&pass, name);
}

void host_name_blot(const struct redactor *redactor, char *name)
{
	AUTO_FREE char *original = must_strdup(name);

	search_name(redactor, original, &(struct name_search){ .blotted = name });
}

bool event_put_host(struct json_writer *event, const char *name)
{
	AUTO_FREE char *blotted = must_strdup(name);
	struct name_search search = { .blotted = blotted };

	search_name(event->redactor, name, &search);
	json_put_string(event, "host", blotted);
	if (search.count > 0) {
		json_open_array(event, "alerts");
		for (size_t i = 0; i < search.count; i++)
			alert_put(event, &search.alerts[i], "name");
		json_close_array(event);
	}
	return !text_equals(blotted, name);
}
