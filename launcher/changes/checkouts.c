#include "launcher/changes/checkouts.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "common/checkpoint_protocol.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "launcher/changes/checkpoint.h"
#include "launcher/helpers/helpers.h"
#include "plan/tracked.h"

#define REFS_SIZE_MAX ((size_t)4 << 20)
#define LOOSE_COUNT_MAX 1000
#define DEPTH_MAX 8

static void add_file(struct buffer *refs, int folder, const char *name)
{
	(void)read_file_at(folder, name, refs);
	buffer_append_char(refs, '\n');
}

static void add_loose(struct buffer *refs, int parent, const char *name, unsigned depth, size_t *count)
{
	int fd = depth < DEPTH_MAX ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
	                           : -1;
	AUTO_CLOSEDIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	for (struct dirent *entry; stream && *count < LOOSE_COUNT_MAX && (entry = readdir(stream));
	     ++*count) {
		if (entry->d_type != DT_DIR)
			add_file(refs, fd, entry->d_name);
		if (entry->d_type != DT_REG && !path_is_dot_entry(entry->d_name))
			add_loose(refs, fd, entry->d_name, depth + 1, count);
	}
}

void checkouts_note_refs(const struct plan *plan, struct buffer *refs)
{
	static const char *const folders[] = { "refs/heads", "refs/remotes", "refs/tags" };
	const struct repository *repository = &plan->repository;
	AUTO_CLOSE int git = repository->git ? open(repository->git, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	AUTO_FREE char *own = git >= 0 && repository->link ? git_folder_of(repository->root) : NULL;
	AUTO_FREE char *head = own ? path_join(own, "HEAD") : NULL;
	size_t count = 0;

	*refs = BUFFER_UP_TO(REFS_SIZE_MAX);
	if (git < 0)
		return;
	add_file(refs, git, head ?: "HEAD");
	add_file(refs, git, "refs/stash");
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		add_loose(refs, git, folders[i], 0, &count);
	add_file(refs, git, "packed-refs");
}

static bool could_be_checkout(const struct plan *plan, const struct suspect *suspect)
{
	return suspect->matters && !suspect->origin->is_git &&
	       path_is_beneath(suspect->change.path, plan->repository.root);
}

void checkouts_clear(const struct plan *plan, const struct buffer *refs, struct suspect *suspects,
                     size_t count)
{
	AUTO(buffer_free) struct buffer request = BUFFER_UP_TO(CHECKPOINT_MESSAGE_MAX);
	AUTO(buffer_free) struct buffer answers = BUFFER_UP_TO(count + 1);
	const struct repository *repository = &plan->repository;
	struct error ignored;
	pid_t helper;

	for (size_t i = 0; refs->length > 0 && i < count; i++)
		if (could_be_checkout(plan, &suspects[i]))
			checkpoint_add_entry(&request, CHECKPOINT_PROTECTED, suspects[i].change.path);
	AUTO_FREE char *own = request.length > 0 ? git_folder_of(repository->root) : NULL;
	if (!own)
		return;
	checkpoint_add_entry(&request, CHECKPOINT_WORKSPACE, repository->root);
	checkpoint_add_entry(&request, CHECKPOINT_GIT, repository->git);
	checkpoint_add_entry(&request, CHECKPOINT_HEAD_FOLDER, own);
	checkpoint_add_entry(&request, CHECKPOINT_REFS, refs->data);
	buffer_append_char(&request, '\0');

	AUTO_CLOSE int channel =
	        request.overflowed ? -1 : checkpoint_start_program(plan, "vouch", &helper, &ignored);
	if (channel < 0)
		return;
	(void)send(channel, request.data, request.length, MSG_NOSIGNAL);
	(void)read_all(channel, &answers);
	helper_wait(helper);
	for (size_t i = 0, next = 0; i < count && next < answers.length; i++)
		if (could_be_checkout(plan, &suspects[i]))
			suspects[i].matters = answers.data[next++] != CHECKPOINT_VOUCHED;
}
