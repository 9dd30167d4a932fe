"""What tests/arm64/fetch has unpacked."""

from harness.machine import CACHE

SYSROOT = CACHE / "arm64/sysroot"
KERNEL = CACHE / "arm64/kernel"
LIBRARIES = f"{SYSROOT}/lib/aarch64-linux-gnu:{SYSROOT}/usr/lib/aarch64-linux-gnu"
COMPILER = ["aarch64-linux-gnu-gcc", f"--sysroot={SYSROOT}"]
