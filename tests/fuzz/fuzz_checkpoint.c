/* What agentjail-checkpoint parses itself: a tree of the store, git's lists of refs, and paths to quote. */
#include "checkpoint/git/layout.h"
#include "checkpoint/git/patch.h"
#include "checkpoint/git/refs.h"
#include "common/cleanup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *packed = must_strndup((const char *)data, size), *stash = must_strdup(packed);
	AUTO(tree_free) struct tree tree = { .bytes = BUFFER_UP_TO(size) };
	AUTO(buffer_free) struct buffer quoted = BUFFER_UP_TO(4 * size + 8);
	AUTO(refs_free) struct refs refs = { 0 };

	buffer_append(&tree.bytes, data, size);
	for (size_t i = 0, count = tree_parse(&tree) == 0 ? tree.count : 0; i < count; i++)
		if (tree_find(&tree, tree.nodes[i].name) != &tree.nodes[i] || strchr(tree.nodes[i].name, '/'))
			abort();
	if (layout_is_routine(packed) && layout_is_steering(packed))
		abort();
	patch_append_path(&quoted, "a/", packed);
	if (quoted.overflowed || strpbrk(buffer_text(&quoted), "\n\033"))
		abort();
	refs_parse_packed(&refs, packed);
	refs_parse_stash(&refs, stash);
	return 0;
}
