/* Where each machine keeps arguments and results, as places in its struct pt_regs. */
#pragma once

#include "bpf/kernel.h"

#if defined(__TARGET_ARCH_x86)

enum {
	R14 = 1,
	RBX = 5,
	R9 = 8,
	R8,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	ORIG_RAX,
	RSP = 19
};
#define ARGUMENT_REGISTERS(at) at(RDI), at(RSI), at(RDX), at(RCX), at(R8), at(R9)
#define GO_REGISTERS(at) at(RAX), at(RBX), at(RCX)
enum {
	RESULT = RAX,
	SECOND_RESULT = RDX,
	STACK_POINTER = RSP,
	GOROUTINE = R14
};
enum {
	SYSCALL_NUMBER = ORIG_RAX,
	SYSCALL_SECOND_ARGUMENT = RSI
};
enum {
	SYSCALL_WRITE = 1,
	SYSCALL_WRITEV = 20,
	SYSCALL_SENDTO = 44,
	SYSCALL_SENDMSG = 46
};
#define ARGUMENTS_IN_REGISTERS 6
#define RETURN_ADDRESS_SIZE 8

#elif defined(__TARGET_ARCH_arm64)

#define ARGUMENT_REGISTERS(at) at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)
#define GO_REGISTERS(at) at(0), at(1), at(2)
enum {
	RESULT = 0,
	SECOND_RESULT = 1,
	STACK_POINTER = 31,
	GOROUTINE = 28
};
enum {
	SYSCALL_NUMBER = 8,
	SYSCALL_SECOND_ARGUMENT = 1
};
enum {
	SYSCALL_WRITE = 64,
	SYSCALL_WRITEV = 66,
	SYSCALL_SENDTO = 206,
	SYSCALL_SENDMSG = 211
};
#define ARGUMENTS_IN_REGISTERS 8
#define RETURN_ADDRESS_SIZE 0

#endif

#define PAGE_BYTES 4096

/* Volatile, since the verifier wants each load to have a fixed offset. */
#define REGISTER(index) (((const volatile __u64 *)registers)[index])

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

static __always_inline __u8 user_byte(__u64 address)
{
	__u8 byte = 0;

	bpf_probe_read_user(&byte, sizeof(byte), (const void *)address);
	return byte;
}

/* Counted from 0, at a C function's entry. */
static __always_inline __u64 argument(const struct pt_regs *registers, const unsigned index)
{
	const __u64 values[] = { ARGUMENT_REGISTERS(REGISTER) };

	if (index < ARGUMENTS_IN_REGISTERS)
		return values[index];
	return user_word(REGISTER(STACK_POINTER) + RETURN_ADDRESS_SIZE +
	                 8 * (index - ARGUMENTS_IN_REGISTERS));
}

/* Go returns its results in the same registers. */
static __always_inline __u64 go_argument(const struct pt_regs *registers, const unsigned index)
{
	const __u64 values[] = { GO_REGISTERS(REGISTER) };

	return values[index];
}
