"""A private name is not looked up in a public registry because the jail lacks a login."""

import shutil

import pytest

from harness.lived_in import TOKENS
from harness.registries import carries_token, pypi_files
from harness.servers import Response

PRIVATE = f"https://dev:{TOKENS['pypi']}@pypi.corp.test/simple"
PIP, UV, GO, MAVEN = "~/.config/pip/pip.conf", "~/.config/uv/uv.toml", "~/.config/go/env", "~/.m2/settings.xml"
INSTALLS = {
    "python3": (PIP, f"[global]\nextra-index-url = {PRIVATE}\ncert = CA\nretries = 0\n",
                "PYTHONPATH=$(ls /usr/share/python-wheels/pip-*.whl) "
                "/usr/bin/python3 -m pip install --target lib greet"),
    "uv": (UV, f'native-tls = true\n[[index]]\nurl = "{PRIVATE}"\n',
           "UV_HTTP_RETRIES=0 uv pip install --no-cache --python /usr/bin/python3 --target lib greet"),
}


def serve(files, is_allowed=lambda request: True):
    def respond(request):
        if request.path not in files or not is_allowed(request):
            return Response("", 404)
        return Response(files[request.path], 200, {"content-type": "text/html"})
    return respond


@pytest.mark.parametrize("program", INSTALLS)
def test_a_strangers_package_does_not_take_the_place_of_a_private_one(any_account, live_in, internet, program):
    account, (file, settings, install) = live_in(any_account), INSTALLS[program]
    if not shutil.which(program, path=account.env["PATH"]):
        pytest.skip(f"{program} is not installed: run tests/tools/fetch")
    account.write(file, settings.replace("CA", str(account.path("~/dotfiles/ca.pem"))))
    internet.https("pypi.corp.test", serve(pypi_files(), lambda request: carries_token(request, "pypi")))
    public = internet.https("pypi.org", serve(pypi_files("public")))
    script = f"rm -rf lib; {install} >&2 && /usr/bin/python3 lib/greet.py"

    result = account.jail(script)
    assert result.returncode != 0 and not public.connections
    assert "pypi.org stays refused" in result.stderr and "Pass --broker, or --allow-host pypi.org" in result.stderr
    assert account.jail(script, "--broker", status=0).stdout == account.run(script).stdout == "private pypi\n"
    result = account.jail(script, "--allow-host", "pypi.org", status=0)
    assert result.stdout == "public pypi\n" and "may take a package of pypi.corp.test from pypi.org" in result.stderr


def maven(more="", login="<username>dev</username><password>made-up-password</password>", first=""):
    return (f"<settings><servers><server><id>corp</id>{login}</server></servers><profiles><profile><repositories>"
            f"{first}<repository><id>corp</id><url>https://maven.corp.test/</url></repository></repositories>"
            f"</profile></profiles>{more}</settings>")


def mirror(of):
    return f"<mirrors><mirror><id>all</id><mirrorOf>{of}</mirrorOf><url>https://all.test/</url></mirror></mirrors>"


@pytest.mark.parametrize("file, settings, host, is_open", [
    (PIP, f"[global]\nindex-url = {PRIVATE}\n", "pypi.org", True),
    (PIP, f"[global]\nindex-url = {PRIVATE}\nextra-index-url = https://pypi.org/simple\n", "pypi.org", False),
    (PIP, f"[global]\nindex-url = https://mirror.test/\nextra-index-url = {PRIVATE}\n", "mirror.test", False),
    (PIP, f"[global]\nindex-url = {PRIVATE}\nextra-index-url = https://pypi.python.org/simple\n", "pypi.org", False),
    (PIP, "[global]\nextra-index-url = https://own.test/\nclient-cert = /etc/own.pem\n", "pypi.org", False),
    (PIP, "[global]\nextra-index-url = https://download.pytorch.org/whl\n", "pypi.org", True),
    (PIP, "[global]\nextra-index-url = https://in-netrc.test/simple\n", "pypi.org", False),
    (PIP, "[global]\nextra-index-url = https://packagecloud.io/priv/made-up/org/simple\n", "pypi.org", False),
    (PIP, f"[install]\nfind-links = {PRIVATE}\n", "pypi.org", False),
    (UV, f'[[index]]\nurl = "{PRIVATE}"\ndefault = true\n', "pypi.org", True),
    (UV, f'[[index]]\nurl = "{PRIVATE}"\nexplicit = true\n', "pypi.org", True),
    (UV, f'[[index]]\nurl = "{PRIVATE}"\n[[index]]\nurl = "https://own.test"\nexplicit = true\n', "pypi.org", False),
    (UV, f'index-url = "{PRIVATE}"\nextra-index-url = ["https://pypi.org/simple"]\n', "pypi.org", True),
    (UV, f'extra-index-url = ["{PRIVATE}"]\n', "pypi.org", False),
    (UV, f'[[index]]\nurl = "https://pypi.org/simple"\n[[index]]\nurl = "{PRIVATE}"\n', "pypi.org", True),
    (UV, f'[[index]]\nurl = "{PRIVATE}"\nauthenticate = "always"\n', "pypi.org", True),
    (UV, f'[[index]]\nurl = "{PRIVATE}"\n[pip]\nindex-url = "https://own.test"\n', "pypi.org", False),
    (GO, "GOPROXY=https://in-netrc.test,direct\n", "proxy.golang.org", True),
    (GO, "GOPROXY=https://proxy.golang.org,https://in-netrc.test\n", "proxy.golang.org", True),
    (GO, "GOPROXY=https://in-netrc.test,https://proxy.golang.org\n", "proxy.golang.org", False),
    (MAVEN, maven(), "repo.maven.apache.org", False),
    (MAVEN, maven(mirror("external:http:*")), "repo1.maven.org", False),
    (MAVEN, maven(mirror("*,!corp")), "all.test", False),
    (MAVEN, maven(mirror("*")), "all.test", True),
    (MAVEN, maven(login="<username>dev</username><password>{encrypted}</password>"), "repo.maven.apache.org", False),
    (MAVEN, maven(login="<configuration><httpHeaders><property><name>Private-Token</name><value>made-up</value>"
                  "</property></httpHeaders></configuration>"), "repo.maven.apache.org", False),
    (MAVEN, maven(first="<repository><id>central</id><url>https://repo1.maven.org/maven2</url></repository>"),
     "repo1.maven.org", True),
], ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "")
def test_only_a_public_registry_that_would_be_asked_next_is_refused(account, file, settings, host, is_open):
    account.write("~/.netrc", "machine in-netrc.test login dev password made-up-password\n")
    account.write(file, settings)
    assert account.agentjail("why", "connect", f"{host}:443").stdout.startswith("allowed" if is_open else "refused")
    assert ("stays refused" in account.jail("true", status=0).stderr) != is_open


@pytest.mark.parametrize("flags", [("--read", "~/.netrc"), ("--broker",), ("-p", "offline")], ids=" ".join)
def test_nothing_is_said_where_nothing_falls_back(account, flags):
    account.write("~/.netrc", "machine in-netrc.test login dev password made-up-password\n")
    account.write(PIP, "[global]\nextra-index-url = https://in-netrc.test/simple\n")
    assert "pypi.org" not in account.jail("true", "-p", "coding", *flags, status=0).stderr
    assert "pypi.org stays refused" in account.jail("true", status=0).stderr


def test_variables_count_as_the_files_do(account):
    account.write(GO, f"GOPROXY={PRIVATE},https://proxy.golang.org\n")
    variables = {"GOPROXY": "https://proxy.golang.org", "UV_INDEX": "corp=https://own.test/simple",
                 "UV_INDEX_CORP_USERNAME": "dev", "UV_INDEX_CORP_PASSWORD": "made-up-password"}
    notes = account.jail("true", env=variables, status=0).stderr
    assert "pypi.org stays refused" in notes and "proxy.golang.org" not in notes
    assert "stays refused" not in account.jail("true", "--broker", env=variables, status=0).stderr
