"""A throw-away certificate authority, trusted through the private machine's overlay on /etc."""

import functools
import ssl
import subprocess
import tempfile
from pathlib import Path

from harness.machine import sh

# Readable inside a jail, for clients with a trust store of their own (NODE_EXTRA_CA_CERTS).
CA_FILE = Path("/etc/ssl/certs/agentjail-test.pem")


def _new_certificate(key, certificate, subject, *extensions, signer=()):
    sh("openssl", "req", "-x509", "-config", "/dev/null", "-days", "2", "-nodes", "-newkey", "ec",
       "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key, "-out", certificate, "-subj", f"/O={subject}",
       *(word for extension in extensions for word in ("-addext", extension)), *signer,
       stderr=subprocess.DEVNULL)


@functools.cache
def trusted_key(scratch):
    """Makes the authority, once a process, and returns the path of its key."""
    key = Path(tempfile.mkdtemp(prefix="authority-", dir=scratch)) / "key.pem"
    _new_certificate(key, CA_FILE, "agentjail test authority", "basicConstraints=critical,CA:TRUE",
                     "keyUsage=critical,keyCertSign", "subjectKeyIdentifier=hash")
    with open(CA_FILE.with_name("ca-certificates.crt"), "a") as bundle:
        bundle.write(CA_FILE.read_text())
    subject_hash = sh("openssl", "x509", "-hash", "-noout", "-in", CA_FILE).strip()
    CA_FILE.with_name(f"{subject_hash}.0").symlink_to(CA_FILE)
    return key


@functools.cache
def certificate(scratch, names, addresses):
    """The paths of a certificate for those names and addresses, and of its key."""
    authority_key = trusted_key(scratch)
    folder = Path(tempfile.mkdtemp(dir=authority_key.parent))
    subjects = [f"DNS:{name}" for name in names] + [f"IP:{address}" for address in addresses]
    _new_certificate(folder / "key.pem", folder / "certificate.pem", "agentjail test server",
                     "subjectAltName=" + ",".join(subjects), "basicConstraints=CA:FALSE",
                     "extendedKeyUsage=serverAuth", "authorityKeyIdentifier=keyid",
                     signer=("-CA", CA_FILE, "-CAkey", authority_key))
    return folder / "certificate.pem", folder / "key.pem"


def server_context(certificate_file, key_file, alpn):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_file, key_file)
    context.set_alpn_protocols(alpn)
    context.sni_callback = lambda stream, name, _: setattr(stream, "sni", name)
    return context
