#include "observer/worker/cgroup_places.h"

#include "common/cleanup.h"
#include "observer/worker/core_client.h"

static void unlink_place(struct cgroup_places *places, struct place *place)
{
	*(place->older ? &place->older->newer : &places->oldest) = place->newer;
	*(place->newer ? &place->newer->older : &places->newest) = place->older;
}

static void link_as_newest(struct cgroup_places *places, struct place *place)
{
	place->older = places->newest;
	place->newer = NULL;
	*(places->newest ? &places->newest->newer : &places->oldest) = place;
	places->newest = place;
}

static void forget_oldest(struct cgroup_places *places)
{
	struct place *place = places->oldest;

	unlink_place(places, place);
	free(place->path);
	container_free(&place->container);
	table_delete(&places->by_id, place);
}

void cgroup_places_add(struct cgroup_places *places, uint64_t id, const char *path)
{
	if (table_find(&places->by_id, id))
		return;
	if (places->by_id.count == PLACES_MAX)
		forget_oldest(places);
	struct place *place = table_add_new(&places->by_id, id, sizeof(*place));
	place->path = must_strdup(path);
	place->was_asked = !container_id_of(path, place->container.id);
	link_as_newest(places, place);
}

const struct place *cgroup_places_find(struct cgroup_places *places, const struct event_header *header)
{
	struct place *place = table_find(&places->by_id, header->cgroup);

	if (!place)
		return NULL;
	unlink_place(places, place);
	link_as_newest(places, place);
	if (place->was_asked)
		return place;
	/* The core answers only for a live process of the run, so one that has gone leaves it to the next. */
	AUTO_CLOSE int file = core_open_runtime_file(places->core, (pid_t)header->process.pid);
	place->was_asked = file >= 0 || file == -ENOENT;
	if (file >= 0)
		container_read_names(&place->container, file);
	return place;
}

void cgroup_places_free(struct cgroup_places *places)
{
	while (places->oldest)
		forget_oldest(places);
	table_free(&places->by_id);
}
