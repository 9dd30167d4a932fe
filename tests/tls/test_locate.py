"""`agentjail-observer locate`: what it would probe in a file, or why nothing."""

import os
import re
import shutil

import pytest

from agents.installed import CLAUDE, CODEX, OLDER_CLAUDE, OLDER_CODEX, OPENCODE
from harness.machine import CACHE, SOURCE, sh
from tls import lookalike
from tls.stacks import BUILT, required


@pytest.fixture
def locate(account):
    def run(file, status):
        """The probes as (stack, hook, offset), and all that was printed."""
        with open(file, "rb") as opened:  # The user may not be able to reach it by name.
            result = account.run(["agentjail-observer", "locate", "/dev/stdin"], stdin=opened, status=status)
        rows = re.findall(r"^  (\w+) +([\w-]+) +0x(\w+)$", result.stdout, re.MULTILINE)
        return [(stack, hook, int(offset, 16)) for stack, hook, offset in rows], result.stdout + result.stderr
    return run


def symbol_offsets(file):
    """Where each symbol is in the file, according to binutils."""
    [(address, offset)] = re.findall(r" \.text +\w+ +(\w+) +(\w+)", sh("readelf", "-SW", file))
    rows = re.findall(r"^ *\d+: (\w+) +\w+ \w+ +\w+ +\w+ +\d+ ([^@\s]+)", sh("readelf", "-sW", file), re.M)
    return {name: int(value, 16) - int(address, 16) + int(offset, 16) for value, name in rows}


def library(name):
    return sh("cc", f"-print-file-name={name}").strip()


@pytest.mark.parametrize("name, stack, symbols", [
    ("libssl.so", "openssl", {"write": "SSL_write", "read": "SSL_read", "write-ex": "SSL_write_ex",
                              "read-ex": "SSL_read_ex", "handshake": "SSL_do_handshake", "free": "SSL_free"}),
    ("libgnutls.so", "gnutls", {"write": "gnutls_record_send2", "read": "gnutls_record_recv"}),
    ("libnspr4.so", "nss", {"write": "PR_Write", "read": "PR_Read", "receive": "PR_Recv"}),
])
def test_a_library_is_probed_at_its_symbols(locate, name, stack, symbols):
    offsets = symbol_offsets(library(name))
    probes, _ = locate(library(name), 0)
    assert {(stack, hook, offsets[symbol]) for hook, symbol in symbols.items()} <= set(probes)


@pytest.mark.parametrize("removed", ["symbols", "sections"])
@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
def test_stripped_openssl_is_found_where_its_symbols_were(locate, tmp_path, removed, position):
    program = tmp_path / "client"
    sh("cc", position, "-o", program, SOURCE / "tests/tls/clients/openssl.c", "-l:libssl.a", "-l:libcrypto.a")
    offsets = symbol_offsets(program)
    if removed == "symbols":
        sh("strip", program)
    else:
        with open(program, "r+b") as file:  # e_shoff, then e_shnum and e_shstrndx
            os.pwrite(file.fileno(), bytes(8), 40)
            os.pwrite(file.fileno(), bytes(4), 60)
    probes, _ = locate(program, 0)
    assert [offset for _, _, offset in probes] == [
        offsets[name] for name in ("ssl_write_internal", "ssl_read_internal", "SSL_do_handshake")]


@pytest.mark.parametrize("agent", [CLAUDE, OLDER_CLAUDE, OPENCODE], ids=str)
def test_boringssl_is_found_in_bun(locate, agent):
    probes, _ = locate(required(CACHE / "agents" / agent.release / "bin" / agent.name), 0)
    assert [probe[:2] for probe in probes] == [("boringssl", "write"), ("boringssl", "read")]


@pytest.mark.parametrize("agent", [CODEX, OLDER_CODEX], ids=str)
def test_both_stacks_are_found_in_codex(locate, agent):
    [program] = required(CACHE / "agents" / agent.release).glob("**/vendor/*/bin/codex")
    probes, _ = locate(program, 0)
    assert {probe[:2] for probe in probes} >= {
        ("rustls", "seal"), ("rustls", "open"), ("openssl", "write-ex"), ("openssl", "read-ex")}


def test_stripping_changes_nothing_in_go(locate):
    probes, _ = locate(required(BUILT / "go"), 0)
    offsets = symbol_offsets(BUILT / "go")
    assert {("go", "write", offsets["crypto/tls.(*Conn).Write"]),
            ("go", "read", offsets["crypto/tls.(*Conn).Read"])} <= set(probes)
    assert locate(BUILT / "go-stripped", 0)[0] == probes


def test_go_for_arm64_is_probed_at_its_returns(locate):
    probes, _ = locate(required(BUILT / "go-arm64"), 0)
    code = (BUILT / "go-arm64").read_bytes()
    assert {hook for _, hook, _ in probes} == {"write", "read", "write-return", "read-return"}
    assert {code[at:at + 4].hex() for _, hook, at in probes if hook.endswith("return")} == {"c0035fd6"}


def test_symbols_are_found_in_a_library_for_arm64(locate, tmp_path):
    names = ("SSL_write", "SSL_read", "SSL_do_handshake")
    file = tmp_path / "libssl.so"
    sh("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-shared", "-nostdlib", "-o", file,
       "-x", "c", "-", input="".join(f"void {name}(void) {{}}\n" for name in names))
    assert [offset for _, _, offset in locate(file, 0)[0]] == [symbol_offsets(file)[name] for name in names]


def test_the_probes_compile_for_arm64(tmp_path):
    sh("clang", "-target", "bpf", "-mcpu=v3", "-O2", "-g", "-Wall", "-Werror", "-D__TARGET_ARCH_arm64",
       "-D__aarch64__", "-iquote", SOURCE, "-idirafter", "/usr/aarch64-linux-gnu/include", "-c",
       SOURCE / "bpf/tls.bpf.c", "-o", tmp_path / "tls.o")
    assert {"tls_enter", "tls_leave"} <= set(sh("readelf", "-sW", tmp_path / "tls.o").split())


def test_error_sites_alone_lead_to_boringssl(locate, tmp_path):
    program = lookalike.build(tmp_path / "program", lookalike.MATCH)
    offsets = symbol_offsets(program)
    assert locate(program, 0)[0] == [("boringssl", "write", offsets["writer"]),
                                     ("boringssl", "read", offsets["reader"])]


@pytest.mark.parametrize("flaw", lookalike.NEAR_MISSES)
def test_a_near_miss_gets_no_probe(locate, tmp_path, flaw):
    probes, printed = locate(lookalike.build(tmp_path / "program", lookalike.NEAR_MISSES[flaw]), 1)
    assert not probes
    assert "BoringSSL without symbols, whose read and write functions were not found" in printed


def test_a_function_that_only_shares_a_name_gets_no_probe(locate, tmp_path):
    sh("cc", "-o", tmp_path / "program", "-x", "c", "-",
       input="void SSL_read(void) {} void SSL_write(void) {} int main(void) {}")
    assert "not the rest of OpenSSL" in locate(tmp_path / "program", 1)[1]


def test_stripped_openssl_without_its_read_function_gets_no_probe(locate, tmp_path):
    code = required(BUILT / "openssl-stripped").read_bytes()
    (tmp_path / "program").write_bytes(code.replace(b"ssl_read_internal", b"ssl_reed_internal"))
    assert "read and write functions were not found" in locate(tmp_path / "program", 1)[1]


def test_a_program_without_tls_says_so(locate):
    assert "no known TLS stack" in locate(shutil.which("true"), 1)[1]


def programs_named(output):
    return re.findall(r"^(/\S+):$", output, re.MULTILINE)


def test_codex_is_followed_from_its_script_to_its_program(account):
    if reason := CODEX.missing():
        pytest.skip(reason)
    CODEX.set_up(account)
    output = account.run('agentjail-observer locate "$(command -v codex)"', status=0).stdout
    native, node = programs_named(output)
    assert native.endswith("-musl/bin/codex") and node.endswith("/node")
    assert re.search(r"^  rustls ", output.partition(f"{node}:")[0], re.MULTILINE)


def test_wrappers_are_followed_and_a_circle_of_them_ends(account):
    inner = account.write("inner", '#!/usr/bin/env bash\r\n  exec env A=b "/usr/bin/true" "$@"\n', 0o755)
    account.write("outer", f'#!/bin/sh\nexec 2>&1\nexec "$basedir/{inner.name}" "$@"\n')
    account.write("opaque", '#!/bin/sh\nexec "$TOOL"\n')
    account.write("circle", "#!/bin/sh\nexec ./circle\n", 0o755)
    for name, program in ("outer", "/usr/bin/true"), ("opaque", "/bin/sh"):
        assert programs_named(account.run(["agentjail-observer", "locate", name], status=1).stdout) == [program]
    account.run(["agentjail-observer", "locate", "circle"], status=125)


def test_bad_files_are_errors(account):
    account.write("text", "plain words\n" * 20)
    account.write("script", "#!/usr/bin/env absent\n")
    account.write("empty", "")
    os.mkfifo(account.path("fifo"))
    for name, words in [("text", "not an ELF"), ("empty", "not an ELF"), ("fifo", "not an ELF"),
                        (".", "not an ELF"), ("absent", "No such file"), ("script", "interpreter is not on PATH")]:
        assert words in account.run(["agentjail-observer", "locate", name], status=125).stderr
    assert "usage" in account.run(["agentjail-observer", "locate"], status=125).stderr
