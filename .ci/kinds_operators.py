"""A sample of each kind, and the status that its operator writes, as read from the operator's source."""

import copy
from typing import NamedTuple

from kinds_rig import Cluster, Json, Space, eventually, kube

LWS = "leaderworkerset.sigs.k8s.io/"


class Kind(NamedTuple):
    name: str
    spec: Json
    # None where Kubernetes' own controllers and the pods' phases make the status.
    running: Json = None
    succeeded: Json = None
    failed: Json = None
    ends: bool = True


def template(container: str = "main", restart: str = "Never") -> Json:
    main = {"name": container, "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
    return {
        "metadata": {"labels": {"app": "sample"}},
        "spec": {"restartPolicy": restart, "containers": [main]},
    }


def conditions(*true: str, false: tuple[str, ...] = ()) -> Json:
    states = [(name, "True") for name in true] + [(name, "False") for name in false]
    shared = {"reason": "Played", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return {"conditions": [{"type": name, "status": status, **shared} for name, status in states]}


def jobs(field: str, **counts: int) -> Json:
    return {
        field: [
            {"name": "node", "active": 0, "ready": 0, "succeeded": 0, "failed": 0, "suspended": 0, **counts}
        ]
    }


def of_job_sets(name: str, spec: Json, field: str, success: str) -> Kind:
    return Kind(
        name,
        spec,
        jobs(field, active=1, ready=1),
        jobs(field, succeeded=1) | conditions(success),
        jobs(field, failed=1) | conditions("Failed"),
    )


def kubeflow(name: str, field: str, container: str, *roles: str) -> Kind:
    def status(counter: str, *true: str) -> Json:
        return {"replicaStatuses": {role: {"active": None, counter: 1} for role in roles}} | conditions(*true)

    spec = {
        field: {role: {"replicas": 1, "template": template(container)} for role in roles},
        "runPolicy": {"ttlSecondsAfterFinished": 0},
    }
    return Kind(
        name,
        spec,
        status("active", "Created", "Running"),
        status("succeeded", "Created", "Succeeded"),
        status("failed", "Created", "Failed"),
    )


def job_set(pod: Json) -> Json:
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    return {
        "replicatedJobs": [
            {"name": "node", "template": {"metadata": {"labels": labels}, "spec": {"template": pod}}}
        ]
    }


def ray_cluster(replicas: int = 1) -> Json:
    group = {"groupName": "small", "replicas": replicas, "rayStartParams": {}, "template": template()}
    return {"headGroupSpec": {"rayStartParams": {}, "template": template()}, "workerGroupSpecs": [group]}


SERVING = {
    "replicas": 2,
    "selector": {"matchLabels": {"app": "sample"}},
    "template": template(restart="Always"),
}
WRAPPED = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "inner"},
    "spec": {"template": template()},
}
DEPLOYED = ("QuotaReserved", "ResourcesDeployed")
RUNTIME = {"mlPolicy": {"numNodes": 1, "torch": {}}, "template": {"spec": job_set(template("node"))}}
# A default from LeaderWorkerSet's own webhook. Without it, stock Kueue's writes an empty type.
ROLLOUT = {"rolloutStrategy": {"type": "RollingUpdate"}}
TRAINER = {"numNodes": 2, "image": "torch", "env": [{"name": "EPOCHS", "value": "3"}]}

KINDS = [
    Kind("Job", {"backoffLimit": 0, "template": template()}),
    of_job_sets("JobSet", job_set(template()), "replicatedJobsStatus", "Completed"),
    kubeflow("PyTorchJob", "pytorchReplicaSpecs", "pytorch", "Master", "Worker"),
    kubeflow("TFJob", "tfReplicaSpecs", "tensorflow", "Chief", "PS", "Worker"),
    kubeflow("XGBoostJob", "xgbReplicaSpecs", "xgboost", "Master", "Worker"),
    kubeflow("PaddleJob", "paddleReplicaSpecs", "paddle", "Master", "Worker"),
    kubeflow("JAXJob", "jaxReplicaSpecs", "jax", "Worker"),
    kubeflow("MPIJob", "mpiReplicaSpecs", "main", "Launcher", "Worker"),
    of_job_sets(
        "TrainJob",
        {"runtimeRef": {"kind": "TrainingRuntime", "name": "torch"}, "trainer": TRAINER},
        "jobsStatus",
        "Complete",
    ),
    Kind(
        "RayJob",
        {"shutdownAfterJobFinishes": True, "entrypoint": "true", "rayClusterSpec": ray_cluster()},
        {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING", "rayClusterStatus": {"state": "ready"}},
        {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"},
        {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "AppFailed"},
    ),
    Kind("RayCluster", ray_cluster(), {"state": "ready"} | conditions("RayClusterProvisioned"), ends=False),
    Kind(
        "RayService",
        {"serveConfigV2": "applications: []", "rayClusterConfig": ray_cluster()},
        {"serviceStatus": "Running"} | conditions("Ready"),
        ends=False,
    ),
    Kind(
        "AppWrapper",
        {"components": [{"template": WRAPPED}]},
        {"phase": "Running"} | conditions(*DEPLOYED, "PodsReady"),
        {"phase": "Succeeded"} | conditions("ResourcesDeployed", false=("QuotaReserved",)),
        {"phase": "Failed"} | conditions("Unhealthy", false=DEPLOYED),
    ),
    Kind("Pod", template()["spec"]),
    Kind("Deployment", SERVING, ends=False),
    Kind("StatefulSet", {**SERVING, "serviceName": "sample"}, ends=False),
    Kind(
        "LeaderWorkerSet",
        {
            **ROLLOUT,
            "replicas": 2,
            "leaderWorkerTemplate": {
                "size": 2,
                "leaderTemplate": template("leader", "Always"),
                "workerTemplate": template(restart="Always"),
            },
        },
        ends=False,
    ),
]
BY_NAME = {kind.name: kind for kind in KINDS}


def is_suspended(job: Json) -> bool:
    spec = job["spec"]
    return any(
        part.get("suspend") for part in (spec, spec.get("runPolicy", {}), spec.get("rayClusterConfig", {}))
    )


def make_pods_of_sets(space: Space, cluster: Cluster) -> None:
    """Does the LeaderWorkerSet operator's part, with two StatefulSets for each group."""
    wanted = {}
    for lws in cluster.list("LeaderWorkerSet", space.ns):
        meta, group = lws["metadata"], lws["spec"]["leaderWorkerTemplate"]
        identity = {
            "apiVersion": lws["apiVersion"],
            "kind": lws["kind"],
            "name": meta["name"],
            "uid": meta["uid"],
        }
        owners = [{**identity, "controller": True, "blockOwnerDeletion": True}]
        for index in range(0 if "deletionTimestamp" in meta else lws["spec"]["replicas"]):
            for role, replicas in (("leader", 1), ("worker", group["size"] - 1)):
                name = f"{meta['name']}-{index}-{role}"
                labels = {LWS + "name": meta["name"], LWS + "group-index": str(index), "role": role}
                pod = copy.deepcopy(group.get(f"{role}Template") or group["workerTemplate"])
                pod.setdefault("metadata", {}).setdefault("labels", {}).update(labels)
                if role == "worker":
                    pod["metadata"].setdefault("annotations", {})[LWS + "leader-name"] = name
                wanted[name] = {
                    "kind": "StatefulSet",
                    "metadata": {
                        "namespace": space.ns,
                        "name": name,
                        "labels": labels,
                        "ownerReferences": owners,
                    },
                    "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod},
                }
    present = {held["metadata"]["name"] for held in cluster.list("StatefulSet", space.ns)}
    for name in wanted.keys() - present:
        cluster.create(wanted[name])
    for name in present - wanted.keys():
        cluster.delete("StatefulSet", name, space.ns)


def running_pods(space: Space, cluster: Cluster) -> list[Json]:
    pods = cluster.list("Pod", space.ns)
    return [
        pod
        for pod in pods
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    ]


def shows(job: Json, status: Json) -> bool:
    if not isinstance(status, dict):
        return bool(job == status)
    return all(shows((job or {}).get(name), value) for name, value in status.items())


def await_running(space: Space, kind: Kind, worker: Cluster) -> None:
    """Plays the operator until all that is open in the namespace runs on `worker` and the manager shows it."""

    def has_started() -> bool:
        if kind.running:
            copies = worker.list(kind.name, space.ns)
            for job in copies:
                if not is_suspended(job) and not shows(job.get("status"), kind.running):
                    worker.patch(kind.name, job["metadata"]["name"], space.ns, {"status": kind.running})
            originals = [space.m.get(kind.name, job["metadata"]["name"], space.ns) for job in copies]
            return bool(copies) and all(shows(job.get("status"), kind.running) for job in originals)
        if kind.name == "LeaderWorkerSet":
            make_pods_of_sets(space, space.m)
            make_pods_of_sets(space, worker)
        admissions = [workload.get("status", {}).get("admission", {}) for workload in space.open_workloads()]
        wanted = sum(given["count"] for one in admissions for given in one.get("podSetAssignments", []))
        if kind.name == "Job":
            shown = sum(job["status"].get("active", 0) for job in space.m.list("Job", space.ns))
        else:
            pods = running_pods(space, space.m)
            assert all(pod["spec"].get("schedulingGates") for pod in pods), "a Pod runs on the manager"
            shown = len(pods)
        if kind.name in ("Deployment", "StatefulSet"):
            originals = space.m.list(kind.name, space.ns)
            if any(job["status"].get("readyReplicas") != job["spec"]["replicas"] for job in originals):
                return False
        return bool(0 < wanted == shown == len(running_pods(space, worker)))

    eventually(f"it runs on {worker.name}, and the manager shows it", has_started)
    space.await_admitted(worker)


def finish(space: Space, kind: Kind, worker: Cluster, succeeded: bool) -> None:
    """Ends all that runs in the namespace, and waits for the result."""
    names = [workload["metadata"]["name"] for workload in space.open_workloads()]
    reason, status = ("Succeeded", kind.succeeded) if succeeded else ("Failed", kind.failed)

    def has_ended() -> bool:
        for pod in running_pods(space, worker):
            worker.set_pod(pod, reason)
        ends = (kube.condition(space.m.get("Workload", name, space.ns), "Finished") for name in names)
        return all(one.get("reason") == reason for one in ends)

    copies = [job["metadata"]["name"] for job in worker.list(kind.name, space.ns) if status]
    for name in copies:
        worker.patch(kind.name, name, space.ns, {"status": status})
    eventually(f"its Workloads finish as {reason}", has_ended)
    for name in copies:
        shown = space.m.get(kind.name, name, space.ns)["status"]
        assert shows(shown, status), f"the manager shows {shown}"


def delete(space: Space, kind: Kind) -> None:
    for job in space.m.list(kind.name, space.ns):
        space.m.delete(kind.name, job["metadata"]["name"], space.ns)
    eventually("its Workloads go", lambda: not space.workloads(space.m))


def end(space: Space, kind: Kind, worker: Cluster, succeeded: bool) -> None:
    """Finishes all that runs in the namespace, or deletes it, and waits for the clean-up."""
    if kind.ends:
        finish(space, kind, worker, succeeded)
    else:
        delete(space, kind)
    space.await_empty(worker, kind.name)
