"""What it costs to get the jail's seccomp filter in place, with our compiler and with libseccomp."""

from harness.figures import figure, heading, side_by_side
from harness.machine import BUILD, sh

ROUNDS = 300

if __name__ == "__main__":
    times = side_by_side(ROUNDS, **{way: lambda way=way: int(sh(BUILD / "tests/filter_cost", way))
                                    for way in ("ours", "libseccomp", "precompiled")})
    heading("Compiling and loading the jail's filter")
    figure("our compiler", times["ours"], "µs")
    figure("libseccomp", times["libseccomp"], "µs")
    figure("libseccomp's programs, compiled beforehand", times["precompiled"], "µs")
    figure("precompiled / ours", times["precompiled"] / times["ours"])
