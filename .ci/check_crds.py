#!/usr/bin/env python3
"""Checks that `mkhub crds` means what Kueue's CRDs mean, on paper and on real API servers.

Needs $MKHUB_BIN, and etcd and kube-apiserver in $KUBEBUILDER_ASSETS or on PATH. Kueue's CRDs
and the test rig come from $SHARED, by default the folder `shared` beside the repository.
"""

import importlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from crd_cases import CASES, Case, Json

SHARED = Path(os.environ.get("SHARED") or Path(__file__).resolve().parents[2] / "shared")
UPSTREAM = SHARED / "upstream/kueue"
sys.dont_write_bytecode = True
sys.path.insert(0, str(SHARED / "blackbox"))
rig = importlib.import_module("rig")
kube = importlib.import_module("kube")

VERSION = "v1beta2"
API_VERSION = f"kueue.x-k8s.io/{VERSION}"
POD_TEMPLATE = "spec.podSets[].template"
RULES = "x-kubernetes-validations"

Crds = dict[str, Json]


class Rule(NamedTuple):
    kind: str
    path: str
    message: str


def by_kind(crds: list[Json]) -> Crds:
    return {crd["spec"]["names"]["kind"]: crd for crd in crds}


def version_of(crd: Json) -> Json:
    version: Json = next(v for v in crd["spec"]["versions"] if v["name"] == VERSION)
    return version


def nodes(schema: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """Every part of a schema with its path, the pod template aside."""
    if path == POD_TEMPLATE:
        return
    yield path, schema
    for name, field in schema.get("properties", {}).items():
        yield from nodes(field, f"{path}.{name}".lstrip("."))
    for keyword, suffix in (("items", "[]"), ("additionalProperties", "{}")):
        if isinstance(schema.get(keyword), dict):
            yield from nodes(schema[keyword], path + suffix)


def facts(crd: Json) -> dict[str, object]:
    """All that a CRD says, apart from its prose and the wording of its CEL expressions."""
    version = version_of(crd)
    columns = version.get("additionalPrinterColumns", [])
    found: dict[str, object] = {
        "name": crd["metadata"]["name"],
        **{key: crd["spec"][key] for key in ("group", "names", "scope")},
        **{
            key: version.get(key) or None for key in ("served", "storage", "subresources", "selectableFields")
        },
        "columns": [{key: value for key, value in c.items() if key != "description"} for c in columns],
    }
    for path, node in nodes(version["schema"]["openAPIV3Schema"]):
        for keyword, value in node.items():
            if keyword == RULES:
                found[f"{path} rules"] = sorted(rule["message"] for rule in value)
            elif keyword in ("required", "enum"):
                found[f"{path} {keyword}"] = sorted(value)
            elif keyword in ("properties", "items", "additionalProperties") and isinstance(value, dict):
                continue  # `nodes` visits them
            elif keyword != "description":
                found[f"{path} {keyword}"] = value
    return found


def compare_schemas(ours: Crds, theirs: Crds) -> Iterator[str]:
    for kind in sorted(ours.keys() ^ theirs.keys()):
        yield f"{kind}: only one side defines it"
    for kind in sorted(ours.keys() & theirs.keys()):
        mine, wanted = facts(ours[kind]), facts(theirs[kind])
        for key in sorted(mine.keys() | wanted.keys()):
            if mine.get(key) != wanted.get(key):
                yield f"{kind} {key}: mkhub has {mine.get(key)!r}, Kueue has {wanted.get(key)!r}"


class Server:
    """An API server with one set of CRDs and no controller."""

    def __init__(self, name: str, cluster: Any, crds: Crds) -> None:
        self.name, self.cluster, self.crds = name, cluster, crds
        kube.eventually("the API server is ready", lambda: cluster.call("GET", "/readyz"), 180)
        for crd in crds.values():
            cluster.create(crd)
        for kind in crds:
            kube.eventually(f"{kind} is served", partial(cluster.call, "GET", self.collection(kind)), 90)

    def collection(self, kind: str, api_version: str = API_VERSION) -> str:
        if kind not in self.crds:
            return str(kube.url(kind, "default", version=api_version))
        spec = self.crds[kind]["spec"]
        namespace = "/namespaces/default" if spec["scope"] == "Namespaced" else ""
        return f"/apis/{api_version}{namespace}/{spec['names']['plural']}"

    def send(self, method: str, path: str, body: Json, dry_run: bool) -> Json:
        """The stored object, or the whole `Status` of a refusal, which the rig's client would cut short."""
        query = "?fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.cluster.token}", "Content-Type": content_type}
        with closing(self.cluster.connect(60)) as connection:
            connection.request(method, path + query, json.dumps(body), headers)
            reply: Json = json.load(connection.getresponse())
        return reply

    def create(self, obj: Json, dry_run: bool) -> Json:
        return self.send("POST", self.collection(obj["kind"], obj["apiVersion"]), obj, dry_run)

    def patch(self, kind: str, name: str, change: Json, dry_run: bool) -> Json:
        subresource = "/status" if "status" in change else ""
        return self.send("PATCH", f"{self.collection(kind)}/{name}{subresource}", change, dry_run)

    def store(self, kind: str, name: str, base: Json) -> Json:
        obj = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, **base}
        reply = self.create(obj, dry_run=False)
        if "status" in base and not is_refusal(reply):
            return self.patch(kind, name, {"status": base["status"]}, dry_run=False)
        return reply


@contextmanager
def servers(ours: Crds, theirs: Crds) -> Iterator[tuple[Server, Server]]:
    # The rig would go on to install CRDs and start controllers; only its API servers are wanted.
    with (
        mock.patch.multiple(rig.Cluster, install=mock.DEFAULT, start=mock.DEFAULT),
        rig.Federation("mkhub", "mkhub", count=1, pods=False) as federation,
    ):
        first, second = federation.clusters
        yield Server("mkhub", first, ours), Server("Kueue", second, theirs)


def is_refusal(reply: Json) -> bool:
    return bool(reply["kind"] == "Status")


def rules_of(crds: Crds) -> set[Rule]:
    return {
        Rule(kind, path, rule["message"])
        for kind, crd in crds.items()
        for path, node in nodes(version_of(crd)["schema"]["openAPIV3Schema"])
        for rule in node.get(RULES, [])
    }


def broken_rules(kind: str, reply: Json, rules: set[Rule]) -> set[Rule]:
    causes = reply.get("details", {}).get("causes", [])
    found = [(re.sub(r"\[\d+]", "[]", c.get("field", "")).replace("<nil>", ""), c["message"]) for c in causes]
    return {
        rule
        for rule in rules
        if rule.kind == kind and any(path == rule.path and rule.message in message for path, message in found)
    }


def try_case(
    pair: tuple[Server, Server], case: Case, name: str, rules: set[Rule], shown: set[Rule]
) -> Iterator[str]:
    """Adds to `shown` the rules that the case makes both servers enforce."""
    title = f"{case.kind} {case.message!r}"
    for server in pair:
        replies = [server.store(case.kind, name, case.base)]
        replies += [server.patch(case.kind, name, change, dry_run=True) for change in case.allowed]
        for reply in filter(is_refusal, replies):
            yield f"{title}: {server.name} refuses a valid object: {reply['message']}"
    for change in case.refused:
        mine, wanted = (
            broken_rules(case.kind, server.patch(case.kind, name, change, dry_run=True), rules)
            for server in pair
        )
        meant = {rule for rule in wanted if rule.message == case.message}
        if mine != wanted:
            yield f"{title}: {change} breaks {sorted(mine)} with mkhub, but {sorted(wanted)} with Kueue"
        elif not meant:
            yield f"{title}: {change} does not break the rule"
        else:
            shown |= meant


def compare_rules(pair: tuple[Server, Server], rules: set[Rule]) -> Iterator[str]:
    shown: set[Rule] = set()
    for number, case in enumerate(CASES):
        yield from try_case(pair, case, f"case-{number}", rules, shown)
    for rule in sorted(rules - shown):
        yield f"no case shows {rule}"


def try_examples(server: Server) -> Iterator[str]:
    for folder in ("admin", "multikueue"):
        files = sorted(path for path in (UPSTREAM / "examples" / folder).rglob("*") if path.is_file())
        if not files:
            yield f"examples/{folder} is empty"
        for path in files:
            for obj in rig.load(path):
                if is_refusal(reply := server.create(obj, dry_run=True)):
                    yield f"{path.name}: {reply['message']}"


def try_unknown_pod_fields(server: Server) -> Iterator[str]:
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "a", "novel": {"depth": 1}}]},
    }
    reply = server.store("Workload", "novel", {"spec": {"podSets": [{"template": template}]}})
    if is_refusal(reply) or reply["spec"]["podSets"][0]["template"] != template:
        yield f"the template came back as {reply}"


def report(claim: str, faults: Iterator[str]) -> bool:
    found = list(faults)
    print(f"{'FAIL' if found else 'ok  '} {claim}", *found, sep="\n     ", flush=True)
    return not found


def main() -> int:
    ours = by_kind(rig.documents(subprocess.check_output([rig.binary("MKHUB_BIN"), "crds"], text=True)))
    theirs = by_kind([crd for path in sorted((UPSTREAM / "crds").iterdir()) for crd in rig.load(path)])
    rules = rules_of(theirs)
    passed = report(
        f"{len(theirs)} kinds have Kueue's schema, names and columns", compare_schemas(ours, theirs)
    )
    with servers(ours, theirs) as pair:
        passed &= report(f"{len(rules)} CEL rules refuse the same objects", compare_rules(pair, rules))
        passed &= report("Kueue's examples are accepted", try_examples(pair[0]))
        passed &= report("a pod template keeps unknown fields", try_unknown_pod_fields(pair[0]))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
