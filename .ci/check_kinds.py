#!/usr/bin/env python3
"""Takes every job kind, and each of Kueue's examples, through a federation of real API servers.

Needs $MKHUB_BIN, and etcd, kube-apiserver and kube-controller-manager in $KUBEBUILDER_ASSETS or on
PATH. The CRDs, the examples and the rig come from $SHARED, by default the folder `shared` beside the
repository. With $KUEUE_BIN, stock Kueue can be on the workers, or beside mkhub on the manager.
"""

import argparse
import copy
import re
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import yaml

from kinds_operators import BY_NAME, KINDS, ROLLOUT, RUNTIME, Kind, await_running, delete, end, finish
from kinds_rig import QUEUE_LABEL, ROOT, SHARED, Json, Space, eventually, federation, kube, open_crd, rig
from kinds_safety import ENDINGS, copies, forget_placements, its_pods_hold_up_the_next_run
from kinds_scenarios import (
    SCENARIOS,
    a_field_that_a_worker_drops_is_reported,
    pod_groups_go_ahead_to_a_worker_that_serves_them,
)

EXAMPLES = SHARED / "upstream/kueue/examples"
NOT_JOBS = ("clusterprofiles", "provisioningrequests")
CONFIG = {
    # The timeout turns failover on, which `Journey.worker_loss` needs.
    "multiKueue": {"workerLostTimeout": "10s", "externalFrameworks": [{"name": "Widget.v1.example.com"}]},
    "resources": {
        "quotaCheckStrategy": "IgnoreUndeclared",
        "deviceClassMappings": [{"name": "example.com/gpu", "deviceClassNames": ["gpu.example.com"]}],
    },
}
# What does not run on each sort of worker: words from the Workload's message, and from the compatibility page.
NO_TOPOLOGY = {"sample-leaderworkerset-tas": ("TopologyAwareScheduling", "sample-leaderworkerset-tas.yaml")}
REFUSED = {
    "mkhub": {"sample-leaderworkerset-tas": ("topology-aware scheduling", "sample-leaderworkerset-tas.yaml")},
    "stock": NO_TOPOLOGY | {"sample-jaxjob": ("Is not supported for", "JAXJobs on stock workers")},
}
GROUP = Kind("Pod", BY_NAME["Pod"].spec)


class Report:
    def __init__(self, only: str) -> None:
        self.only = only
        self.failed: set[str] = set()

    def run(self, stage: str, steps: Mapping[str, Callable[[], object]]) -> None:
        """Runs the steps side by side. One whose name has failed in an earlier stage is left out."""
        chosen = {name: step for name, step in steps.items() if self.wants(name)}
        with ThreadPoolExecutor(6) as pool:
            for name, future in [(name, pool.submit(step)) for name, step in chosen.items()]:
                if error := future.exception():
                    self.failed.add(name)
                    print(f"FAILED {stage}: {name}: {error!r}", flush=True)
        print(f"{stage}: {len(chosen.keys() - self.failed)} of {len(chosen)} passed", flush=True)

    def wants(self, name: str) -> bool:
        return name not in self.failed and bool(re.search(self.only, name))


def run_example(fed: Json, path: Path) -> None:
    documents = copy.deepcopy(rig.load(path))
    jobs = [job for job in documents if job["kind"] in BY_NAME or job["kind"] == "CronJob"]
    for cron in (job for job in jobs if job["kind"] == "CronJob"):
        # As `kubectl create job --from` does. The end-to-end tests cover the schedule.
        made = cron["spec"]["jobTemplate"]
        cron |= {"kind": "Job", "spec": made["spec"], "metadata": {**made["metadata"], "name": "now"}}
    kind, queue = BY_NAME[jobs[0]["kind"]], jobs[0]["metadata"]["labels"][QUEUE_LABEL]
    space = Space(fed, f"{path.parent.name}-{path.stem}", queue=queue)
    space.drain(space.b)
    for document in documents:
        document["metadata"]["namespace"] = space.ns
        if document["kind"] == "ResourceClaimTemplate":
            for cluster in fed.clusters:
                cluster.create(document)
    for job in jobs:
        if job["kind"] == "LeaderWorkerSet":
            job["spec"] = ROLLOUT | job["spec"]
        space.m.create(job)
    is_beside = space.m.flavour == "beside"
    refused = REFUSED[space.a.flavour] | (NO_TOPOLOGY if is_beside else {})
    if is_beside and path.stem == "sample-hami":
        assert path.name in (ROOT / "docs/install.md").read_text()
        eventually("an Event says why it does not run", lambda: space.has_event("NoMultiKueueCheck"))
    elif refusal := refused.get(path.stem):
        assert refusal[1] in (ROOT / "docs/compatibility.md").read_text()
        eventually("a Workload says why it waits", lambda: refusal[0] in str(space.workloads(space.m)))
    else:
        await_running(space, kind, space.a)
        end(space, kind, space.a, True)


def space_for(fed: Json, name: str, kind: Kind) -> Space:
    space = Space(fed, name.lower())
    for cluster in fed.clusters if kind.name == "TrainJob" else ():
        meta = {"namespace": space.ns, "name": "torch"}
        cluster.create({"kind": "TrainingRuntime", "metadata": meta, "spec": RUNTIME})
    return space


class Journey:
    """One kind's way through failure, both sorts of eviction, a restore, the loss of a worker, and success."""

    def __init__(self, fed: Json, name: str, kind: Kind) -> None:
        self.kind, self.space = kind, space_for(fed, name, kind)
        self.copies: set[str] = set()

    def submit(self, name: str) -> None:
        if self.kind is not GROUP:
            self.space.submit(self.kind.name, name, self.kind.spec)
        marks = {"kueue.x-k8s.io/pod-group-total-count": "2", "kueue.x-k8s.io/retriable-in-group": "false"}
        for index in range(2 if self.kind is GROUP else 0):
            self.space.submit(
                "Pod",
                f"{name}-{index}",
                self.kind.spec,
                annotations=marks,
                labels={"kueue.x-k8s.io/pod-group-name": name},
            )
        await_running(self.space, self.kind, self.space.a)

    def failure(self) -> None:
        if self.kind.ends:
            self.submit("bad")
            end(self.space, self.kind, self.space.a, False)

    def eviction_on_the_manager(self) -> None:
        def set_active(active: bool) -> None:
            for workload in space.open_workloads():
                space.m.patch(
                    "Workload", workload["metadata"]["name"], space.ns, {"spec": {"active": active}}
                )

        space = self.space
        self.submit("good")
        evicted = {one["metadata"]["uid"] for one in space.open_workloads()}
        set_active(False)
        if space.m.flavour == "beside" and self.kind.name == "Deployment":
            # Kueue deletes the Pods, and their replacements have new Workloads.
            eventually(
                "its Workloads are replaced",
                lambda: evicted.isdisjoint(one["metadata"]["uid"] for one in space.open_workloads()),
            )
            return await_running(space, self.kind, space.a)
        space.await_empty(space.a, self.kind.name)
        eventually(
            "the quota is back",
            lambda: not any(kube.is_true(one, "QuotaReserved") for one in space.open_workloads()),
        )
        set_active(True)
        await_running(space, self.kind, space.a)

    def restore(self) -> None:
        await_running(self.space, self.kind, self.space.a)
        assert copies(self.space, self.kind) == self.copies, "it was restarted"

    def eviction_on_the_worker(self) -> None:
        space = self.space
        space.set_quota(space.b, 100)
        space.drain(space.a)
        await_running(space, self.kind, space.b)
        space.await_empty(space.a, self.kind.name)
        space.set_quota(space.a, 100)

    def worker_loss(self) -> None:
        await_running(self.space, self.kind, self.space.a)

    def success(self) -> None:
        self.space.await_empty(self.space.b, self.kind.name)
        end(self.space, self.kind, self.space.a, True)

    def keeping(self) -> None:
        space, kind = self.space, self.kind
        if kind.ends:
            space.drain(space.b)
            self.submit("kept")
            finish(space, kind, space.a, False)
            eventually("the worker's quota is back", lambda: not space.workloads(space.a))
            assert space.a.list(kind.name, space.ns), "the finished copy is gone"
            delete(space, kind)
            space.await_empty(space.a, kind.name)


def check_kinds(fed: Json, report: Report) -> None:
    examples = [
        path
        for path in sorted(EXAMPLES.rglob("*.yaml"))
        if any(document["kind"] in (*BY_NAME, "CronJob") for document in rig.load(path))
    ]
    for worker in fed.workers:
        worker.create({"kind": "DeviceClass", "metadata": {"name": "gpu.example.com"}, "spec": {}})
    report.run(
        "examples", {str(path.relative_to(EXAMPLES)): partial(run_example, fed, path) for path in examples}
    )

    def in_new_space(scenario: Callable[[Space], None]) -> None:
        scenario(Space(fed, scenario.__name__.replace("_", "-")[:40].rstrip("-")))

    report.run("scenarios", {scenario.__name__: partial(in_new_space, scenario) for scenario in SCENARIOS})
    kinds = {kind.name: kind for kind in KINDS} | {"pod-group": GROUP}
    if fed.workers[0].flavour == "stock":
        del kinds["JAXJob"]
    if fed.manager.flavour == "beside":
        # There, Kueue deletes an evicted Pod, and nothing makes a new one.
        del kinds["Pod"], kinds["pod-group"]
    journeys = {name: Journey(fed, name, kind) for name, kind in kinds.items() if report.wants(name)}
    link = fed.workers[1].link
    for stage in (
        Journey.failure,
        Journey.eviction_on_the_manager,
        *([Journey.restore] if fed.manager.flavour == "mkhub" else []),
        Journey.eviction_on_the_worker,
        Journey.worker_loss,
        Journey.success,
    ):
        if stage is Journey.worker_loss:
            link.cut()
        elif stage is Journey.restore:
            for journey in journeys.values():
                journey.copies = copies(journey.space, journey.kind)
            forget_placements(fed, [journey.space for journey in journeys.values()])
        report.run(stage.__name__, {name: partial(stage, journey) for name, journey in journeys.items()})
        if stage is Journey.worker_loss:
            link.heal()
    # The rig's own flags remove finished copies at once.
    fed.manager.restart(flags=())
    report.run("keeping", {name: journey.keeping for name, journey in journeys.items()})
    report.run("endings", {scenario.__name__: partial(in_new_space, scenario) for scenario in ENDINGS})

    def leave_pods(kind: Kind) -> None:
        its_pods_hold_up_the_next_run(space_for(fed, f"slow-{kind.name}", kind), kind)

    report.run(
        "slow pods", {name: partial(leave_pods, kind) for name, kind in kinds.items() if kind.succeeded}
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="?", default="", help="a pattern for the kinds, examples and scenarios to run"
    )
    parser.add_argument("--manager", choices=["mkhub", "beside"], default="mkhub")
    parser.add_argument("--workers", choices=["mkhub", "stock"], default="mkhub")
    args = parser.parse_args()
    report = Report(args.only)
    plurals = [path.stem.split("_")[1] for path in (SHARED / "upstream/operator-crds").iterdir()]
    frameworks = yaml.safe_load((ROOT / "manifests/manager/config.yaml").read_text())["integrations"][
        "frameworks"
    ]
    frameworks += ["pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"]
    with federation(
        args.manager,
        args.workers,
        own_crds=[open_crd("Widget", "example.com/v1")],
        config=CONFIG,
        crds=[plural for plural in plurals if plural not in NOT_JOBS],
        frameworks=frameworks,
    ) as fed:
        check_kinds(fed, report)
        fed.keep_logs |= bool(report.failed)

    # An API server serves CRDs in scheduling.k8s.io only without its own kind in that group.
    scenario = pod_groups_go_ahead_to_a_worker_that_serves_them
    flags = ["--runtime-config=scheduling.k8s.io/v1=false", "--disable-admission-plugins=Priority"]
    if report.wants(scenario.__name__) and args.manager == args.workers:
        with federation(
            "mkhub",
            "mkhub",
            own_crds=[open_crd("PriorityClass", "scheduling.k8s.io/v1", "Cluster")],
            server_flags=flags,
            crds=["jobsets"],
            frameworks=["jobset.x-k8s.io/jobset"],
        ) as fed:
            report.run("PodGroups", {scenario.__name__: lambda: scenario(Space(fed, "gang"))})
            older = a_field_that_a_worker_drops_is_reported
            report.run("older CRDs", {older.__name__: lambda: older(Space(fed, "older"))})
            fed.keep_logs |= bool(report.failed)
    return bool(report.failed)


if __name__ == "__main__":
    sys.exit(main())
