"""A small program that reports errors as BoringSSL does, and variants that only nearly do."""

from harness.machine import sh

WRITE_REASONS = (66, 111, 215, 226)

# Connects to port 443 of its argument, then says whether a breakpoint was put into any of its functions.
MAIN = r"""
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
extern const unsigned char functions[], functions_end[];
int main(int argc, char **argv)
{
    static unsigned char before[4096];
    struct sockaddr_in peer = { AF_INET, htons(443), { inet_addr(argv[1]) } };
    memcpy(before, functions, functions_end - functions);
    if (connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&peer, sizeof(peer)))
        return 1;
    puts(memcmp(before, functions, functions_end - functions) ? "probed" : "untouched");
}
"""
NAMES_FILE = "lea rcx, [rip + source_file]"
# The same bytes, inside the constants of other instructions.
HIDES_NAME = ".byte 0x48, 0xb8, 0x48, 0x8d, 0x0d; .long source_file - . - 4; .byte 0"


def function(name, reasons, calls=None, register="edx", names_file=NAMES_FILE):
    lines = [".p2align 4, 0xcc", f"{name}:", "push rbp", "mov rbp, rsp"]
    for reason in reasons:
        lines += [names_file, "mov edi, 16", f"mov {register}, {reason}", "call report"]
    return "\n".join([*lines, *([f"call {calls}"] if calls else []), "pop rbp", "ret"])


WRITE = function("writer", WRITE_REASONS)
INNER_READ = function("inner_reader", (215, 226))
READ = function("reader", (66,), calls="inner_reader")

MATCH = (WRITE, INNER_READ, READ)
NEAR_MISSES = {
    "a reason is missing": (function("writer", (66, 111, 215)), INNER_READ, READ),
    "the reasons are line numbers": (function("writer", WRITE_REASONS, register="r8d"), INNER_READ, READ),
    "two functions fit": (*MATCH, function("other_writer", WRITE_REASONS)),
    "the reader calls nothing": (WRITE, INNER_READ, function("reader", (66,))),
    "the name is not an instruction's": (function("writer", WRITE_REASONS, names_file=HIDES_NAME),
                                         INNER_READ, READ),
    "there is only the name": (),
}


def build(program, functions):
    assembly = program.with_suffix(".s")
    assembly.write_text("\n".join([
        ".intel_syntax noprefix", '.section .note.GNU-stack, "", @progbits',
        ".section .rodata", '.byte 0; source_file: .asciz "vendor/boringssl/ssl/ssl_lib.cc"',
        ".text", ".globl functions, functions_end", "functions:", "report: ret", *functions,
        "functions_end: int3", ""]))
    sh("cc", "-o", program, assembly, "-x", "c", "-", input=MAIN)
    return program
