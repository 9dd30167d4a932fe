/* How a launcher talks to `agentjail-checkpoint keep`, over a stream socket on its standard input.
 *
 *   to the keeper    the request: entries of a letter below and a text, each ended by a NUL; then one NUL
 *   from the keeper  a line of JSON, the fields of a `checkpoint` event whose `op` is "taken" or "failed"
 *   to the keeper    CHECKPOINT_ENDED, once nothing of the jail is left
 *   from the keeper  another such line, whose `op` is "changes" or "failed"
 *
 * If the launcher is killed, the keeper takes its second look all the same.
 *
 * `agentjail-checkpoint vouch` takes a request of the same form, and answers a byte for each protected path.
 */
#pragma once

#define CHECKPOINT_PROGRAM "agentjail-checkpoint"
#define CHECKPOINT_MESSAGE_MAX ((size_t)32 << 20)

#define CHECKPOINT_ENDED 'e'
/* In its place, for a run that did not start: the checkpoint is dropped, and there is no answer. */
#define CHECKPOINT_ABANDONED 'a'

/* The file is as an old commit has it. */
#define CHECKPOINT_VOUCHED 'v'

enum checkpoint_request {
	CHECKPOINT_RUN = 'i',
	CHECKPOINT_WORKSPACE = 'w',
	/* A git folder outside the workspace, and the top of a working tree above it. */
	CHECKPOINT_GIT = 'g',
	CHECKPOINT_REPOSITORY = 'r',
	/* These two repeat: a folder of agentjail's own, and a path that steers later runs. */
	CHECKPOINT_SKIP = 's',
	CHECKPOINT_PROTECTED = 'p',
	/* For vouch: the folder with this working tree's HEAD, and the text of the refs when the run began.
	 */
	CHECKPOINT_HEAD_FOLDER = 'h',
	CHECKPOINT_REFS = 'f',
};
