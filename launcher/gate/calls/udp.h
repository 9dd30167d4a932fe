/* The stand-in for UDP sockets.
 *
 * A UDP socket can name a peer in each sendmsg(), where no filter can read it, so the jail gets none.
 * It gets one end of a SEQPACKET pair, which leads to the gate whatever address is given. The gate answers
 * DNS there and drops all else. A few calls are imitated so that resolvers take the pair for UDP; as they
 * guard nothing, the same calls on other sockets simply continue. */
#pragma once

#include "launcher/gate/core/call.h"
#include "launcher/gate/net/endpoint.h"

struct stand_in;

/* The stand-in that is the call's first argument, or NULL. */
struct stand_in *stand_in_of(const struct call *call);
/* Puts a stand-in in the place of that argument, the real UDP socket `fd`. NULL on failure. */
struct stand_in *stand_in_replace(struct call *call, int fd);
int stand_in_connect(struct stand_in *stand_in, struct call *call, const struct socket_address *address);
int stand_in_bind(struct stand_in *stand_in, struct call *call);
/* False if the inode is no stand-in's. The address is empty if it is not connected. */
bool stand_in_peer_of(const struct gate *gate, uint64_t inode, struct socket_address *peer);
void stand_ins_close(struct gate *gate);
