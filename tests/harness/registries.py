"""The private registries that the lived-in home names. Each has a package `greet`, which says where it is from."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from harness.lived_in import TOKENS
from harness.servers import Response

# The Maven mirror also serves these.
PLUGINS = Path("/usr/share/maven-repo")
PUBLIC = ["registry.npmjs.org", "registry.yarnpkg.com", "pypi.org", "proxy.golang.org", "sum.golang.org",
          "index.crates.io", "repo.maven.apache.org"]


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(text), 1700000000
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


def _zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return packed.getvalue()


def _npm():
    """Its install script leaves a file `script-ran` in the project."""
    about = {"name": "@corp/greet", "version": "1.0.0", "scripts": {"postinstall": 'touch "$INIT_CWD/script-ran"'}}
    package = tar({"package/package.json": json.dumps(about), "package/index.js": "console.log('private npm')"})
    about["dist"] = {"tarball": "https://npm.corp.test/@corp/greet/-/greet-1.0.0.tgz",
                     "shasum": hashlib.sha1(package).hexdigest(),
                     "integrity": "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()}
    listing = {"name": about["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about},
               "time": {"1.0.0": "2020-01-01T00:00:00Z"}}
    return {"/@corp/greet": json.dumps(listing), "/@corp/greet/-/greet-1.0.0.tgz": package}


def pypi_files(origin="private"):
    wheel = _zip({"greet.py": f"print('{origin} pypi')",
                  "greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
                  "greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                  "greet-1.dist-info/RECORD": ""})
    name = "greet-1-py3-none-any.whl"
    return {"/simple/greet/": f'<!DOCTYPE html><a href="/files/{name}">{name}</a>', f"/files/{name}": wheel}


def _go():
    module, root, info = "module corp.test/greet\n", "/corp.test/greet/@v/", '{"Version": "v1.0.0"}'
    files = {"go.mod": module, "greet.go": 'package greet\nconst Text = "private go"\n'}
    return {root + "list": "v1.0.0\n", root + "v1.0.0.info": info, root + "v1.0.0.mod": module,
            root + "v1.0.0.zip": _zip({f"corp.test/greet@v1.0.0/{name}": text for name, text in files.items()})}


def _crates():
    crate = tar({"greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
                 "greet-1.0.0/src/lib.rs": 'pub const TEXT: &str = "private crates";'})
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    return {"/index/config.json": '{"dl": "https://crates.corp.test/crates"}', "/index/gr/ee/greet": json.dumps(entry),
            "/crates/greet/1.0.0/download": crate}


def _maven():
    """`greet` is a jar, and `parent` a POM that needs no plugin."""
    def pom(name, packaging):
        return (f"<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>{name}</artifactId>"
                f"<version>1</version><packaging>{packaging}</packaging>"
                "<properties><from>private maven</from></properties></project>").encode()
    files = {"/all/corp/parent/1/parent-1.pom": pom("parent", "pom"),
             "/all/corp/greet/1/greet-1.pom": pom("greet", "jar"),
             "/all/corp/greet/1/greet-1.jar": _zip({"greeting": "private maven"})}
    return files | {f"{path}.sha1": hashlib.sha1(content).hexdigest() for path, content in files.items()}


def carries_token(request, name):
    scheme, _, value = request.headers.get("authorization", "").rpartition(" ")
    return (base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value) == TOKENS[name]


class Registries:
    """`private[NAME]` is the server at NAME.corp.test. `public` stands for the public ones, and has nothing."""

    def __init__(self, internet, require_login=False):
        def responder(name, files):
            def respond(request):
                if require_login and not carries_token(request, name):
                    return Response("", 401, {"www-authenticate": 'Basic realm="corp"'})
                path = request.path.replace("%2f", "/").replace("%2F", "/")
                plugin = PLUGINS / path.removeprefix("/all/")
                if name == "maven" and plugin.is_file():
                    return Response(plugin.read_bytes())
                kind = "text/html" if path.endswith("/") else "application/json"
                return Response(files[path], 200, {"content-type": kind}) if path in files else Response("", 404)
            return respond

        self.public = internet.https(PUBLIC, lambda request: Response("", 404))
        self.private = {name: internet.https(f"{name}.corp.test", responder(name, files()))
                        for name, files in {"npm": _npm, "pypi": pypi_files, "go": _go, "crates": _crates}.items()}
        self.private["maven"] = internet.http("maven.corp.test", responder("maven", _maven()), port=8081)

    @property
    def requests(self):
        return [request for server in self.private.values() for request in server.requests]
