#include "observer/core/run_maps.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "common/cleanup.h"
#include "observer/core/objects.h"

/* For this long, the run that took the spare is starting, and has more need of the processor. */
#define START_US 30000

static const char *const tables[] = { "tls_sessions", "tls_go_calls" };

/* Set before the first run. */
static uint32_t size_of_rings;

static uint64_t last_serial;
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct run_maps spare = { .ring = -1 };
static sem_t spare_taken;

static int add(const char *outer, uint64_t serial, int inner)
{
	return inner < 0 ? inner : bpf_map_update_elem(object_map(outer), &serial, &inner, BPF_NOEXIST);
}

static int make(struct run_maps *maps, struct error *error)
{
	maps->serial = __atomic_add_fetch(&last_serial, 1, __ATOMIC_RELAXED);
	maps->ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "agentjail_ring", 0, 0, size_of_rings, NULL);
	int r = add("rings", maps->serial, maps->ring);

	for (size_t i = 0; r == 0 && i < COUNT_OF(tables); i++) {
		AUTO_CLOSE int table = object_make_inner_map(tables[i]);

		r = add(tables[i], maps->serial, table);
	}
	if (r == 0)
		return 0;
	run_maps_free(maps);
	return FAIL(error, -r, "cannot make a run's ring buffer and tables: %s", strerror(-r));
}

void run_maps_free(struct run_maps *maps)
{
	if (maps->ring >= 0) {
		(void)bpf_map_delete_elem(object_map("rings"), &maps->serial);
		for (size_t i = 0; i < COUNT_OF(tables); i++)
			(void)bpf_map_delete_elem(object_map(tables[i]), &maps->serial);
		close(maps->ring);
	}
	*maps = NO_RUN_MAPS;
}

static struct run_maps swap_spare(struct run_maps maps)
{
	pthread_mutex_lock(&spare_lock);
	struct run_maps previous = spare;
	spare = maps;
	pthread_mutex_unlock(&spare_lock);
	return previous;
}

static void *replace_spares(void *unused)
{
	struct error ignored;
	struct run_maps fresh;

	while (TEMP_FAILURE_RETRY(sem_wait(&spare_taken)) == 0) {
		usleep(START_US);
		/* Meanwhile each run makes its own, and hears of a failure itself. */
		while (make(&fresh, &ignored) < 0)
			sleep(1);
		swap_spare(fresh);
	}
	return unused;
}

int run_maps_prepare(uint32_t ring_size, struct error *error)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	size_of_rings = ring_size;
	int r = make(&spare, error);
	if (r < 0)
		return r;
	sem_init(&spare_taken, 0, 0);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	int code = pthread_create(&thread, &attributes, replace_spares, NULL);
	pthread_attr_destroy(&attributes);
	return code ? FAIL(error, code, "cannot start a thread: %s", strerror(code)) : 0;
}

int run_maps_take(struct run_maps *maps, struct error *error)
{
	*maps = swap_spare(NO_RUN_MAPS);
	if (maps->ring < 0)
		return make(maps, error);
	sem_post(&spare_taken);
	return 0;
}
