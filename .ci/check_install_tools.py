"""What the two installation checks share: running programs, waiting, and an API server's files and flags."""

import json
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[1]
MANIFESTS = ROOT / "manifests"
NAMESPACE = "kueue-system"
PATIENCE_SECONDS = 240

Json = dict[str, Any]
T = TypeVar("T")


class Failure(Exception):
    """A check or a program failed; the message says which, and what it printed."""


def program(name: str) -> str:
    path = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS")) or shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is neither in $KUBEBUILDER_ASSETS nor on PATH")
    return path


def attempt(*command: str | Path, feed: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input=feed, capture_output=True, text=True, check=False, timeout=PATIENCE_SECONDS
    )


def run(*command: str | Path, feed: str = "") -> str:
    """What the command printed. A warning that an API server sent counts as a failure."""
    done = attempt(*command, feed=feed)
    if done.returncode or "Warning: " in done.stderr:
        raise Failure(f"{' '.join(map(str, command))}: {done.stdout}{done.stderr}")
    return done.stdout


def eventually(what: str, probe: Callable[[], T | None]) -> T:
    """The first result of `probe` that is neither empty nor a Failure."""
    deadline, last = time.monotonic() + PATIENCE_SECONDS, ""
    while time.monotonic() < deadline:
        try:
            if result := probe():
                return result
        except Failure as failure:
            last = f"; {failure}"
        time.sleep(0.5)
    raise Failure(f"waited {PATIENCE_SECONDS} s until {what}{last}")


class Credentials:
    """One cluster's authority, its certificate for the host `name`, and an administrator's token."""

    def __init__(self, directory: Path, name: str) -> None:
        self.directory, self.name, self.token = directory, name, secrets.token_hex()
        self.authority, self.certificate, self.key = (
            directory / file for file in ("ca.crt", "tls.crt", "tls.key")
        )
        new = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes")
        run(*new, "-subj", "/CN=authority", "-out", self.authority, "-keyout", directory / "ca.key")
        leaf = f"-subj /CN={name} -addext subjectAltName=DNS:{name} -addext basicConstraints=CA:false".split()
        run(
            *new,
            *leaf,
            "-CA",
            self.authority,
            "-CAkey",
            directory / "ca.key",
            "-out",
            self.certificate,
            "-keyout",
            self.key,
        )
        (directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def write_kubeconfig(self, file: str, address: str) -> Path:
        cluster = {
            "server": f"https://{address}",
            "certificate-authority": str(self.authority),
            "tls-server-name": self.name,
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.name,
            "clusters": [{"name": self.name, "cluster": cluster}],
            "users": [{"name": self.name, "user": {"token": self.token}}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": self.name}}],
        }
        path = self.directory / file
        path.touch(mode=0o600)
        path.write_text(json.dumps(kubeconfig))
        return path

    def api_server_flags(self) -> list[str]:
        return [
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.200.0.0/24",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            # With etcd before 3.4.31, a watch without a resource version would end at once.
            "--feature-gates=WatchList=false",
            f"--token-auth-file={self.directory}/tokens.csv",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--service-account-issuer=https://{self.name}.invalid",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
        ]
