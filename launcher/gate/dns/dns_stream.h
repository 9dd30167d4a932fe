/* DNS over TCP, to which a resolver in the jail turns for a long answer. The same rules apply as over UDP. */
#pragma once

#include "launcher/gate/core/caller.h"

/* Takes over `fd`, the gate's end of a connection that the jail made to its resolver. */
void dns_stream_open(struct gate *gate, struct identity *who, int fd);
void dns_streams_close(struct gate *gate);
