/* What a git folder holds, read from a checkpoint's trees. */
#pragma once

#include "checkpoint/store/tree.h"

/* By its structure, as git itself tells. */
bool layout_is_git_folder(const struct tree *tree);
/* For a path inside a ".git": whether git rewrites it in ordinary work, or it can make git run something. */
bool layout_is_routine(const char *path);
bool layout_is_steering(const char *path);
/* `git status` rewrites the index to keep its times. Whether two hold the same entries all the same. */
bool layout_same_index(const struct store *store, const struct node *a, const struct node *b);
/* The text of the file at these names, which end with NULL. A new string, or NULL. */
char *layout_read_text(const struct store *store, const struct tree *tree, const char *const *names);
