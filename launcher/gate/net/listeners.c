#include "launcher/gate/net/listeners.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/proc.h"
#include "launcher/gate/net/netlink.h"
#include "launcher/gate/net/sockets.h"

#define PRUNE_MIN 1024
#define MOUNTINFO_MAX ((size_t)16 << 20)

struct listener {
	/* By cookie. */
	struct entry entry;
	uint64_t inode;
	bool is_alive;
};

/* Which of the jail's sockets was at a file or an abstract name. The kernel is asked whether it still is. */
struct place {
	struct entry entry;
	uint32_t socket_inode;
	uint64_t cookie;
};

struct listeners {
	struct table sockets;
	size_t survivors;
	struct table places;
};

static struct listener *find(const struct gate *gate, uint64_t cookie)
{
	return gate->listeners ? (struct listener *)table_find(&gate->listeners->sockets, cookie) : NULL;
}

static uint64_t name_key(int type, const char *name, size_t length)
{
	return hash_bytes(hash_number(0, (uint64_t)type), name, length);
}

static uint64_t file_key(dev_t device, uint64_t inode)
{
	return hash_number(hash_number(0, device), inode);
}

static void set_place(struct gate *gate, uint64_t key, uint32_t socket_inode, uint64_t cookie)
{
	struct table *places = &gate->listeners->places;
	struct place *place = table_find(places, key) ?: table_add_new(places, key, sizeof(*place));

	place->socket_inode = socket_inode;
	place->cookie = cookie;
}

static void note_place(const struct listed_socket *socket, void *gate)
{
	if (socket->name_length > 0)
		set_place(gate,
		          socket->device ? file_key(socket->device, socket->inode)
		                         : name_key(socket->type, socket->name, socket->name_length),
		          socket->socket_inode, socket->cookie);
}

static void mark_alive(const struct listed_socket *socket, void *gate)
{
	struct listener *listener = find(gate, socket->cookie);

	if (!listener)
		return;
	listener->is_alive = true;
	note_place(socket, gate);
}

/* The gate is not told when a listener closes. */
static void prune(struct gate *gate)
{
	static const int families[] = { AF_INET, AF_INET6, AF_UNIX };
	struct table *sockets = &gate->listeners->sockets;

	table_free(&gate->listeners->places);
	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (netlink_list_sockets(gate, families[i], families[i] == AF_UNIX, mark_alive, gate) ==
		    -ENOLINK)
			return;
	FOR_EACH_ENTRY(entry, sockets) {
		struct listener *listener = (struct listener *)entry;

		if (listener->is_alive) {
			listener->is_alive = false;
		} else {
			table_remove(sockets, entry);
			free(listener);
		}
	}
	gate->listeners->survivors = sockets->count;
}

void listeners_add(struct gate *gate, int fd)
{
	uint64_t cookie = socket_cookie(fd);

	if (cookie == 0 || find(gate, cookie))
		return;
	if (!gate->listeners)
		gate->listeners = must_calloc(1, sizeof(*gate->listeners));
	if (gate->listeners->sockets.count >= 2 * gate->listeners->survivors + PRUNE_MIN)
		prune(gate);

	struct listener *listener = table_add_new(&gate->listeners->sockets, cookie, sizeof(*listener));
	listener->inode = socket_inode(fd);
	if (socket_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX)
		(void)netlink_unix_socket(gate, (uint32_t)listener->inode, cookie, note_place, gate);
}

bool listeners_have_inode(const struct gate *gate, uint64_t inode)
{
	if (!gate->listeners)
		return false;
	FOR_EACH_ENTRY(entry, &gate->listeners->sockets)
		if (((struct listener *)entry)->inode == inode)
			return true;
	return false;
}

enum owner listeners_tcp_owner(struct gate *gate, const struct endpoint *at)
{
	uint64_t cookie = 0;
	int r = netlink_receiver(gate, IPPROTO_TCP, at, &cookie);

	if (r < 0)
		return r == -ENOENT ? OWNER_NOBODY : OWNER_UNKNOWN;
	return find(gate, cookie) ? OWNER_JAIL : OWNER_STRANGER;
}

bool listeners_udp_port_is_closed(struct gate *gate, const struct endpoint *at)
{
	uint64_t cookie = 0;

	return netlink_receiver(gate, IPPROTO_UDP, at, &cookie) == -ENOENT;
}

struct unix_search {
	const struct call *call;
	const struct socket_address *address;
	/* NULL for an abstract name. */
	const struct statx *file;
	enum owner owner;
	uint32_t socket_inode;
	uint64_t cookie;
};

/* On btrfs and overlayfs, stat() reports another device than the superblock's. */
static bool mount_has_device(pid_t thread, uint64_t mount, dev_t device)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(MOUNTINFO_MAX);
	AUTO_FREE char *wanted = must_format(" %u:%u ", major(device), minor(device));

	if (proc_read(thread, "mountinfo", &text) < 0)
		return false;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		char *parent = NULL;

		if (strtoull(line, &parent, 10) == mount && *parent)
			return strchr(parent + 1, ' ') == strstr(line, wanted);
	}
	return false;
}

static bool is_sought(const struct unix_search *search, const struct listed_socket *socket)
{
	const struct statx *file = search->file;

	if (!file)
		return socket->name_length == search->address->length - sizeof(sa_family_t) &&
		       memcmp(socket->name, search->address->local.sun_path, socket->name_length) == 0;
	return socket->device != 0 && socket->inode == (uint32_t)file->stx_ino &&
	       (socket->device == makedev(file->stx_dev_major, file->stx_dev_minor) ||
	        mount_has_device(search->call->thread, file->stx_mnt_id, socket->device));
}

/* Two sockets can match: each type has its own abstract names. Then both must be the jail's. */
static void compare_unix(const struct listed_socket *socket, void *context)
{
	struct unix_search *search = context;

	if (!socket->receives || search->owner == OWNER_STRANGER || !is_sought(search, socket))
		return;
	search->owner = find(search->call->gate, socket->cookie) ? OWNER_JAIL : OWNER_STRANGER;
	search->socket_inode = socket->socket_inode;
	search->cookie = socket->cookie;
}

/* Sockets of other network namespaces are not listed. A datagram connect finds them, and they notice nothing.
 */
static bool file_is_stale(int file)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path_of_fd(file).text);
	return connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 && errno == ECONNREFUSED;
}

/* The kernel tells only the low half of a socket file's inode, and on btrfs not its subvolume. Where two
 * files could look alike, the key is one that note_place() never sets: only a whole listing, in which no
 * stranger matched, does. */
static uint64_t place_key(int file, const struct statx *status)
{
	uint64_t key = file_key(makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino);
	struct statfs file_system;
	bool has_short_inodes = fstatfs(file, &file_system) == 0 &&
	                        (file_system.f_type == EXT4_SUPER_MAGIC || file_system.f_type == TMPFS_MAGIC);

	return has_short_inodes ? key : hash_number(key, 1);
}

enum owner listeners_unix_owner(const struct call *call, int file, const struct socket_address *address,
                                int type)
{
	struct gate *gate = call->gate;
	struct statx status;
	struct unix_search search = { call, address, file < 0 ? NULL : &status, .owner = OWNER_NOBODY };

	if (file >= 0 && statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0)
		return OWNER_UNKNOWN;

	uint64_t key =
	        file >= 0 ? place_key(file, &status)
	                  : name_key(type, address->local.sun_path, address->length - sizeof(sa_family_t));
	const struct place *known = gate->listeners ? table_find(&gate->listeners->places, key) : NULL;
	if (known &&
	    netlink_unix_socket(gate, known->socket_inode, known->cookie, compare_unix, &search) == 0 &&
	    search.owner == OWNER_JAIL)
		return OWNER_JAIL;

	if (netlink_list_sockets(gate, AF_UNIX, type == SOCK_DGRAM, compare_unix, &search) < 0)
		return OWNER_UNKNOWN;
	if (search.owner == OWNER_JAIL && file >= 0)
		set_place(gate, key, search.socket_inode, search.cookie);
	if (search.owner == OWNER_NOBODY && file >= 0 && !file_is_stale(file))
		return OWNER_STRANGER;
	return search.owner;
}

void listeners_close(struct gate *gate)
{
	if (!gate->listeners)
		return;
	table_free(&gate->listeners->sockets);
	table_free(&gate->listeners->places);
	free(take_pointer(&gate->listeners));
}
