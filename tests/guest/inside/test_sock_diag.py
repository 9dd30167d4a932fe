"""The gate on a kernel that cannot say who listens on a port."""

from pathlib import Path

import pytest

from gate.support import printed, printed_unconfined
from harness.machine import sh


@pytest.fixture
def without_tcp_diag():
    loader = Path("/proc/sys/kernel/modprobe")
    before = loader.read_text()
    sh("modprobe", "--remove", "tcp_diag")
    loader.write_text("/bin/false")
    yield
    loader.write_text(before)


def test_without_tcp_diag_a_local_connect_is_refused_with_the_reason(account, without_tcp_diag):
    script = "server = socket.create_server(('127.0.0.1', 0)); print(reach(*server.getsockname()))"
    assert (printed(account, script), printed_unconfined(account, script)) == (["EACCES"], ["ok"])
    assert "sock_diag" in account.events(type="connect", verdict="deny")[0]["rule"]
