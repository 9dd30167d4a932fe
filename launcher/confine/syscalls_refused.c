#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/msdos_fs.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "launcher/confine/syscall_numbers.h"
#include "launcher/confine/syscalls.h"

/* clang-format off */
#define MASKED(index, mask, value) { TEST_MASKED, index, value, mask }
#define IS(index, value)           MASKED(index, UINT32_MAX, value)
#define HAS(index, bits)           MASKED(index, bits, bits)
#define NOT(index, value)          { TEST_NOT, index, value, 0 }
#define ABOVE(index, value)        { TEST_ABOVE, index, value, 0 }
#define ANY                        { TEST_NONE, 0, 0, 0 }

#define REFUSE_WHEN(when, call, error, reason, ...) { SYS_##call, #call, error, reason, when, { __VA_ARGS__ } }
#define REFUSE_IF(call, error, reason, ...)         { SYS_##call, #call, error, reason, ALWAYS, { __VA_ARGS__ } }
#define REFUSE(call, reason)                        { SYS_##call, #call, EPERM, reason, ALWAYS, { ANY } }
#define SYSTEM_V(call)                              { SYS_##call, #call, EPERM, system_v, WHEN_SHARED_IPC, { ANY } }
/* Programs take ENOSYS as their cue to use an older way. */
#define ABSENT(call, reason)                        { SYS_##call, #call, ENOSYS, reason, ALWAYS, { ANY } }

/* A socket's type, without SOCK_CLOEXEC and SOCK_NONBLOCK. */
#define TYPE_MASK 0xf
/* SOCK_DGRAM or SOCK_RAW, which a unix socket takes to mean the same. */
#define UNIX_DATAGRAM MASKED(1, TYPE_MASK & ~1U, SOCK_DGRAM)
#define EXT4_IOC_SETVERSION _IOW('f', 4, long)
/* An ioctl's type and number, whatever the size of its argument. */
#define IOCTL_LIKE(request) MASKED(1, 0xffff, (request) & 0xffff)

static const char machine[]    = "administers the machine";
static const char mounting[]   = "changes what paths mean";
static const char namespaces[] = "a new namespace would give capabilities back";
static const char ipc[]        = "reaches the user's other programs, unseen by Landlock";
static const char system_v[]   = "System V IPC is off; -p ipc gives the jail its own";
static const char debugging[]  = "debugging is off; -p debug turns it on";
static const char exposure[]   = "exposes much of the kernel";
static const char family[]     = "only unix, IP and routing sockets exist in the jail";
static const char protocol[]   = "only TCP and UDP exist in the jail";
static const char unix_peer[]  = "this kernel cannot limit which unix socket it reaches";
static const char fast_open[]  = "TCP Fast Open connects without a connect()";
static const char redirect[]   = "could send a connection somewhere other than was judged";
static const char typing[]     = "could type into the user's terminal";
static const char inode[]      = "changes a file's flags, unseen by Landlock";
static const char subvolume[]  = "makes, copies or changes a btrfs subvolume, unseen by Landlock";
static const char truncating[] = "this kernel's Landlock does not see truncation";
static const char ioctl_only[] = "this kernel's Landlock does not see an open for ioctl alone";
static const char unused[]     = "obsolete, or newer than any program needs";

const struct refusal refused_syscalls[] = {
	REFUSE(acct, machine),           REFUSE(reboot, machine),          REFUSE(syslog, machine),
	REFUSE(swapon, machine),         REFUSE(swapoff, machine),         REFUSE(vhangup, machine),
	REFUSE(kexec_load, machine),     REFUSE(kexec_file_load, machine), REFUSE(init_module, machine),
	REFUSE(finit_module, machine),   REFUSE(delete_module, machine),   REFUSE(settimeofday, machine),
	REFUSE(clock_settime, machine),  REFUSE(sethostname, machine),     REFUSE(setdomainname, machine),
	REFUSE(quotactl, machine),       REFUSE(quotactl_fd, machine),     REFUSE(fanotify_init, machine),
	REFUSE(fanotify_mark, machine),

	REFUSE(mount, mounting),         REFUSE(umount2, mounting),        REFUSE(pivot_root, mounting),
	REFUSE(chroot, mounting),        REFUSE(open_tree, mounting),      REFUSE(move_mount, mounting),
	REFUSE(fsopen, mounting),        REFUSE(fsconfig, mounting),       REFUSE(fsmount, mounting),
	REFUSE(fspick, mounting),        REFUSE(mount_setattr, mounting),  ABSENT(open_tree_attr, mounting),
	REFUSE(open_by_handle_at, "opens a file without a path"),

	/* Every other namespace needs a capability, which only this one could give. */
	REFUSE_IF(clone, EPERM, namespaces, HAS(0, CLONE_NEWUSER)),
	REFUSE_IF(unshare, EPERM, namespaces, HAS(0, CLONE_NEWUSER)),
	REFUSE(setns, namespaces),
	ABSENT(clone3, "its flags lie in memory, and one of them starts a child in another cgroup"),

	REFUSE(add_key, ipc),            REFUSE(request_key, ipc),         REFUSE(keyctl, ipc),
	SYSTEM_V(msgget),                SYSTEM_V(msgsnd),                 SYSTEM_V(msgrcv),
	SYSTEM_V(msgctl),                SYSTEM_V(semget),                 SYSTEM_V(semop),
	SYSTEM_V(semtimedop),            SYSTEM_V(semctl),                 SYSTEM_V(shmget),
	SYSTEM_V(shmat),                 SYSTEM_V(shmdt),                  SYSTEM_V(shmctl),
	REFUSE(mq_open, ipc),            REFUSE(mq_unlink, ipc),           ABSENT(mq_timedsend, ipc),
	ABSENT(mq_timedreceive, ipc),    ABSENT(mq_notify, ipc),           ABSENT(mq_getsetattr, ipc),
	REFUSE_IF(prlimit64, EPERM, "changes another process's limits", NOT(0, 0), NOT(2, 0)),

	REFUSE_WHEN(WHEN_NO_PTRACE, ptrace, EPERM, debugging, ANY),
	REFUSE_WHEN(WHEN_NO_PTRACE, process_vm_readv, EPERM, debugging, ANY),
	REFUSE_WHEN(WHEN_NO_PTRACE, process_vm_writev, EPERM, debugging, ANY),
	REFUSE_WHEN(WHEN_NO_PTRACE, pidfd_getfd, EPERM, debugging, ANY),
	REFUSE_WHEN(WHEN_NO_PTRACE, kcmp, EPERM, debugging, ANY),

	REFUSE(bpf, exposure),           REFUSE(perf_event_open, exposure), REFUSE(userfaultfd, exposure),
	ABSENT(io_uring_setup, "its operations bypass this filter"),
	ABSENT(io_uring_enter, "its operations bypass this filter"),
	ABSENT(io_uring_register, "its operations bypass this filter"),

	REFUSE_IF(socket, EAFNOSUPPORT, family, IS(0, 3)),
	REFUSE_IF(socket, EAFNOSUPPORT, family, MASKED(0, ~3U, 4)),  /* 4 to 7 */
	REFUSE_IF(socket, EAFNOSUPPORT, family, MASKED(0, ~1U, 8)),  /* 8 and 9 */
	REFUSE_IF(socket, EAFNOSUPPORT, family, IS(0, 11)),
	REFUSE_IF(socket, EAFNOSUPPORT, family, MASKED(0, ~3U, 12)), /* 12 to 15 */
	REFUSE_IF(socket, EAFNOSUPPORT, family, ABOVE(0, AF_NETLINK)),
	REFUSE_IF(socket, EPROTONOSUPPORT, family, IS(0, AF_NETLINK), NOT(2, NETLINK_ROUTE)),
	REFUSE_IF(socketpair, EAFNOSUPPORT, family, NOT(0, AF_UNIX)),
	/* Landlock's port rules miss MPTCP and SCTP. Types 4 to 7 pick SCTP or DCCP by themselves, and
	 * raw sockets need a capability. */
	REFUSE_IF(socket, EPROTONOSUPPORT, protocol, ABOVE(2, IPPROTO_UDP)),
	REFUSE_IF(socket, EACCES, protocol, IS(0, AF_INET), IS(2, IPPROTO_ICMP)),
	REFUSE_IF(socket, EACCES, protocol, IS(0, AF_INET), HAS(1, 4)),
	REFUSE_IF(socket, EACCES, protocol, IS(0, AF_INET6), HAS(1, 4)),
	REFUSE_WHEN(WHEN_NO_INTERNET, socket, EACCES, "the run is offline", IS(0, AF_INET)),
	REFUSE_WHEN(WHEN_NO_INTERNET, socket, EACCES, "the run is offline", IS(0, AF_INET6)),
	REFUSE_WHEN(WHEN_UNIX_CONNECT_UNGUARDED, socket, EACCES, unix_peer, IS(0, AF_UNIX)),
	REFUSE_WHEN(WHEN_UNIX_SEND_UNGUARDED, socket, EACCES, unix_peer, IS(0, AF_UNIX), UNIX_DATAGRAM),
	REFUSE_WHEN(WHEN_UNIX_CONNECT_UNGUARDED, socketpair, EACCES, unix_peer, IS(0, AF_UNIX), UNIX_DATAGRAM),
	REFUSE_WHEN(WHEN_NO_LISTENER, listen, EACCES, "no rule allows a listener", ANY),

	REFUSE_IF(sendto, EOPNOTSUPP, fast_open, HAS(3, MSG_FASTOPEN)),
	REFUSE_IF(sendmsg, EOPNOTSUPP, fast_open, HAS(2, MSG_FASTOPEN)),
	REFUSE_IF(sendmmsg, EOPNOTSUPP, fast_open, HAS(3, MSG_FASTOPEN)),
	REFUSE_IF(setsockopt, EOPNOTSUPP, fast_open, IS(1, IPPROTO_TCP), IS(2, TCP_FASTOPEN_CONNECT)),
	REFUSE_IF(setsockopt, ENOENT, redirect, IS(1, IPPROTO_TCP), IS(2, TCP_ULP)), /* "smc" changes protocol */
	REFUSE_IF(setsockopt, EPERM, redirect, IS(1, IPPROTO_IP), IS(2, IP_OPTIONS)),
	REFUSE_IF(setsockopt, EPERM, redirect, IS(1, IPPROTO_IPV6), IS(2, IPV6_RTHDR)),
	REFUSE_IF(setsockopt, EPERM, redirect, IS(1, IPPROTO_IPV6), IS(2, IPV6_2292PKTOPTIONS)),

	REFUSE_IF(ioctl, EPERM, typing, IS(1, TIOCSTI)),
	REFUSE_IF(ioctl, EPERM, typing, IS(1, TIOCLINUX)),
	REFUSE_IF(ioctl, EPERM, typing, IS(1, TIOCSETD)),
	REFUSE_IF(ioctl, ENOTTY, typing, MASKED(1, ~0xffU, 0x4b00)), /* the console's keyboard tables */
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, FS_IOC_SETFLAGS)),
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, FS_IOC_FSSETXATTR)),
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, FS_IOC_SETVERSION)),
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, EXT4_IOC_SETVERSION)),
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, FS_IOC_ENABLE_VERITY)),
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, FS_IOC_SET_ENCRYPTION_POLICY)),
	REFUSE_IF(ioctl, EOPNOTSUPP, inode, IS(1, FAT_IOCTL_SET_ATTRIBUTES)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SUBVOL_CREATE)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SUBVOL_CREATE_V2)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SNAP_CREATE)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SNAP_CREATE_V2)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SNAP_DESTROY)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SNAP_DESTROY_V2)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SUBVOL_SETFLAGS)),
	REFUSE_IF(ioctl, EPERM, subvolume, IOCTL_LIKE(BTRFS_IOC_SET_RECEIVED_SUBVOL)),
	ABSENT(file_setattr, inode),
	ABSENT(setxattrat, "the gate knows the older calls"),
	ABSENT(removexattrat, "the gate knows the older calls"),

	REFUSE_WHEN(WHEN_TRUNCATE_UNGUARDED, truncate, EACCES, truncating, ANY),
	REFUSE_WHEN(WHEN_TRUNCATE_UNGUARDED, openat, EACCES, truncating, MASKED(2, O_ACCMODE | O_TRUNC, O_TRUNC)),
	REFUSE_WHEN(WHEN_IOCTL_UNGUARDED, openat, EACCES, ioctl_only, HAS(2, O_ACCMODE)),
	REFUSE_WHEN(WHEN_IOCTL_UNGUARDED, openat2, ENOSYS, "its flags lie in memory", ANY),

	REFUSE_WHEN(WHEN_GATED, seccomp, EBUSY, "a newer listener would answer in the gate's place",
	            IS(0, SECCOMP_SET_MODE_FILTER), HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)),
	REFUSE_WHEN(WHEN_GATED, prctl, 0, "the gate must be able to read its callers",
	            IS(0, PR_SET_DUMPABLE), IS(1, 0)),

	ABSENT(remap_file_pages, unused),  ABSENT(lookup_dcookie, unused),    ABSENT(nfsservctl, unused),
	ABSENT(migrate_pages, unused),     ABSENT(move_pages, unused),        ABSENT(process_madvise, unused),
	ABSENT(process_mrelease, unused),  ABSENT(memfd_secret, unused),      ABSENT(statmount, unused),
	ABSENT(listmount, unused),         ABSENT(listns, unused),            ABSENT(lsm_get_self_attr, unused),
	ABSENT(lsm_set_self_attr, unused), ABSENT(lsm_list_modules, unused),  ABSENT(getxattrat, unused),
	ABSENT(listxattrat, unused),       ABSENT(file_getattr, unused),

#ifdef __x86_64__
	REFUSE_WHEN(WHEN_TRUNCATE_UNGUARDED, open, EACCES, truncating, MASKED(1, O_ACCMODE | O_TRUNC, O_TRUNC)),
	REFUSE_WHEN(WHEN_IOCTL_UNGUARDED, open, EACCES, ioctl_only, HAS(1, O_ACCMODE)),
	REFUSE(iopl, machine),             REFUSE(ioperm, machine),           REFUSE(modify_ldt, exposure),
	ABSENT(uselib, unused),            ABSENT(ustat, unused),             ABSENT(sysfs, unused),
	ABSENT(_sysctl, unused),           ABSENT(create_module, unused),     ABSENT(get_kernel_syms, unused),
	ABSENT(query_module, unused),      ABSENT(getpmsg, unused),           ABSENT(putpmsg, unused),
	ABSENT(afs_syscall, unused),       ABSENT(tuxcall, unused),           ABSENT(security, unused),
	ABSENT(vserver, unused),           ABSENT(epoll_ctl_old, unused),     ABSENT(epoll_wait_old, unused),
#endif
};
/* clang-format on */

const size_t refused_syscall_count = COUNT_OF(refused_syscalls);
