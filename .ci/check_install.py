#!/usr/bin/env python3
"""Checks that the chart and the kustomizations agree, and that a real API server takes both.

Needs $MKHUB_BIN, helm on PATH, and kubectl, etcd and kube-apiserver in $KUBEBUILDER_ASSETS or on PATH.
"""

import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from check_install_server import Server, program, run

ROOT = Path(__file__).resolve().parents[1]
MANIFESTS = ROOT / "manifests"
CHART = str(MANIFESTS / "chart")
NAMESPACE = "kueue-system"
ACCOUNT = f"system:serviceaccount:{NAMESPACE}:mkhub"
# Each set of kustomizations, and the chart's values that mean the same.
VARIANTS = {
    ("manager",): "role=manager",
    ("worker",): "role=worker",
    ("worker", "hub-on-worker"): "role=worker,hubAccount=true",
}
# Requests as `kubectl auth can-i` takes them, and the roles that may make them.
RIGHTS: dict[str, tuple[str, ...]] = {
    f"patch secrets/mkhub-webhook-cert -n {NAMESPACE}": ("manager", "worker"),
    f"get secrets/a-kubeconfig -n {NAMESPACE}": ("manager",),
    f"list secrets -n {NAMESPACE}": ("manager",),
    f"create secrets -n {NAMESPACE}": (),
    "get secrets -n default": (),
    f"patch leases/another -n {NAMESPACE}": (),
    "create pods -n default": (),
    "create jobs -n default": (),
    "patch mutatingwebhookconfigurations/mkhub -A": ("manager", "worker"),
    "patch mutatingwebhookconfigurations/another -A": (),
    "create mutatingwebhookconfigurations -A": (),
    "list multikueueclusters -A": ("manager",),
}

Json = dict[str, Any]


def by_identity(text: str) -> dict[str, Json]:
    """The objects in `text`, less the two tools' own ways of restarting pods for a new configuration."""
    text = re.sub(r"mkhub-config-\w{10}", "mkhub-config", text)
    objects = {f"{found['kind']} {found['metadata']['name']}": found for found in yaml.safe_load_all(text) if found}
    for found in objects.values():
        if found["kind"] == "ConfigMap":
            found["data"] = {name: yaml.safe_load(content) for name, content in found["data"].items()}
        if found["kind"] == "Deployment":
            found["spec"]["template"]["metadata"].pop("annotations", None)
    return objects


def kustomized(*folders: str) -> dict[str, Json]:
    return by_identity("---\n".join(run(program("kubectl"), "kustomize", MANIFESTS / name) for name in folders))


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
    for folders, values in VARIANTS.items():
        base = kustomized(*folders)
        chart = by_identity(run("helm", "template", "mkhub", CHART, "--namespace", NAMESPACE, "--set", values))
        yield from (f"{values}: {name} differs" for name in sorted(base | chart) if base.get(name) != chart.get(name))
    if NAMESPACE in run("helm", "template", "mkhub", CHART, "--namespace", "other", "--set", "hubAccount=true"):
        yield f"the chart names {NAMESPACE} when it is installed elsewhere"


def wrong_rights(server: Server, role: str) -> Iterator[str]:
    for request, roles in RIGHTS.items():
        if server.allows(ACCOUNT, request) != (role in roles):
            yield f"a {role} {'may not' if role in roles else 'may'} {request}"


def leftovers(server: Server) -> Iterator[str]:
    kinds = "deployments,services,secrets,roles,clusterroles,clusterrolebindings"
    yield from (f"{name} is left" for name in server.kubectl("get", kinds, "-A", "-oname").split() if "mkhub" in name)
    if "workloads.kueue.x-k8s.io" not in server.kubectl("get", "crds", "-oname"):
        yield "the CRDs went too"


def chart_faults(server: Server) -> Iterator[str]:
    server.kubectl("apply", "-f", MANIFESTS / "prerequisites/namespace.yaml")
    helm: tuple[str | Path, ...] = ("helm", "--kubeconfig", server.kubeconfig, "--namespace", NAMESPACE)
    for values in VARIANTS.values():
        run(*helm, "upgrade", "--install", "mkhub", CHART, "--reset-values", "--set", values, forbid_output="Warning")
    yield from wrong_rights(server, "worker")
    run(*helm, "uninstall", "mkhub")
    yield from leftovers(server)


def kustomize_faults(server: Server) -> Iterator[str]:
    # The chart has made the CRDs already, under another field manager.
    server.kubectl("apply", "--server-side", "--force-conflicts", "-k", MANIFESTS / "prerequisites")
    for folder in ("hub-on-worker", "worker", "manager"):
        server.kubectl("apply", "--server-side", "-k", MANIFESTS / folder)
        if folder != "hub-on-worker":
            yield from wrong_rights(server, folder)
        server.kubectl("delete", "-k", MANIFESTS / folder)
    yield from leftovers(server)
    try:
        server.kubectl("create", "deployment", "lax", "--image=lax", "-n", NAMESPACE, "--dry-run=server")
    except subprocess.CalledProcessError as error:
        if "PodSecurity" in error.stderr:
            return
    yield "Pod Security let an unrestricted Deployment pass, so it has checked nothing"


def report(claim: str, faults: Iterator[str]) -> bool:
    found: list[str] = []
    try:
        found.extend(faults)
    except subprocess.CalledProcessError as error:
        found.append(f"{' '.join(map(str, error.cmd))}: {error.stdout}{error.stderr}")
    print("FAIL" if found else "ok  ", claim, *(f"\n       {fault}" for fault in found), flush=True)
    return not found


def main() -> int:
    passed = report("the CRDs and versions are current", stale_files())
    passed &= report("the chart renders what the kustomizations do", differences())
    with Server.start() as server:
        passed &= report("the chart installs, upgrades and leaves the CRDs", chart_faults(server))
        passed &= report("the kustomizations apply without a warning", kustomize_faults(server))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
