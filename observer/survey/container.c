#include "observer/survey/container.h"

#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/json_view.h"
#include "common/text.h"

#define NAME_LENGTH_MAX 512

enum field {
	FIELD_NAME,
	FIELD_POD,
	FIELD_NAMESPACE
};

static const struct annotation {
	const char *key;
	enum field field;
} annotations[] = {
	{ "io.kubernetes.cri.container-name", FIELD_NAME },
	{ "io.kubernetes.cri.sandbox-name", FIELD_POD },
	{ "io.kubernetes.cri.sandbox-namespace", FIELD_NAMESPACE },
	{ "io.kubernetes.container.name", FIELD_NAME },
	{ "io.kubernetes.pod.name", FIELD_POD },
	{ "io.kubernetes.pod.namespace", FIELD_NAMESPACE },
	{ "nerdctl/name", FIELD_NAME },
};

static void set_once(char **field, struct view value)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(NAME_LENGTH_MAX);

	if (*field || !view_is_string(value))
		return;
	view_append_text(value, &text);
	/* Docker's names start with a slash. */
	const char *name = buffer_text(&text) + (buffer_text(&text)[0] == '/');
	if (*name)
		*field = must_strdup(name);
}

static void read_annotations(struct container *container, struct view object)
{
	char **fields[] = { [FIELD_NAME] = &container->name,
		            [FIELD_POD] = &container->pod,
		            [FIELD_NAMESPACE] = &container->pod_namespace };

	for (struct view_entry entry = { 0 }; view_is_object(object) && view_next(object, &entry);)
		for (size_t i = 0; i < COUNT_OF(annotations); i++)
			if (view_is(entry.key, annotations[i].key))
				set_once(fields[annotations[i].field], entry.value);
}

/* The list that Podman and CRI-O share. CRI-O's names are k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT. */
static void read_listed(struct container *container, struct view list)
{
	for (struct view_entry entry = { 0 }; view_next(list, &entry);)
		if (view_is(view_get(entry.value, "id"), container->id))
			set_once(&container->name, view_first(view_get(entry.value, "names")));
	if (!container->name || !text_after(container->name, "k8s_"))
		return;
	AUTO_FREE char *whole = must_strdup(container->name);
	char *rest = whole + strlen("k8s_");
	const char *name = strsep(&rest, "_"), *pod = strsep(&rest, "_"), *namespace = strsep(&rest, "_");
	if (!rest)
		return;
	container_free(container);
	container->name = must_strdup(name);
	container->pod = must_strdup(pod);
	container->pod_namespace = must_strdup(namespace);
}

void container_parse_names(struct container *container, const char *json, size_t length)
{
	struct view file = view_of(json, length);

	if (view_is_array(file)) {
		read_listed(container, file);
		return;
	}
	read_annotations(container,
	                 view_either(view_get(file, "annotations"), view_get(file, "Config.Labels")));
	set_once(&container->name, view_get(file, "Name"));
}

void container_read_names(struct container *container, int runtime_file)
{
	AUTO(buffer_free) struct buffer json = BUFFER_UP_TO(RUNTIME_FILE_MAX);

	if (read_all(runtime_file, &json) == 0)
		container_parse_names(container, buffer_text(&json), json.length);
}

void container_put(const struct container *container, struct json_writer *event)
{
	if (container->id[0])
		json_put_string(event, "container", container->id);
	if (container->name)
		json_put_string(event, "container_name", container->name);
	if (container->pod)
		json_put_string(event, "pod", container->pod);
	if (container->pod_namespace)
		json_put_string(event, "pod_namespace", container->pod_namespace);
}

void container_free(struct container *container)
{
	free(take_pointer(&container->name));
	free(take_pointer(&container->pod));
	free(take_pointer(&container->pod_namespace));
}
