"""The observer is an extra: nothing else needs its compiler or its libraries."""

import shutil
from pathlib import Path

from harness.machine import SOURCE, sh


def link_all_but(folder, sources, unwanted):
    folder.mkdir()
    for file in (file for source in sources for file in Path(source).glob("*")):
        if not file.name.startswith(unwanted) and not (folder / file.name).is_symlink():
            (folder / file.name).symlink_to(file)
    return str(folder)


def test_the_launcher_builds_and_runs_without_libbpf_and_clang(account, tmp_path):
    packages = sh("pkg-config", "--variable", "pc_path", "pkg-config").strip().split(":")
    bare = {"PATH": link_all_but(tmp_path / "bin", ["/usr/bin"], ("clang", "llvm", "cmake")),
            "PKG_CONFIG_LIBDIR": link_all_but(tmp_path / "packages", packages, ("libbpf", "libelf", "capstone"))}
    build = tmp_path / "build"
    sh("meson", "setup", build, SOURCE, "-Doptimization=0", "-Ddebug=false", env=bare)
    sh("ninja", "-C", build, "launcher/agentjail", env=bare)
    assert not (build / "observer").exists()

    launcher = shutil.copy(build / "launcher/agentjail", account.base)
    key = account.write("~/.ssh/id_ed25519", "made up")
    result = account.run([launcher, "--", "sh", "-c", f"echo ran; cat {key}"], status=1)
    assert result.stdout == "ran\n"
