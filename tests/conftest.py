import contextlib

import pytest

from harness import authority, lived_in
from harness.account import Account
from harness.internet import Internet
from harness.machine import private_machine
from harness.observer import Observer


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="include the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("full") and not config.getoption("--full"):
            item.add_marker(pytest.mark.skip(reason="slow: scripts/test --full runs it"))


def pytest_unconfigure(config):
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)
        print(f"{count('passed')} passed, {count('failed', 'error')} failed, {count('skipped')} skipped")


@pytest.fixture(scope="session", autouse=True)
def scratch():
    with private_machine() as folder:
        yield folder


@pytest.fixture
def new_account(scratch):
    """Makes accounts that end with the test: new_account(user="root", host="docker")."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Account(scratch, **options))


@pytest.fixture
def account(new_account):
    return new_account()


@pytest.fixture(params=[None, "no-userns"], ids=["userns", "no-userns"])
def any_account(request, new_account):
    """Runs the test twice: with user namespaces, and on a host that refuses them."""
    return new_account(host=request.param)


@pytest.fixture
def live_in(scratch):
    """live_in(account) gives it a developer's dotfiles, toolchains and tokens: see harness/lived_in.py."""
    with contextlib.ExitStack() as stack:
        def move_in(account):
            authority.trusted_key(scratch)
            stack.enter_context(lived_in.home_in_passwd(account))
            lived_in.write_settings(account)
            lived_in.install_toolchains(account)
            return account
        yield move_in


@pytest.fixture
def internet(scratch):
    """Named servers beyond the machine, and its DNS server. They end with the test."""
    with Internet(scratch) as network:
        yield network


@pytest.fixture(scope="session")
def shared_observer(scratch):
    with Observer(scratch) as running:
        yield running


@pytest.fixture
def observer(shared_observer):
    """Makes `--observe` work. Tests share this observer, so one that harms it takes `new_observer`."""
    with shared_observer.in_use():
        yield shared_observer


@pytest.fixture
def new_observer(scratch):
    """Starts the test's own observer, and makes `--observe` use it: new_observer("--buffer", "256K")."""
    with contextlib.ExitStack() as stack:
        def start(*options, **settings):
            return stack.enter_context(stack.enter_context(Observer(scratch, *options, **settings)).in_use())
        yield start
