"""The black-box rig with every operator's CRDs, more of Kubernetes' controllers, and no operator."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("SHARED") or ROOT.parent / "shared")
sys.dont_write_bytecode = True
sys.path.insert(0, str(SHARED / "blackbox"))
rig = importlib.import_module("rig")
kube = importlib.import_module("kube")
objects = importlib.import_module("objects")

Json = Any
Cluster = Any
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
WEBHOOK_CONFIGURATIONS = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]
PATIENCE = int(os.environ.get("PATIENCE") or 120)

kube.API_VERSIONS.update(
    {
        **dict.fromkeys(["TFJob", "XGBoostJob", "PaddleJob", "JAXJob"], "kubeflow.org/v1"),
        **dict.fromkeys(["TrainJob", "TrainingRuntime"], "trainer.kubeflow.org/v1alpha1"),
        **dict.fromkeys(["RayJob", "RayCluster", "RayService"], "ray.io/v1"),
        **dict.fromkeys(["Deployment", "StatefulSet"], "apps/v1"),
        **dict.fromkeys(WEBHOOK_CONFIGURATIONS, "admissionregistration.k8s.io/v1"),
        "MPIJob": "kubeflow.org/v2beta1",
        "AppWrapper": "workload.codeflare.dev/v1beta2",
        "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
        "CronJob": "batch/v1",
        "PodGroup": "scheduling.k8s.io/v1alpha2",
        "Widget": "example.com/v1",
    }
)


def eventually(what: str, probe: Callable[[], Json]) -> Json:
    return kube.eventually(what, probe, PATIENCE)


def open_crd(kind: str, api_version: str, scope: str = "Namespaced") -> Json:
    """A CRD that takes any fields."""
    group, version = api_version.split("/")
    plural = kube.url(kind, version=api_version).rsplit("/", 1)[1]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    approval = {"api-approved.kubernetes.io": "unapproved, for a test"}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": approval},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, **served}],
        },
    }


def install(cluster: Cluster, crd: Json) -> None:
    name = cluster.create(crd)["metadata"]["name"]
    eventually(name, lambda: kube.is_true(cluster.get("CustomResourceDefinition", name), "Established"))


def hub_rules() -> list[Json]:
    """What the manifests let a hub do on a worker, and the same for the external kind."""
    documents = yaml.safe_load_all((ROOT / "manifests/hub-on-worker/account.yaml").read_text())
    rules = [rule for role in documents if role["kind"] == "ClusterRole" for rule in role["rules"]]
    verbs = ["get", "list", "watch", "create", "delete", "patch"]
    return [*rules, {"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": verbs}]


@contextmanager
def federation(
    manager: str, workers: str, *, own_crds: Sequence[Json], server_flags: Sequence[str] = (), **options: Json
) -> Iterator[Json]:
    spawn, register = rig.Federation.spawn, rig.Cluster._register_stock_webhooks

    def spawn_with_more(fed: Json, log: Path, argv: list[str]) -> Json:
        if log.name == "apiserver.log":
            argv = [*argv, *server_flags]
        elif log.name == "controller-manager.log":
            # Its garbage collector would take half a minute to notice later CRDs.
            cluster = next(cluster for cluster in fed.clusters if cluster.dir == log.parent)
            for crd in own_crds:
                install(cluster, crd)
            argv = [*argv, "--controllers=cronjob,deployment,replicaset,statefulset"]
        return spawn(fed, log, argv)

    def register_more(cluster: Cluster) -> None:
        with mock.patch.object(cluster.fed, "crds", [*cluster.fed.crds, "deployments", "statefulsets"]):
            register(cluster)

    with (
        mock.patch.object(rig.Federation, "spawn", spawn_with_more),
        mock.patch.object(rig.Cluster, "_register_stock_webhooks", register_more),
        mock.patch.object(rig, "WORKER_RULES", hub_rules()),
        rig.Federation(manager, workers, **options) as fed,
    ):
        fed.connect()
        yield fed


class Space:
    """One namespace, with a queue on the manager `m` and on its workers `a` and `b`."""

    def __init__(self, fed: Json, name: str, a: int = 100, b: int = 0, queue: str = "queue") -> None:
        self.fed, self.ns, self.queue, self.m = fed, name, queue, fed.manager
        self.a, self.b = fed.workers
        objects.add_queue(self.m, name, 1000, ["federation"], queue)
        self.set_quota(self.a, a)
        self.set_quota(self.b, b)

    def set_quota(self, worker: Cluster, cpus: int) -> None:
        objects.add_queue(worker, self.ns, cpus, name=self.queue, stopPolicy="None")

    def drain(self, worker: Cluster) -> None:
        worker.patch(
            "ClusterQueue", f"{self.ns}-{self.queue}", None, {"spec": {"stopPolicy": "HoldAndDrain"}}
        )
        eventually(
            f"{worker.name} takes nothing",
            lambda: not kube.is_true(worker.get("LocalQueue", self.queue, self.ns), "Active"),
        )

    def submit(self, kind: str, name: str, spec: Json, **metadata: Json) -> Json:
        labels = {QUEUE_LABEL: self.queue, **metadata.pop("labels", {})}
        meta = {"namespace": self.ns, "name": name, "labels": labels, **metadata}
        return self.m.create({"kind": kind, "metadata": meta, "spec": spec})

    def workloads(self, cluster: Cluster) -> list[Json]:
        return list(cluster.list("Workload", self.ns))

    def open_workloads(self) -> list[Json]:
        return [workload for workload in self.workloads(self.m) if not kube.is_true(workload, "Finished")]

    def has_event(self, reason: str) -> bool:
        return any(event["reason"] == reason for event in self.m.list("Event", self.ns))

    def await_admitted(self, worker: Cluster) -> None:
        def is_there(workload: Json) -> bool:
            status = workload.get("status", {})
            return bool(kube.is_true(workload, "Admitted") and status.get("clusterName") == worker.name)

        eventually(
            f"every Workload is admitted on {worker.name}",
            lambda: (found := self.open_workloads()) and all(map(is_there, found)),
        )

    def await_empty(self, worker: Cluster, kind: str) -> None:
        kinds = {kind, "Workload", "Pod"}
        eventually(
            f"{worker.name} holds no copy", lambda: not any(worker.list(one, self.ns) for one in kinds)
        )
