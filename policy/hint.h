/* The flag that would allow what was refused, ready to paste into a shell. Each is a new string. */
#pragma once

#include "policy/verdict.h"

/* NULL for the port of a resolver. */
char *hint_for_peer(const struct policy *policy, const struct peer *peer);
char *hint_for_port(uint16_t port);
char *hint_for_listen(uint16_t port);
char *hint_for_socket(const char *path);
/* NULL for a credential, and for a folder that would open some, as `home` would. */
char *hint_for_path(enum access access, const char *path, const char *home);
/* Without a list of programs, --allow-exec would start one, and refuse all others. Then --read is enough. */
enum access access_to_hint_at(const struct policy *policy, enum access refused);
/* A folder in which tools make folders of their own: the home, and the usual XDG ones. */
bool is_place_for_state(const char *folder, const char *home);
/* For making or removing `path`, which is a right of its folder. Where that is too much to open, as the home
 * is, a new folder can be granted by itself. */
char *hint_for_entry(enum access access, const char *path, const char *home);

/* The other way round: sets the key, and returns the value as a new string. NULL if it is no such flag. */
char *hint_parse(const char *hint, enum key *key);

/* The command line `argv` again, with these hints added, each once. */
char *hint_command(char *const *argv, const struct strings *hints);

/* The word as a POSIX shell must be given it. The agent chooses these words, and people paste them. */
char *shell_quote(const char *word);
