#include "observer/worker/denials.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/resolve.h"
#include "observer/worker/decision.h"
#include "observer/worker/texts.h"
#include "policy/hint.h"

#define RIGHT(bit) (UINT64_C(1) << (bit))
#define RESOLVE_UNIX RIGHT(16)
/* bind() and ioctl(), whose failures the kernel side does not report. */
#define RIGHTS_OF_OTHER_CALLS (RIGHT(9) | RIGHT(15) | RESOLVE_UNIX)
/* Of the network rights, the even bits are for binding, and the first two are for TCP. */
#define BIND_RIGHTS (RIGHT(0) | RIGHT(2))
#define TCP_RIGHTS (RIGHT(0) | RIGHT(1))

/* Landlock's file rights. Where several are refused at once, the first here names the event. */
static const struct file_right {
	uint64_t bit;
	const char *name;
	enum file_attempt attempt;
} file_rights[] = {
	{ RIGHT(13), "refer", TRIED_RENAME },      { RIGHT(8), "make_reg", TRIED_CREATE },
	{ RIGHT(7), "make_dir", TRIED_MKDIR },     { RIGHT(12), "make_sym", TRIED_CREATE },
	{ RIGHT(10), "make_fifo", TRIED_CREATE },  { RIGHT(9), "make_sock", TRIED_CREATE },
	{ RIGHT(6), "make_char", TRIED_CREATE },   { RIGHT(11), "make_block", TRIED_CREATE },
	{ RIGHT(5), "remove_file", TRIED_REMOVE }, { RIGHT(4), "remove_dir", TRIED_RMDIR },
	{ RIGHT(1), "write_file", TRIED_WRITE },   { RIGHT(14), "truncate", TRIED_WRITE },
	{ RIGHT(15), "ioctl_dev", TRIED_IOCTL },   { RIGHT(0), "execute", TRIED_EXEC },
	{ RIGHT(2), "read_file", TRIED_READ },     { RIGHT(3), "read_dir", TRIED_READ },
};

struct refusal {
	struct path_judge judge;
	const struct denial_event *denial;
	struct output *output;
	struct json_writer event;
};

static struct path_judge judge_of(const struct denials *denials)
{
	return (struct path_judge){ .policy = &denials->settings->policy, .home = denials->settings->home };
}

static struct json_writer *begin_refusal(struct refusal *refusal, const char *type)
{
	refusal->event = output_begin(refusal->output, &refusal->denial->header, type, "landlock");
	json_put_string(&refusal->event, "verdict", "deny");
	return &refusal->event;
}

static enum file_attempt put_rights(struct json_writer *event, uint64_t rights)
{
	enum file_attempt first = TRIED_UNKNOWN;

	json_open_array(event, "rights");
	for (size_t i = 0; i < COUNT_OF(file_rights); i++) {
		if (!(rights & file_rights[i].bit))
			continue;
		json_put_string(event, NULL, file_rights[i].name);
		first = first == TRIED_UNKNOWN ? file_rights[i].attempt : first;
	}
	json_close_array(event);
	return first;
}

static void describe_socket(struct refusal *refusal, const char *path)
{
	decision_put_socket(begin_refusal(refusal, "connect"), refusal->judge.policy, path, "Landlock");
}

static void describe_file(struct refusal *refusal, struct cursor texts)
{
	AUTO_FREE char *from =
	        refusal->denial->kind == DENIAL_RENAME ? take_named_path(&texts, entry_in) : NULL;
	AUTO_FREE char *path = take_named_path(&texts, entry_in);

	if (refusal->denial->rights & RESOLVE_UNIX) {
		describe_socket(refusal, path);
		return;
	}
	struct json_writer *event = begin_refusal(refusal, "file");
	enum file_attempt attempt = put_rights(event, refusal->denial->rights);
	decision_put_path(event, &refusal->judge,
	                  &(struct refused_path){ from ? TRIED_RENAME : attempt, path, from }, "Landlock");
}

static void describe_network(struct refusal *refusal)
{
	const struct policy *policy = refusal->judge.policy;
	uint64_t rights = refusal->denial->rights;
	struct json_writer *event = begin_refusal(refusal, rights & BIND_RIGHTS ? "listen" : "connect");
	struct address address;
	uint16_t port = 0;

	json_put_string(event, "proto", rights & TCP_RIGHTS ? "tcp" : "udp");
	if (read_inet_address(&refusal->denial->address, &address, &port))
		event_put_address(event, "addr", &address);
	json_put_int(event, "port", port);
	if (!(rights & TCP_RIGHTS))
		json_put_string(event, "rule", "UDP is refused");
	else if (rights & BIND_RIGHTS)
		decision_put(event, policy_judge_listen(policy, port), "Landlock", hint_for_listen(port));
	else
		decision_put(event, policy_judge_port(policy, port), "Landlock", hint_for_port(port));
}

static void describe_reach(struct refusal *refusal)
{
	const struct denial_event *denial = refusal->denial;
	struct json_writer *event =
	        begin_refusal(refusal, denial->kind == DENIAL_SIGNAL ? "signal" : "syscall");

	if (denial->kind == DENIAL_SIGNAL)
		json_put_int(event, "signal", denial->signal);
	else
		json_put_string(event, "name", "ptrace");
	json_put_int(event, "target_pid", (int64_t)denial->target_pid);
	json_put_string(event, "rule", "the process is outside the jail");
}

static void describe_mount(struct refusal *refusal, struct cursor texts)
{
	AUTO_FREE char *path = take_path(&texts);
	struct json_writer *event = begin_refusal(refusal, "syscall");

	json_put_string(event, "name", "mount");
	json_put_string(event, "path", path);
	json_put_string(event, "rule", "Landlock");
}

void record_denial(struct denials *denials, const struct denial_event *denial, struct cursor texts)
{
	struct refusal refusal = { .judge = judge_of(denials), .denial = denial, .output = denials->output };
	AUTO_FREE char *name = NULL;

	switch (denial->kind) {
	case DENIAL_FILE:
	case DENIAL_RENAME:
		if (!(denial->rights & RIGHTS_OF_OTHER_CALLS))
			denials->denied_threads[denial->header.tid % DENIED_THREADS] = denial->header.tid;
		describe_file(&refusal, texts);
		break;
	case DENIAL_NETWORK:
		describe_network(&refusal);
		break;
	case DENIAL_SIGNAL:
	case DENIAL_PTRACE:
		describe_reach(&refusal);
		break;
	case DENIAL_MOUNT:
		describe_mount(&refusal, texts);
		break;
	case DENIAL_ABSTRACT_SOCKET:
		name = read_unix_address(&denial->address);
		describe_socket(&refusal, name);
		break;
	default:
		return;
	}
	output_event(denials->output, &refusal.event);
}

/* The kernel gives only the name that the caller did. Past a folder that is closed, the rest stays text. */
static struct resolved take_and_follow(const struct denials *denials, struct cursor *texts, bool follows_last)
{
	AUTO_FREE char *named = take_named_path(texts, path_from), *folder = path_parent(named);
	struct resolved resolved = resolve_path_under(denials->root, named);

	if (!follows_last) {
		int missing = resolved.missing;

		resolved_free(&resolved);
		resolved = resolve_path_under(denials->root, folder);
		AUTO_FREE char *real_folder = resolved.path;
		resolved.path = path_from(real_folder, path_name(named));
		resolved.missing = missing;
	}
	/* From here, /proc/self leads to the worker. */
	bool is_sound = named[0] == '/';
	for (size_t i = 0; i < resolved.links.count; i += 2)
		is_sound &= !path_is_beneath(resolved.links.items[i], "/proc");
	if (is_sound)
		return resolved;
	resolved_free(&resolved);
	return (struct resolved){ .path = take_pointer(&named) };
}

static enum file_attempt attempt_of(const struct failed_call_event *call, bool is_known_to_exist)
{
	static const enum file_attempt by_use[PATH_USES] = {
		[USE_TO_TRUNCATE] = TRIED_WRITE, [USE_TO_EXEC] = TRIED_EXEC,
		[USE_TO_CREATE] = TRIED_CREATE,  [USE_TO_MKDIR] = TRIED_MKDIR,
		[USE_TO_REMOVE] = TRIED_REMOVE,  [USE_TO_RMDIR] = TRIED_RMDIR,
		[USE_TO_RENAME] = TRIED_RENAME,
	};

	if (call->use != USE_TO_OPEN)
		return by_use[call->use % PATH_USES];
	if (call->flags & O_CREAT && !is_known_to_exist)
		return TRIED_CREATE;
	return call->flags & (O_ACCMODE | O_TRUNC) ? TRIED_WRITE : TRIED_READ;
}

/* As the launcher sees it. The worker's own mounts may lack the home folders, as under systemd's
 * ProtectHome=, but the run folder's descriptor is in the launcher's, and enough ".." lead from there to
 * their root. */
static bool is_absent_outside(const struct denials *denials, const char *path, bool is_to_be_made)
{
	AUTO(buffer_free) struct buffer way = BUFFER_UP_TO(SIZE_MAX / 2);

	for (int level = 0; level < PATH_DEPTH_MAX; level++)
		buffer_append_text(&way, "../");
	buffer_append_text(&way, path + 1);
	return path_is_absent_at(denials->output->folder, way.data, is_to_be_made);
}

/* Whether the call would have come to nothing outside the jail too. `missing` is how its path ends inside. */
static bool was_in_vain(const struct denials *denials, const struct failed_call_event *call,
                        const struct refused_path *refused, int missing)
{
	enum file_attempt tried = refused->attempt;

	/* `rm -f` meets a read-only mount before it learns that there is nothing to remove. */
	if (missing != EACCES)
		return missing == ENOENT && (tried == TRIED_REMOVE || tried == TRIED_RMDIR);
	/* Claude Code opens each path that a command names in this way, only to resolve it. */
	if (call->flags & O_DIRECTORY && call->flags & O_NOFOLLOW)
		return true;
	/* A stand-in refuses every name beneath it, also those that the real folder lacks. */
	return policy_find_covering(&denials->settings->policy, KEY_CLOSED, refused->path) &&
	       is_absent_outside(denials, refused->path,
	                         tried == TRIED_CREATE || tried == TRIED_MKDIR || tried == TRIED_RENAME);
}

void record_failed_call(struct denials *denials, const struct failed_call_event *call, struct cursor texts)
{
	uint32_t *denied = &denials->denied_threads[call->header.tid % DENIED_THREADS];

	if (*denied == call->header.tid) {
		*denied = 0;
		if (call->error == EACCES || call->error == EXDEV)
			return;
	}
	bool follows = call->use == USE_TO_OPEN ? !(call->flags & O_NOFOLLOW)
	                                        : call->use == USE_TO_TRUNCATE || call->use == USE_TO_EXEC;
	AUTO(resolved_free)
	struct resolved from =
	        call->use == USE_TO_RENAME ? take_and_follow(denials, &texts, false) : (struct resolved){ 0 };
	AUTO(resolved_free) struct resolved target = take_and_follow(denials, &texts, follows);
	const struct refused_path refused = { attempt_of(call, !target.missing), target.path, from.path };
	const struct path_judge judge = judge_of(denials);

	if (decision_judge_path(&judge, &refused).allowed ||
	    was_in_vain(denials, call, &refused, target.missing))
		return;
	struct json_writer event = output_begin(denials->output, &call->header, "file", "kernel");
	json_put_string(&event, "verdict", "deny");
	json_put_string(&event, "error", strerror(call->error));
	decision_put_path(&event, &judge, &refused, "");
	output_event(denials->output, &event);
}
