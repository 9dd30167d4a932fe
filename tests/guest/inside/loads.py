"""Shell commands that press against a limit."""

# Prints how many of 40 children it could start.
FORK_40 = ("exec perl -e 'for (1..40) { $child = fork // last; $child or sleep(600), exit; "
           "push @children, $child } print scalar @children; kill 9, @children'")
# Prints a line after three seconds of work, and carries on.
SPIN = "while ((SECONDS < 3)); do :; done; echo; while :; do :; done"


def allocate(size):
    return f"dd if=/dev/zero of=/dev/null bs={size} count=1"
