"""The package's AppArmor profile, loaded by its own script with AppArmor 4's parser.

Ubuntu's switch that restricts every unconfined program is not in Debian's kernel. In its place, the user's
shell has a profile that allows everything but user namespaces.
"""

import os
import shlex
from pathlib import Path

import pytest

from guest.inside.login import PACKAGES, Login, as_root, needs_systemd
from harness.machine import CACHE, SOURCE

APPARMOR = CACHE / "apparmor/root"
LIBRARIES = APPARMOR / "usr/lib/x86_64-linux-gnu"
INSTALL_APPARMOR = f"""set -e
rm -rf /etc/apparmor.d
mkdir /etc/apparmor.d
cp -a {APPARMOR}/etc/apparmor.d/{{abi,tunables}} /etc/apparmor.d
for program in sbin/apparmor_parser bin/aa-enabled bin/aa-exec; do
    printf '#!/bin/sh\\nexec %s "$@"\\n' >/usr/$program \\
        "{LIBRARIES}/ld-linux-x86-64.so.2 --library-path {LIBRARIES} {APPARMOR}/usr/$program"
    chmod +x /usr/$program
done
apparmor_parser --skip-cache <<END
abi <abi/4.0>,
profile restricted flags=(attach_disconnected) {{
    /{{,**}} rwlkm, /** pix, capability, network, unix, signal, ptrace, mount, umount,
}}
END
"""

pytestmark = [
    pytest.mark.full, needs_systemd,
    pytest.mark.skipif(not PACKAGES, reason="there are no packages to install"),
    pytest.mark.skipif(not APPARMOR.exists(), reason="no AppArmor 4: tests/packaging/fetch --full gets it"),
    pytest.mark.skipif(os.environ["AGENTJAIL_TEST_GUEST"] == "6.1",
                       reason="AppArmor restricts user namespaces from Linux 6.7"),
]


def loaded_profiles():
    return Path("/sys/kernel/security/apparmor/profiles").read_text()


def test_the_profile_gives_agentjail_its_mounts_and_the_command_nothing():
    user = Login("restricted")

    def restricted(script, status):
        return user.run(f"aa-exec -p restricted -- bash -c {shlex.quote(script)}", status)

    as_root(INSTALL_APPARMOR)
    as_root(f"dpkg --no-triggers --install {PACKAGES}/agentjail_*.deb")
    assert "agentjail (unconfined)" in loaded_profiles()
    # A copy is the same program without the profile.
    user.run("cp /usr/bin/agentjail ../copy; unshare --user true")
    assert "refuses user namespaces" in restricted("../copy --require mounts -- true", 125).stderr

    result = restricted("agentjail --require mounts -- sh -c 'cat /proc/self/attr/current; unshare -U true'", 1)
    assert result.stdout == "agentjail (unconfined)\n" and "not permitted" in result.stderr

    # A CI job with sudo gives its own build a profile.
    as_root(f"mkdir /srv/job && cp /usr/bin/agentjail* /srv/job && cp -a {SOURCE}/{{ci,scripts,packaging}} /srv/job && "
            f"echo '{user.name} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/job")
    job = "PATH=/srv/job:$PATH AGENTJAIL_CI_FOLDER=~/agentjail-job"
    restricted("/srv/job/agentjail --require mounts -- true", 125)
    restricted(f"{job} /srv/job/ci/install && ~/agentjail-job/bin/agentjail --require mounts -- true", 0)
    as_root("echo -n agentjail-job >/sys/kernel/security/apparmor/.remove")

    as_root("dpkg --no-triggers --purge agentjail")
    assert "agentjail" not in loaded_profiles()
