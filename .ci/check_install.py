#!/usr/bin/env python3
"""Checks that the chart and the kustomizations agree, and that a real API server takes both.

Needs $MKHUB_BIN, helm and openssl on PATH, and kubectl, etcd and kube-apiserver in $KUBEBUILDER_ASSETS or on PATH.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from check_install_tools import (
    MANIFESTS,
    NAMESPACE,
    ROOT,
    Credentials,
    Failure,
    Json,
    attempt,
    eventually,
    program,
    run,
)

CHART = str(MANIFESTS / "chart")
ACCOUNT = f"system:serviceaccount:{NAMESPACE}:mkhub"
KIND_CONFIGS = ROOT / "kind-configs"
# Each set of kustomizations, and the chart's values that mean the same.
VARIANTS = {
    ("manager",): "role=manager",
    ("worker",): "role=worker",
    ("worker", "hub-on-worker"): "role=worker,hubAccount=true",
}
# Only rendered: the API server here lacks the Prometheus Operator's CRDs.
MONITORED = {("manager", "monitoring"): "role=manager,monitoring=true"}
# Requests as `kubectl auth can-i` takes them, and the roles that may make them.
RIGHTS: dict[str, tuple[str, ...]] = {
    f"patch secrets/mkhub-webhook-cert -n {NAMESPACE}": ("manager", "worker"),
    f"get secrets/a-kubeconfig -n {NAMESPACE}": ("manager",),
    f"list secrets -n {NAMESPACE}": ("manager",),
    f"create secrets -n {NAMESPACE}": (),
    "get secrets -n default": (),
    f"patch leases/another -n {NAMESPACE}": (),
    "create tokenreviews -A": ("manager", "worker"),
    "create pods -n default": (),
    "create jobs -n default": (),
    "patch mutatingwebhookconfigurations/mkhub -A": ("manager", "worker"),
    "patch mutatingwebhookconfigurations/another -A": (),
    "create mutatingwebhookconfigurations -A": (),
    "list multikueueclusters -A": ("manager",),
}


@dataclass
class Server:
    kubeconfig: Path

    def kubectl(self, *arguments: str | Path) -> str:
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, "--warnings-as-errors", *arguments)

    def allows(self, request: str) -> bool:
        answer = attempt(
            program("kubectl"),
            "--kubeconfig",
            self.kubeconfig,
            "auth",
            "can-i",
            "--as",
            ACCOUNT,
            *request.split(),
        )
        if not answer.stdout.startswith(("yes", "no")):
            raise Failure(answer.stderr)
        return answer.returncode == 0


@contextmanager
def api_server() -> Iterator[Server]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        port, etcd_port, peer_port = (listener.getsockname()[1] for listener in listeners)
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mkhub-install-")))
        credentials, url = Credentials(work, "check"), f"http://127.0.0.1:{etcd_port}"
        etcd = f"--listen-client-urls={url} --advertise-client-urls={url} --listen-peer-urls=http://127.0.0.1:{peer_port}"
        listening = f"--etcd-servers={url} --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1"
        kind = yaml.safe_load((KIND_CONFIGS / "cluster.yaml").read_text())
        as_on_kind = [f"--feature-gates={gate}={is_on}" for gate, is_on in kind["featureGates"].items()]
        as_on_kind += [f"--runtime-config={api}={is_on}" for api, is_on in kind["runtimeConfig"].items()]
        log = stack.enter_context((work / "log").open("w"))
        for command in (
            [program("etcd"), "--unsafe-no-fsync", f"--data-dir={work}/etcd", *etcd.split()],
            [program("kube-apiserver"), *listening.split(), *as_on_kind, *credentials.api_server_flags()],
        ):
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).kill)
        server = Server(credentials.write_kubeconfig("kubeconfig", f"127.0.0.1:{port}"))
        try:
            eventually("the API server is ready", lambda: server.kubectl("get", "--raw", "/readyz"))
        except Failure as failure:
            raise SystemExit(f"{failure}\n{(work / 'log').read_text()[-2000:]}") from None
        yield server


def by_identity(text: str) -> dict[str, Json]:
    """The objects in `text`, less the two tools' own ways of restarting pods for a new configuration."""
    text = re.sub(r"mkhub-config-\w{10}", "mkhub-config", text)
    objects = {
        f"{found['kind']} {found['metadata']['name']}": found for found in yaml.safe_load_all(text) if found
    }
    for found in objects.values():
        if found["kind"] == "ConfigMap":
            found["data"] = {name: yaml.safe_load(content) for name, content in found["data"].items()}
        if found["kind"] == "Deployment":
            found["spec"]["template"]["metadata"].pop("annotations", None)
    return objects


def kustomized(*folders: str) -> dict[str, Json]:
    return by_identity(
        "---\n".join(run(program("kubectl"), "kustomize", MANIFESTS / name) for name in folders)
    )


def stale_files() -> Iterator[str]:
    if run(os.environ["MKHUB_BIN"], "crds") != (MANIFESTS / "chart/crds/crds.yaml").read_text():
        yield "run `mkhub crds > manifests/chart/crds/crds.yaml`"
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    chart = yaml.safe_load((MANIFESTS / "chart/Chart.yaml").read_text())
    base = yaml.safe_load((MANIFESTS / "base/kustomization.yaml").read_text())
    if {chart["version"], chart["appVersion"], base["images"][0]["newTag"]} != {version}:
        yield f"Chart.yaml and base/kustomization.yaml must name version {version}"
    for role in ("manager", "worker"):
        run(os.environ["MKHUB_BIN"], "check-config", MANIFESTS / role / "config.yaml")


def differences() -> Iterator[str]:
    run("helm", "lint", "--strict", CHART)
    for folders, values in (*VARIANTS.items(), *MONITORED.items()):
        base = kustomized(*folders)
        chart = by_identity(
            run("helm", "template", "mkhub", CHART, "--namespace", NAMESPACE, "--set", values)
        )
        yield from (
            f"{values}: {name} differs" for name in sorted(base | chart) if base.get(name) != chart.get(name)
        )
    if NAMESPACE in run(
        "helm", "template", "mkhub", CHART, "--namespace", "other", "--set", "hubAccount=true,monitoring=true"
    ):
        yield f"the chart names {NAMESPACE} when it is installed elsewhere"


def unasked_failover() -> Iterator[str]:
    """Setting the key at all, even to its default, lets jobs run twice."""
    renderings = {folder: kustomized(folder) for folder in ("manager", "worker", "federation")}
    for values in VARIANTS.values():
        renderings[values] = by_identity(run("helm", "template", "mkhub", CHART, "--set", values))
    for name, objects in renderings.items():
        if "workerLostTimeout" in json.dumps(objects["ConfigMap mkhub-config"]):
            yield f"{name} sets workerLostTimeout"


def wrong_rights(server: Server, role: str) -> Iterator[str]:
    for request, roles in RIGHTS.items():
        if server.allows(request) != (role in roles):
            yield f"a {role} {'may not' if role in roles else 'may'} {request}"


def leftovers(server: Server) -> Iterator[str]:
    kinds = "deployments,services,secrets,roles,clusterroles,clusterrolebindings"
    yield from (
        f"{name} is left" for name in server.kubectl("get", kinds, "-A", "-oname").split() if "mkhub" in name
    )
    if "workloads.kueue.x-k8s.io" not in server.kubectl("get", "crds", "-oname"):
        yield "the CRDs went too"


def chart_faults(server: Server) -> Iterator[str]:
    server.kubectl("apply", "-f", MANIFESTS / "prerequisites/namespace.yaml")
    helm: tuple[str | Path, ...] = ("helm", "--kubeconfig", server.kubeconfig, "--namespace", NAMESPACE)
    for values in VARIANTS.values():
        run(*helm, "upgrade", "--install", "mkhub", CHART, "--reset-values", "--set", values)
    yield from wrong_rights(server, "worker")
    run(*helm, "uninstall", "mkhub")
    yield from leftovers(server)


def kustomize_faults(server: Server) -> Iterator[str]:
    # The chart has made the CRDs already, under another field manager.
    server.kubectl("apply", "--server-side", "--force-conflicts", "-k", MANIFESTS / "prerequisites")
    for folder in ("hub-on-worker", "worker", "manager", "federation"):
        server.kubectl("apply", "--server-side", "-k", MANIFESTS / folder)
        if folder in ("worker", "manager"):
            yield from wrong_rights(server, folder)
        server.kubectl("delete", "-k", MANIFESTS / folder)
    yield from leftovers(server)
    try:
        server.kubectl("create", "deployment", "lax", "--image=lax", "-n", NAMESPACE, "--dry-run=server")
    except Failure as failure:
        if "PodSecurity" in str(failure):
            return
    yield "Pod Security let an unrestricted Deployment pass, so it has checked nothing"


def kind_policy_faults(server: Server) -> Iterator[str]:
    def requests_of(image: str) -> str:
        container = {"name": "main", "image": image, "resources": {"requests": {"cpu": "64"}}}
        pod = (
            "run",
            "trial",
            f"--image={image}",
            f"--overrides={json.dumps({'spec': {'containers': [container]}})}",
        )
        return server.kubectl(*pod, "--dry-run=server", "-ojsonpath={.spec.containers[0].resources.requests}")

    server.kubectl("create", "serviceaccount", "default")
    server.kubectl("apply", "--server-side", "-f", KIND_CONFIGS / "weightless-pods.yaml")
    eventually("a sample pod loses its requests", lambda: not requests_of("mkhub-job:1"))
    if not requests_of("another"):
        yield "another pod lost its requests too"


def report(claim: str, faults: Iterator[str]) -> bool:
    found: list[str] = []
    try:
        found.extend(faults)
    except Failure as failure:
        found.append(str(failure))
    print("FAIL" if found else "ok  ", claim, *(f"\n       {fault}" for fault in found), flush=True)
    return not found


def main() -> int:
    passed = report("the CRDs and versions are current", stale_files())
    passed &= report("the chart renders what the kustomizations do", differences())
    passed &= report("neither turns failover on", unasked_failover())
    with api_server() as server:
        passed &= report("the chart installs, upgrades and leaves the CRDs", chart_faults(server))
        passed &= report("the kustomizations apply without a warning", kustomize_faults(server))
        passed &= report("kind's policy lightens only the sample pods", kind_policy_faults(server))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
