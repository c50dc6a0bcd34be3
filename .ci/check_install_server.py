"""One API server on loopback, for check_install.py."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 180


def program(name: str) -> str:
    path = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS")) or shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is neither in $KUBEBUILDER_ASSETS nor on PATH")
    return path


def run(*command: str | Path, forbid_output: str | None = None) -> str:
    """What the command printed. `forbid_output` is for programs that warn and still succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE_SECONDS)
    if forbid_output and forbid_output.lower() in done.stderr.lower():
        raise subprocess.CalledProcessError(0, command, done.stdout, done.stderr)
    return done.stdout


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@dataclass
class Server:
    kubeconfig: Path

    def kubectl(self, *arguments: str | Path) -> str:
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, "--warnings-as-errors", *arguments)

    def allows(self, user: str, request: str) -> bool:
        try:
            self.kubectl("auth", "can-i", "--as", user, *request.split())
        except subprocess.CalledProcessError as error:
            if not error.stdout.startswith("no"):
                raise
            return False
        return True

    @staticmethod
    @contextmanager
    def start() -> Iterator["Server"]:
        with ExitStack() as stack:
            work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mkhub-install-")))
            log = stack.enter_context((work / "log").open("w"))
            processes = []
            for command in prepare(work):
                processes.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)))
                stack.callback(processes[-1].kill)
            server, deadline = Server(work / "kubeconfig"), time.monotonic() + PATIENCE_SECONDS
            while not server.is_ready():
                if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                    raise SystemExit(f"the API server did not start:\n{(work / 'log').read_text()[-2000:]}")
                time.sleep(0.5)
            yield server

    def is_ready(self) -> bool:
        try:
            return self.kubectl("get", "--raw", "/readyz") == "ok"
        except subprocess.CalledProcessError:
            return False


def prepare(work: Path) -> list[list[str]]:
    """Writes the credentials, and returns the commands for etcd and the API server."""
    (port, etcd_port, peer_port), token = free_ports(3), secrets.token_hex()
    etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    certificate, key = work / "tls.crt", work / "tls.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=check -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-out", certificate, "-keyout", key)
    (work / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "check",
        "clusters": [{"name": "check", "cluster": cluster}],
        "users": [{"name": "check", "user": {"token": token}}],
        "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
    }
    (work / "kubeconfig").touch(mode=0o600)
    (work / "kubeconfig").write_text(json.dumps(kubeconfig))
    return [
        [
            program("etcd"),
            "--unsafe-no-fsync",
            f"--data-dir={work}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
        ],
        [
            program("kube-apiserver"),
            f"--etcd-servers={etcd}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.200.0.0/24",
            "--authorization-mode=RBAC",
            # With etcd before 3.4.31, a watch without a resource version would end at once.
            "--feature-gates=WatchList=false",
            f"--token-auth-file={work}/tokens.csv",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            "--service-account-issuer=https://check.invalid",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
        ],
    ]
