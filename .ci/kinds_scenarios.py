"""What only some kinds can do: scaling, edits, children, PodGroups, mixed fleets and external kinds."""

from kinds_operators import BY_NAME, await_running, end, job_set, ray_cluster, running_pods, template
from kinds_rig import QUEUE_LABEL, Cluster, Json, Space, eventually, install, kube, open_crd

SCHEDULING = "scheduling.k8s.io/v1alpha2"
POD_GROUP_CRDS = [open_crd("PodGroup", SCHEDULING), open_crd("Workload", SCHEDULING)]


def counts(space: Space, cluster: Cluster) -> list[int]:
    """The size of the last pod set of each Workload that holds quota."""
    held = (
        one
        for one in space.workloads(cluster)
        if kube.is_true(one, "Admitted") and not kube.is_true(one, "Finished")
    )
    return [workload["spec"]["podSets"][-1]["count"] for workload in held]


def refusal(space: Space, kind: str, name: str, patch: Json) -> str:
    try:
        space.m.patch(kind, name, space.ns, patch)
    except kube.ApiError as error:
        return str(error)
    raise AssertionError(f"{patch} was accepted")


def an_elastic_ray_cluster_scales_in_place(space: Space) -> None:
    kind = BY_NAME["RayCluster"]
    space.submit(kind.name, "ray", kind.spec, annotations={"kueue.x-k8s.io/elastic-job": "true"})
    await_running(space, kind, space.a)
    uid = space.a.get(kind.name, "ray", space.ns)["metadata"]["uid"]

    def scale(replicas: int) -> None:
        change = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
        space.m.call("PATCH", kube.url(kind.name, space.ns, "ray"), change, "application/json-patch+json")
        eventually(
            f"both sides hold quota for {replicas}",
            lambda: counts(space, space.m) == counts(space, space.a) == [replicas],
        )
        eventually(
            f"the copy has {replicas} replicas",
            lambda: (
                space.a.get(kind.name, "ray", space.ns)["spec"]["workerGroupSpecs"][0]["replicas"] == replicas
            ),
        )

    for replicas in (3, 5, 2):
        scale(replicas)
    assert space.a.get(kind.name, "ray", space.ns)["metadata"]["uid"] == uid, "it was restarted"
    end(space, kind, space.a, True)


def edits_of_a_ray_service_reach_its_copy_or_are_refused(space: Space) -> None:
    kind = BY_NAME["RayService"]
    space.submit(kind.name, "serve", kind.spec)
    await_running(space, kind, space.a)
    before = space.a.get(kind.name, "serve", space.ns)
    space.m.patch(kind.name, "serve", space.ns, {"spec": {"serveConfigV2": "applications: [new]"}})
    after = eventually(
        "the copy has the new configuration",
        lambda: (
            (job := space.a.get(kind.name, "serve", space.ns))["spec"]["serveConfigV2"]
            == "applications: [new]"
            and job
        ),
    )
    assert after["metadata"]["uid"] == before["metadata"]["uid"], "it was restarted"
    assert after["spec"]["rayClusterConfig"] == before["spec"]["rayClusterConfig"]
    head = {"headGroupSpec": {"template": {"spec": {"nodeSelector": {"pool": "other"}}}}}
    assert "nodeSelector: cannot change" in refusal(
        space, kind.name, "serve", {"spec": {"rayClusterConfig": head}}
    )
    end(space, kind, space.a, True)


def all_groups_of_a_set_stay_on_one_worker(space: Space) -> None:
    kind = BY_NAME["LeaderWorkerSet"]
    space.set_quota(space.b, 100)
    space.submit(kind.name, "serve", kind.spec)
    name = eventually(
        "a worker wins",
        lambda: next(
            filter(
                None, (workload.get("status", {}).get("clusterName") for workload in space.workloads(space.m))
            ),
            None,
        ),
    )
    host, other = (space.a, space.b) if name == space.a.name else (space.b, space.a)
    await_running(space, kind, host)
    uid = host.get(kind.name, "serve", space.ns)["metadata"]["uid"]

    space.set_quota(host, 4)
    space.m.patch(kind.name, "serve", space.ns, {"spec": {"replicas": 3}})
    eventually("the third group waits there", lambda: len(space.workloads(host)) == 3)
    space.set_quota(host, 6)
    eventually("the copy grows", lambda: host.get(kind.name, "serve", space.ns)["spec"]["replicas"] == 3)
    await_running(space, kind, host)
    space.m.patch(kind.name, "serve", space.ns, {"spec": {"replicas": 1}})
    eventually(
        "one group is left", lambda: len(space.workloads(host)) == 1 and len(running_pods(space, host)) == 2
    )
    await_running(space, kind, host)
    assert host.get(kind.name, "serve", space.ns)["metadata"]["uid"] == uid, "it was restarted"
    space.await_empty(other, kind.name)
    end(space, kind, host, True)


def what_a_copy_makes_is_neither_queued_nor_taken_for_a_copy(space: Space) -> None:
    kind = BY_NAME["RayJob"]
    space.submit(kind.name, "train", kind.spec)
    await_running(space, kind, space.a)
    # KubeRay gives the cluster all of the job's labels and annotations.
    meta = space.a.get(kind.name, "train", space.ns)["metadata"]
    owner = {
        "apiVersion": "ray.io/v1",
        "kind": kind.name,
        "name": "train",
        "uid": meta["uid"],
        "controller": True,
    }
    inherited = {part: meta[part] for part in ("namespace", "labels", "annotations")}
    child = {
        "kind": "RayCluster",
        "metadata": {**inherited, "name": "child", "ownerReferences": [owner]},
        "spec": ray_cluster(),
    }
    space.a.create(child)
    space.a.patch("RayCluster", "child", space.ns, {"status": {"state": "ready"}})
    space.a.patch(kind.name, "train", space.ns, {"status": {"message": "later"}})
    eventually(
        "later news arrives",
        lambda: space.m.get(kind.name, "train", space.ns)["status"].get("message") == "later",
    )
    assert (
        not space.a.get("RayCluster", "child", space.ns)["spec"].get("suspend")
        and len(space.workloads(space.a)) == 1
    )
    end(space, kind, space.a, True)


def an_external_kind_needs_no_code(space: Space) -> None:
    """Plays the kind's own Kueue integration on both sides."""

    def reference(widget: Json) -> Json:
        identity = {name: widget["metadata"][name] for name in ("name", "uid")}
        return {"apiVersion": "example.com/v1", "kind": "Widget", "controller": True, **identity}

    widget = space.submit("Widget", "one", {"suspend": True, "colour": "red", "parts": [template()]})
    assert widget["spec"]["managedBy"] == "kueue.x-k8s.io/multikueue"
    started = template()
    started["metadata"]["labels"]["kueue.x-k8s.io/podset"] = "main"
    space.m.patch("Widget", "one", space.ns, {"spec": {"suspend": False, "parts": [started]}})
    meta = {"namespace": space.ns, "name": "widget-one", "ownerReferences": [reference(widget)]}
    pod_sets = [{"name": "main", "count": 1, "template": template()}]
    space.m.create(
        {"kind": "Workload", "metadata": meta, "spec": {"queueName": space.queue, "podSets": pod_sets}}
    )
    copy = eventually("it is copied", lambda: space.a.get("Widget", "one", space.ns))
    assert copy["spec"] == {"suspend": True, "colour": "red", "parts": [template()]}, copy["spec"]
    assert copy["metadata"]["labels"][QUEUE_LABEL] == space.queue

    space.a.patch("Workload", "widget-one", space.ns, {"metadata": {"ownerReferences": [reference(copy)]}})
    space.a.patch("Widget", "one", space.ns, {"status": {"made": 1}})
    eventually(
        "its status is shown", lambda: space.m.get("Widget", "one", space.ns).get("status") == {"made": 1}
    )
    space.a.patch("Widget", "one", space.ns, {"status": {"made": 2}})
    result = {
        "type": "Finished",
        "status": "True",
        "reason": "Succeeded",
        "message": "",
        "lastTransitionTime": kube.now(),
    }
    held = space.a.get("Workload", "widget-one", space.ns)["status"]["conditions"]
    space.a.patch("Workload", "widget-one", space.ns, {"status": {"conditions": [*held, result]}})
    eventually(
        "it finishes",
        lambda: kube.condition(space.workloads(space.m)[0], "Finished").get("reason") == "Succeeded",
    )
    assert space.m.get("Widget", "one", space.ns)["status"] == {"made": 2}
    space.await_empty(space.a, "Widget")


def pod_groups_go_ahead_to_a_worker_that_serves_them(space: Space) -> None:
    def scheduling_workloads(cluster: Cluster) -> Json:
        return cluster.call("GET", kube.url("Workload", space.ns, version=SCHEDULING))["items"]

    def message() -> str:
        checks = (space.workloads(space.m) or [{}])[0].get("status", {}).get("admissionChecks", [{}])
        return str(checks[0].get("message", ""))

    for crd in POD_GROUP_CRDS:
        install(space.m, crd)
    space.m.restart()
    space.set_quota(space.b, 100)
    pod, kind = template(), BY_NAME["JobSet"]
    pod["spec"]["schedulingGroup"] = {"podGroupName": "gang"}
    space.submit(kind.name, "first", job_set(pod))
    eventually("it waits for its PodGroup", lambda: "PodGroup" in message())
    policy = {"schedulingPolicy": {"gang": {"minCount": 2}}}
    spec = {
        "podGroupTemplateRef": {"workload": {"workloadName": "plan", "podGroupTemplateName": "all"}},
        **policy,
    }
    space.m.create(
        {
            "apiVersion": SCHEDULING,
            "kind": "Workload",
            "metadata": {"namespace": space.ns, "name": "plan"},
            "spec": {"podGroupTemplates": [{"name": "all", **policy}]},
        }
    )
    space.m.create({"kind": "PodGroup", "metadata": {"namespace": space.ns, "name": "gang"}, "spec": spec})
    eventually("no worker serves it", lambda: message().count("does not serve") == 2)

    for crd in POD_GROUP_CRDS:
        install(space.b, crd)
    await_running(space, kind, space.b)
    assert (
        space.b.get("PodGroup", "gang", space.ns)["spec"] == spec and len(scheduling_workloads(space.b)) == 1
    )
    space.submit(kind.name, "second", job_set(pod))
    eventually("the second joins it", lambda: space.b.get(kind.name, "second", space.ns))
    uid = space.b.get("PodGroup", "gang", space.ns)["metadata"]["uid"]
    space.m.delete(kind.name, "first", space.ns)
    eventually("the first goes", lambda: not space.b.get(kind.name, "first", space.ns))
    await_running(space, kind, space.b)
    assert space.b.get("PodGroup", "gang", space.ns)["metadata"]["uid"] == uid
    end(space, kind, space.b, True)
    eventually(
        "both go after the last job",
        lambda: not space.b.list("PodGroup", space.ns) and not scheduling_workloads(space.b),
    )


def a_field_that_a_worker_drops_is_reported(space: Space) -> None:
    kind = BY_NAME["JobSet"]
    spec = {**kind.spec, "network": {"subdomain": "train"}}
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/network"
    crd = kube.url("CustomResourceDefinition", None, "jobsets.jobset.x-k8s.io")
    space.a.call("PATCH", crd, [{"op": "remove", "path": field}], "application/json-patch+json")
    trial = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": kind.name, "metadata": {"name": "trial"}}
    dry_run = kube.url(kind.name, space.ns) + "?dryRun=All"
    eventually(
        "the worker drops the field",
        lambda: "network" not in space.a.call("POST", dry_run, {**trial, "spec": spec})["spec"],
    )
    space.submit(kind.name, "train", spec)
    await_running(space, kind, space.a)
    eventually("an Event says so", lambda: space.has_event("FieldDropped"))
    end(space, kind, space.a, True)


SCENARIOS = [
    an_elastic_ray_cluster_scales_in_place,
    edits_of_a_ray_service_reach_its_copy_or_are_refused,
    all_groups_of_a_set_stay_on_one_worker,
    what_a_copy_makes_is_neither_queued_nor_taken_for_a_copy,
    an_external_kind_needs_no_code,
]
