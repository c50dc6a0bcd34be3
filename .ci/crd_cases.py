"""For each CEL rule of Kueue's CRDs, changes that it allows and changes that it refuses."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """`base` is stored first; the others are merge patches, each tried on it alone."""

    kind: str
    message: str
    base: Json
    allowed: list[Json]
    refused: list[Json]


def spec(**fields: object) -> Json:
    return {"spec": fields}


def status(**fields: object) -> Json:
    return {"status": fields}


TIME = "2030-01-01T00:00:00Z"
IMMUTABLE = "field is immutable"
BAD_EFFECT = "supported taint effect values: 'NoSchedule', 'PreferNoSchedule', 'NoExecute'"
EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"]
# The message, the tolerations that are allowed, and those that are refused.
TOLERATIONS: list[tuple[str, list[Json], list[Json]]] = [
    (
        "operator must be Exists when 'key' is empty, which means 'match all values and all keys'",
        [{"operator": "Exists"}, {"key": "a"}],
        [{"operator": "Equal"}, {"value": "b"}],
    ),
    (
        "effect must be 'NoExecute' when 'tolerationSeconds' is set",
        [{"key": "a", "tolerationSeconds": 1, "effect": "NoExecute"}],
        [
            {"key": "a", "tolerationSeconds": 1, "effect": "NoSchedule"},
            {"key": "a", "tolerationSeconds": 1},
        ],
    ),
    (
        "supported toleration values: 'Equal'(default), 'Exists'",
        [{"key": "a", "operator": "Equal"}],
        [{"key": "a", "operator": "Like"}],
    ),
    (
        "a value must be empty when 'operator' is 'Exists'",
        [{"key": "a", "operator": "Equal", "value": "b"}, {"key": "a", "value": "b"}],
        [{"key": "a", "operator": "Exists", "value": "b"}],
    ),
    (
        BAD_EFFECT,
        [{"key": "a", "effect": effect} for effect in EFFECTS],
        [{"key": "a", "effect": "Repel"}],
    ),
]


def queue_cases() -> list[Case]:
    def quota(covered: list[str], **limits: int) -> list[Json]:
        resources = [{"name": "cpu", "nominalQuota": 1, **limits}]
        return [{"coveredResources": covered, "flavors": [{"name": "a", "resources": resources}]}]

    def fungibility(borrow: str, preempt: str) -> Json:
        policies = {"whenCanBorrow": borrow, "whenCanPreempt": preempt}
        return spec(flavorFungibility={**policies, "preference": "BorrowingOverPreemption"})

    def preemption(reclaim: str, borrow: str) -> Json:
        return spec(preemption={"reclaimWithinCohort": reclaim, "borrowWithinCohort": {"policy": borrow}})

    borrowing = quota(["cpu"], borrowingLimit=1)
    return [
        Case(
            "ClusterQueue",
            "borrowingLimit must be nil when cohort is empty",
            spec(),
            [spec(resourceGroups=borrowing, cohortName="a"), spec(resourceGroups=quota(["cpu"]))],
            [spec(resourceGroups=borrowing)],
        ),
        Case(
            "ClusterQueue",
            "preference can only be set when both whenCanBorrow and whenCanPreempt are TryNextFlavor",
            spec(),
            [fungibility("TryNextFlavor", "TryNextFlavor")],
            [fungibility("MayStopSearch", "TryNextFlavor"), fungibility("TryNextFlavor", "MayStopSearch")],
        ),
        Case(
            "ClusterQueue",
            "reclaimWithinCohort=Never and borrowWithinCohort.Policy!=Never",
            spec(),
            [preemption("Any", "LowerPriority"), preemption("Never", "Never")],
            [preemption("Never", "LowerPriority")],
        ),
        *(
            Case(
                kind,
                "flavors must have the same number of resources as the coveredResources",
                spec(),
                [spec(resourceGroups=quota(["cpu"]))],
                [spec(resourceGroups=quota(["cpu", "memory"]))],
            )
            for kind in ("ClusterQueue", "Cohort")
        ),
        Case(
            "LocalQueue",
            IMMUTABLE,
            spec(clusterQueue="a"),
            [spec(clusterQueue="a", stopPolicy="Hold")],
            [spec(clusterQueue="b")],
        ),
    ]


def check_cases() -> list[Case]:
    parameters = {"apiGroup": "example.com", "kind": "Settings", "name": "a"}
    return [
        Case(
            "AdmissionCheck",
            IMMUTABLE,
            spec(controllerName="a"),
            [spec(controllerName="a", parameters=parameters)],
            [spec(controllerName="b")],
        ),
        Case(
            "MultiKueueCluster",
            "exactly one of the fields in [kubeConfig clusterProfileRef] must be set",
            spec(clusterSource={"kubeConfig": {"location": "a"}}),
            [spec(clusterSource={"kubeConfig": None, "clusterProfileRef": {"name": "a"}})],
            [
                spec(clusterSource={"kubeConfig": None}),
                spec(clusterSource={"clusterProfileRef": {"name": "a"}}),
            ],
        ),
        Case(
            "MultiKueueConfig",
            "must be unique",
            spec(clusters=["a"]),
            [spec(clusters=["a", "b"])],
            [spec(clusters=["a", "b", "a"])],
        ),
    ]


def flavor_cases() -> list[Case]:
    kind = "ResourceFlavor"
    plain = spec(nodeLabels={"a": "b"}, tolerations=[{"key": "a"}])
    placed = spec(**plain["spec"], topologyName="a")
    frozen: list[tuple[str, str, object]] = [
        ("nodeLabels", "are", {"a": "c"}),
        ("tolerations", "are", [{"key": "b"}]),
        ("topologyName", "is", "b"),
    ]
    cases = [
        Case(
            kind,
            "at least one nodeLabel is required when topology is set",
            spec(),
            [placed],
            [spec(topologyName="a"), spec(topologyName="a", nodeLabels={})],
        ),
        Case(
            kind,
            BAD_EFFECT,
            spec(),
            [spec(nodeTaints=[{"key": "a", "effect": effect} for effect in EFFECTS])],
            [spec(nodeTaints=[{"key": "a", "effect": "Repel"}])],
        ),
    ]
    for field, verb, value in frozen:
        message = f"{field} {verb} immutable when topologyName is set"
        changes: list[Json] = [{"spec": {field: value}}, {"spec": {field: None}}]
        cases.append(Case(kind, message, placed, [spec(nodeTaints=[])], changes))
        cases.append(Case(kind, message, plain, changes, []))
    for message, allowed, refused in TOLERATIONS:
        cases.append(
            Case(kind, message, spec(), [spec(tolerations=allowed)], [spec(tolerations=[t]) for t in refused])
        )
    return cases


def topology_cases() -> list[Case]:
    def levels(*labels: str) -> Json:
        return spec(levels=[{"nodeLabel": label} for label in labels])

    host = "kubernetes.io/hostname"
    lowest = f"the {host} label can only be used at the lowest level of topology"
    return [
        Case(
            "Topology", IMMUTABLE, levels("rack"), [{"metadata": {"labels": {"a": "b"}}}], [levels("block")]
        ),
        # Levels can only be given once, so these two set them on a Topology that has none.
        Case("Topology", "must be unique", {}, [levels("block", "rack")], [levels("rack", "rack")]),
        Case("Topology", lowest, {}, [levels("rack", host)], [levels(host, "rack")]),
    ]


def workload(*true_conditions: str, **fields: object) -> Json:
    conditions = [
        {"type": name, "status": "True", "reason": "Test", "message": "", "lastTransitionTime": TIME}
        for name in true_conditions
    ]
    return spec(podSets=[{"template": {}}], **fields) | status(conditions=conditions)


def priority_cases() -> list[Case]:
    def ranked(*true_conditions: str, by: Json) -> Json:
        return workload(*true_conditions, priority=1, priorityClassRef=by)

    def use(reference: Json | None) -> Json:
        return spec(priority=2, priorityClassRef=reference)

    kind, held = "Workload", "QuotaReserved"
    ours = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "a"}
    pods = {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "a"}
    renamed = use({"name": "b"})
    fixed = "is immutable while workload quota reserved"
    name_fixed = (
        "priorityClassRef.name is immutable for scheduling.k8s.io/priorityclass while workload quota reserved"
    )
    return [
        Case(kind, f"priorityClassRef {fixed}", workload(held), [use(None)], [use(ours)]),
        Case(kind, f"priorityClassRef {fixed}", ranked(held, by=ours), [renamed], [use(None)]),
        Case(kind, f"priorityClassRef.group {fixed}", ranked(held, by=ours), [use(ours)], [use(pods)]),
        Case(kind, f"priorityClassRef.kind {fixed}", ranked(held, by=pods), [use(pods)], [use(ours)]),
        Case(kind, name_fixed, ranked(held, by=pods), [use(pods)], [renamed]),
        Case(kind, name_fixed, ranked(by=pods), [renamed, use(ours), use(None)], []),
        Case(
            kind,
            "priority should not be nil when priorityClassRef is set",
            workload(),
            [use(ours)],
            [spec(priorityClassRef=ours)],
        ),
        *(
            Case(
                kind,
                f"only the {right['kind']} kind is allowed for the {right['group']} group",
                workload(),
                [use(right)],
                [use(right | {"kind": wrong["kind"]})],
            )
            for right, wrong in ((ours, pods), (pods, ours))
        ),
    ]


def workload_cases() -> list[Case]:
    def admit(*names: str) -> Json:
        return status(admission={"podSetAssignments": [{"name": name} for name in names]})

    def update(tolerations: list[Json]) -> Json:
        check = {"name": "a", "state": "Ready", "message": "", "lastTransitionTime": TIME}
        return status(
            admissionChecks=[check | {"podSetUpdates": [{"name": "main", "tolerations": tolerations}]}]
        )

    kind = "Workload"
    mismatch = "podSetAssignments must have the same number of podSets as the spec"
    cases = [
        Case(
            kind,
            mismatch,
            workload("QuotaReserved"),
            [admit("main")],
            [admit("a", "b"), status(admission={})],
        ),
        Case(kind, mismatch, workload(), [admit("a", "b")], []),
        Case(
            kind,
            "minCount should be positive and less or equal to count",
            workload(),
            [spec(podSets=[{"template": {}, "count": 2, "minCount": 2}])],
            [spec(podSets=[{"template": {}, "count": 2, "minCount": 3}])],
        ),
        Case(
            kind,
            "clusterName is immutable once set",
            workload() | status(clusterName="a"),
            [status(clusterName=None)],
            [status(clusterName="b")],
        ),
        Case(
            kind,
            "clusterName and nominatedClusterNames are mutually exclusive",
            workload(),
            [status(clusterName="a", nominatedClusterNames=[]), status(nominatedClusterNames=["a"])],
            [status(clusterName="a", nominatedClusterNames=["a"])],
        ),
    ]
    frozen: list[tuple[str, object, object, str, list[str]]] = [
        ("queueName", "a", "b", "QuotaReserved", []),
        ("maximumExecutionTimeSeconds", 1, 2, "Admitted", ["QuotaReserved"]),
    ]
    for field, old, new, condition, earlier in frozen:
        message = f"{field} is immutable while workload quota reserved"
        changes: list[Json] = [{"spec": {field: new}}, {"spec": {field: None}}]
        cases.append(Case(kind, message, workload(condition, **{field: old}), [spec(active=False)], changes))
        cases.append(Case(kind, message, workload(condition), [spec(active=False)], changes[:1]))
        cases.append(Case(kind, message, workload(*earlier, **{field: old}), changes, []))
    for message, allowed, refused in TOLERATIONS:
        cases.append(Case(kind, message, workload(), [update(allowed)], [update([t]) for t in refused]))
    return cases


def topology_assignment_cases() -> list[Case]:
    def assign(**changes: object) -> Json:
        domains = {"domainCount": 2, "podCounts": {"universal": 1}, "valuesPerLevel": [{"universal": "a"}]}
        assignment = {"levels": ["rack"], "slices": [domains | changes]}
        return status(admission={"podSetAssignments": [{"topologyAssignment": assignment}]})

    def case(message: str, field: str, allowed: object, *refused: object) -> Case:
        return Case(
            "Workload",
            message,
            workload(),
            [assign(**{field: allowed})],
            [assign(**{field: r}) for r in refused],
        )

    one_of = "exactly one of the fields in [universal individual] must be set"
    two_roots = {"individual": {"roots": ["a", "b"]}}
    return [
        case(
            "valuesPerLevel must have the same length as the number of levels in this TopologyAssignment",
            "valuesPerLevel",
            [two_roots],
            [two_roots, two_roots],
        ),
        case(
            "podCounts.individual must have length equal to domainCount",
            "podCounts",
            {"individual": [1, 2]},
            {"individual": [1]},
        ),
        case(
            "valuesPerLevel.individual, if set, must have roots of length equal to domainCount"
            " of this TopologyAssignmentSlice",
            "valuesPerLevel",
            [two_roots],
            [{"individual": {"roots": ["a"]}}],
        ),
        case(one_of, "podCounts", {"universal": 2}, {}, {"universal": 1, "individual": [1, 2]}),
        case(one_of, "valuesPerLevel", [{"universal": "b"}], [{}], [{"universal": "a", **two_roots}]),
    ]


CASES = [
    *queue_cases(),
    *check_cases(),
    *flavor_cases(),
    *topology_cases(),
    *priority_cases(),
    *workload_cases(),
    *topology_assignment_cases(),
]
