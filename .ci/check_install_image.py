#!/usr/bin/env python3
"""Follows docs/install.md with mkhub's real image, on three clusters of unprivileged containers.

Needs Linux, Docker, curl, openssl, $MKHUB_BIN, and kubectl, etcd, kube-apiserver and kube-controller-manager
in $KUBEBUILDER_ASSETS or on PATH. It builds the image from $MKHUB_BIN, unless $MKHUB_IMAGE names one.
"""

import os
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from check_install_cluster import PREFIX, Cluster, network
from check_install_tools import (
    MANIFESTS,
    NAMESPACE,
    ROOT,
    Failure,
    Json,
    attempt,
    eventually,
    run,
)

EXAMPLES = MANIFESTS / "examples"
BEGAN = time.monotonic()


def passed(claim: str) -> None:
    print(f"ok   {time.monotonic() - BEGAN:4.0f} s  {claim}", flush=True)


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Failure(fault)


def mkhub(*arguments: str) -> str:
    return run(os.environ["MKHUB_BIN"], *arguments)


def role_of(cluster: Cluster) -> str:
    return "manager" if cluster.name == "manager" else "worker"


def install(federation: str, cluster: Cluster) -> None:
    cluster.await_api_server()
    cluster.kubectl("apply", "--server-side", "-k", MANIFESTS / "prerequisites")
    cluster.kubectl("apply", "--server-side", "-k", MANIFESTS / role_of(cluster))
    cluster.start_controllers()
    cluster.run_hub_pods((federation,) if role_of(cluster) == "manager" else ())
    cluster.kubectl("-n", NAMESPACE, "rollout", "status", "deployment/mkhub")


def connect(federation: str, worker: Cluster) -> None:
    run("docker", "network", "connect", "--alias", worker.name, federation, worker.host)


def await_active(manager: Cluster, worker: Cluster, status: bool) -> None:
    manager.kubectl(
        "wait", f"--for=condition=Active={status}", "multikueuecluster", worker.name, "--timeout=2m"
    )


def job_status(manager: Cluster) -> Json:
    (job,) = manager.items("jobs")
    status: Json = job["status"]
    return status


def run_a_job_through_an_outage(federation: str, manager: Cluster, workers: list[Cluster]) -> None:
    manager.kubectl("create", "-f", EXAMPLES / "job.yaml")
    worker = eventually(
        "a worker has a pod", lambda: next((each for each in workers if each.items("pods")), None)
    )
    (pod,) = worker.items("pods")
    worker.set_phase(pod, "Running")
    eventually("the manager shows the pod", lambda: job_status(manager).get("ready"))
    listing = ("pods", "hello", "--context", "manager")
    eventually("the fleet API shows the pod", lambda: pod["metadata"]["name"] in mkhub(*listing))
    passed(f"the example job runs on {worker.name}, and the manager lists its pod")

    refusal = attempt(os.environ["MKHUB_BIN"], "uninstall", "--context", "manager", "--dry-run")
    for obstacle in ("pods must go first", "still holds Lease", "would be stranded"):
        require(
            refusal.returncode and obstacle in refusal.stdout,
            f"uninstall did not say {obstacle!r}: {refusal}",
        )

    run("docker", "network", "disconnect", federation, worker.host)
    await_active(manager, worker, False)
    worker.set_phase(pod, "Succeeded")
    worker.kubectl("wait", "--for=condition=Complete", "job/hello", "--timeout=2m")
    require(not job_status(manager).get("succeeded"), "the result crossed a disconnected network")
    passed(f"{worker.name} is disconnected, and finishes the job alone")

    connect(federation, worker)
    await_active(manager, worker, True)
    manager.kubectl("wait", "--for=condition=Complete", "job/hello", "--timeout=2m")
    eventually("no quota is held", lambda: not any(each.items("workloads") for each in workers))
    require(len(worker.items("jobs,pods")) == 2, "the finished copy or its pod is gone")
    creations = [
        event
        for each in (manager, *workers)
        for event in each.items("events")
        if event["reason"] == "SuccessfulCreate"
    ]
    require(len(creations) == 1, f"the job started {len(creations)} pods")
    passed("after reconnecting, the manager has the result of its one start, and the finished copy stays")


def uninstall(cluster: Cluster) -> None:
    for hub in cluster.hubs:
        refused = [
            line for line in attempt("docker", "logs", hub).stderr.splitlines() if "is forbidden" in line
        ]
        require(not refused, f"the roles on {cluster.name} lack something: {refused[:3]}")
    require(cluster.own_api_services(), f"{cluster.name} has no APIService of mkhub's")
    cluster.kubectl("delete", "--cascade=foreground", "-k", MANIFESTS / role_of(cluster))
    eventually("the APIServices go with the manifests", lambda: not cluster.own_api_services())
    run("docker", "stop", *cluster.hubs)
    codes = run("docker", "inspect", "--format={{.State.ExitCode}}", *cluster.hubs).split()
    require(set(codes) == {"0"}, f"after SIGTERM, the replicas on {cluster.name} ended with {codes}")
    mkhub("uninstall", "--context", cluster.name)
    cluster.kubectl("create", "job", "afterwards", "--image=afterwards")
    cluster.kubectl("delete", "-k", MANIFESTS / "prerequisites", "--timeout=2m")


def follow_the_guide(federation: str, clusters: list[Cluster]) -> None:
    manager, *workers = clusters
    os.environ["KUBECONFIG"] = os.pathsep.join(str(cluster.kubeconfig) for cluster in clusters)
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(install, federation), clusters))
    passed("two replicas are ready on each cluster: no flags, no root, a read-only file system")

    for worker in workers:
        connect(federation, worker)
        server = f"https://{worker.name}:6443"
        mkhub(
            "join", worker.name, "--context", "manager", "--worker-context", worker.name, "--server", server
        )
    for cluster in clusters:
        cluster.kubectl("apply", "-f", EXAMPLES / f"{role_of(cluster)}-queues.yaml")
    passed("both workers have joined")

    run_a_job_through_an_outage(federation, manager, workers)

    for worker in workers:
        mkhub("leave", worker.name, "--context", "manager", "--worker-context", worker.name)
    eventually("no copy is left", lambda: not any(each.items("jobs,workloads,pods") for each in workers))
    passed("both workers have left, and hold no copy")
    with ThreadPoolExecutor() as pool:
        list(pool.map(uninstall, clusters))
    passed("after uninstalling, Jobs can be created, and the namespace and CRDs deleted")


def main() -> int:
    # Unwinds, so that the containers are removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # The image's user must be able to read its volumes; the directory above them stays private.
    os.umask(0o022)
    clusters: list[Cluster] = []
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mkhub-image-")))
        try:
            if not (image := os.environ.get("MKHUB_IMAGE")):
                image = f"{PREFIX}:local"
                run(ROOT / "image/build.sh", image, os.environ["MKHUB_BIN"])
                stack.callback(attempt, "docker", "image", "rm", image)
            user = run("docker", "image", "inspect", "--format={{.Config.User}}", image).split(":")[0]
            require(user.isdigit() and int(user), f"runAsNonRoot would refuse the image's user {user!r}")
            federation = network(stack, "federation")
            clusters.extend(Cluster(stack, work, name, image) for name in ("manager", "worker1", "worker2"))
            follow_the_guide(federation, clusters)
        except Failure as failure:
            evidence = Path(tempfile.mkdtemp(prefix="mkhub-logs-"))
            for cluster in clusters:
                cluster.save_evidence(evidence)
            print(f"FAIL {failure}\nlogs and objects: {evidence}")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
