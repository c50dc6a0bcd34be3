"""What keeps work safe, for the kinds whose operators make and remove their pods."""

import json

from kinds_operators import BY_NAME, Kind, await_running, template
from kinds_rig import WEBHOOK_CONFIGURATIONS, Json, Space, eventually, kube

ON_WORKER = "kueue.x-k8s.io/multikueue-worker-workload-pod"


def copies(space: Space, kind: Kind) -> set[str]:
    """The UIDs of all that runs for the namespace on worker a."""
    return {one["metadata"]["uid"] for name in (kind.name, "Pod") for one in space.a.list(name, space.ns)}


def forget_placements(fed: Json, spaces: list[Space]) -> None:
    """Leaves the Workloads as in a backup from just after they were created."""
    manager = fed.manager
    manager.kill()
    for hooks in WEBHOOK_CONFIGURATIONS:
        manager.delete(hooks, "mkhub")
    for space in spaces:
        for workload in space.open_workloads():
            name, blank = workload["metadata"]["name"], {"status": dict.fromkeys(workload["status"])}
            eventually(f"{name} is blank", lambda: manager.patch("Workload", name, space.ns, blank))  # noqa: B023
    manager.restart()


def run(space: Space, kind: Kind, **spec: Json) -> None:
    space.submit(kind.name, "train", {**kind.spec, **spec})
    await_running(space, kind, space.a)


def succeed(space: Space, kind: Kind) -> None:
    space.a.patch(kind.name, "train", space.ns, {"status": kind.succeeded})
    eventually("its Workload finishes", lambda: not space.open_workloads())


def leave_a_pod(space: Space, kind: Kind) -> None:
    """Makes a pod with the marks that the operator is told to give, which no deletion waits for."""
    workload = space.workloads(space.a)[0]["metadata"]["name"]
    spec = json.dumps(space.a.get(kind.name, "train", space.ns)["spec"])
    assert ON_WORKER in spec and workload in spec, spec
    marks = {"labels": {ON_WORKER: "true"}, "annotations": {"kueue.x-k8s.io/workload": workload}}
    space.a.create(
        {"kind": "Pod", **template(), "metadata": {"namespace": space.ns, "name": "left", **marks}}
    )


def its_pods_hold_up_the_next_run(space: Space, kind: Kind) -> None:
    run(space, kind)
    leave_a_pod(space, kind)
    space.set_quota(space.b, 100)
    space.drain(space.a)
    eventually("it waits for the pod", lambda: "whose pods have yet to end" in str(space.open_workloads()))
    assert not space.b.list(kind.name, space.ns)
    space.a.delete("Pod", "left", space.ns)
    await_running(space, kind, space.b)


def a_copy_whose_pods_run_on_does_not_stay(space: Space) -> None:
    kind = BY_NAME["PyTorchJob"]
    run(space, kind)
    leave_a_pod(space, kind)
    succeed(space, kind)
    eventually("the copy goes", lambda: not space.a.list(kind.name, space.ns))


def a_ray_job_that_keeps_its_cluster_does_not_stay(space: Space) -> None:
    kind = BY_NAME["RayJob"]
    run(space, kind, ttlSecondsAfterFinished=3600)
    succeed(space, kind)
    space.await_empty(space.a, kind.name)


def a_ray_job_that_has_succeeded_is_not_moved(space: Space) -> None:
    kind = BY_NAME["RayJob"]
    run(space, kind)
    space.a.patch(kind.name, "train", space.ns, {"status": {"jobStatus": "SUCCEEDED"}})
    eventually(
        "the manager knows", lambda: "SUCCEEDED" in str(space.m.get(kind.name, "train", space.ns)["status"])
    )
    space.set_quota(space.b, 100)
    space.a.delete(kind.name, "train", space.ns)
    eventually(
        "it succeeds",
        lambda: kube.condition(space.workloads(space.m)[0], "Finished").get("reason") == "Succeeded",
    )
    assert not space.b.list(kind.name, space.ns)


ENDINGS = [
    a_copy_whose_pods_run_on_does_not_stay,
    a_ray_job_that_keeps_its_cluster_does_not_stay,
    a_ray_job_that_has_succeeded_is_not_moved,
]
