#include "observer/core/users.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "bpf/events.h"
#include "common/cleanup.h"
#include "common/memory.h"

struct user {
	uid_t uid;
	unsigned clients;
	int cache;
};

static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static struct user *users;
static size_t user_count;
static unsigned all_clients;

static struct user *user_of(uid_t uid)
{
	for (size_t i = 0; i < user_count; i++)
		if (users[i].uid == uid)
			return &users[i];
	users = must_grow(users, user_count, sizeof(*users));
	users[user_count] = (struct user){ .uid = uid, .cache = -1 };
	return &users[user_count++];
}

int users_admit(uid_t uid, unsigned limit, struct error *error)
{
	int r = 0;

	pthread_mutex_lock(&users_lock);
	struct user *user = user_of(uid);
	if (user->clients >= limit) {
		r = FAIL(error, EUSERS,
		         "this user already has %u observed runs, the observer's --runs-per-user", limit);
	} else if (all_clients >= RUNS_MAX) {
		r = FAIL(error, EUSERS, "it already has %d runs, which is all that it can hold", RUNS_MAX);
	} else {
		user->clients++;
		all_clients++;
	}
	pthread_mutex_unlock(&users_lock);
	return r;
}

void users_dismiss(uid_t uid)
{
	pthread_mutex_lock(&users_lock);
	user_of(uid)->clients--;
	all_clients--;
	pthread_mutex_unlock(&users_lock);
}

bool users_have_clients(void)
{
	pthread_mutex_lock(&users_lock);
	bool any = all_clients > 0;
	pthread_mutex_unlock(&users_lock);
	return any;
}

static int make_cache(void)
{
	AUTO_CLOSE int cache = memfd_create("agentjail-cache", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (cache < 0 || ftruncate(cache, USER_CACHE_SIZE) < 0 ||
	    fcntl(cache, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
		return negative_errno();
	return take_fd(&cache);
}

int users_cache(uid_t uid)
{
	pthread_mutex_lock(&users_lock);
	struct user *user = user_of(uid);
	if (user->cache < 0)
		user->cache = make_cache();
	int cache = user->cache;
	pthread_mutex_unlock(&users_lock);
	return cache;
}
