/* Calls that may be newer than the C library. From 424 on, every architecture has the same numbers. */
#pragma once

#include <sys/syscall.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "the system calls are classified for x86-64 and arm64 only"
#endif

#undef SYS_memfd_secret
#define SYS_memfd_secret 447
#undef SYS_process_mrelease
#define SYS_process_mrelease 448
#undef SYS_futex_waitv
#define SYS_futex_waitv 449
#undef SYS_set_mempolicy_home_node
#define SYS_set_mempolicy_home_node 450
#undef SYS_cachestat
#define SYS_cachestat 451
#undef SYS_fchmodat2
#define SYS_fchmodat2 452
#undef SYS_map_shadow_stack
#define SYS_map_shadow_stack 453
#undef SYS_futex_wake
#define SYS_futex_wake 454
#undef SYS_futex_wait
#define SYS_futex_wait 455
#undef SYS_futex_requeue
#define SYS_futex_requeue 456
#undef SYS_statmount
#define SYS_statmount 457
#undef SYS_listmount
#define SYS_listmount 458
#undef SYS_lsm_get_self_attr
#define SYS_lsm_get_self_attr 459
#undef SYS_lsm_set_self_attr
#define SYS_lsm_set_self_attr 460
#undef SYS_lsm_list_modules
#define SYS_lsm_list_modules 461
#undef SYS_mseal
#define SYS_mseal 462
#undef SYS_setxattrat
#define SYS_setxattrat 463
#undef SYS_getxattrat
#define SYS_getxattrat 464
#undef SYS_listxattrat
#define SYS_listxattrat 465
#undef SYS_removexattrat
#define SYS_removexattrat 466
#undef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#undef SYS_file_getattr
#define SYS_file_getattr 468
#undef SYS_file_setattr
#define SYS_file_setattr 469
#undef SYS_listns
#define SYS_listns 470
#undef SYS_rseq_slice_yield
#define SYS_rseq_slice_yield 471

#ifdef __x86_64__
#undef SYS_uretprobe
#define SYS_uretprobe 335
#undef SYS_uprobe
#define SYS_uprobe 336
#endif
