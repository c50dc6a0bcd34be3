//! The CustomResourceDefinitions, generated from the types.

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::structural::structural_schema;
use super::{
    AdmissionCheck, ClusterQueue, Cohort, LocalQueue, MultiKueueCluster, MultiKueueConfig,
    ProvisioningRequestConfig, ResourceFlavor, Topology, Workload, WorkloadPriorityClass,
};

const GROUP: &str = "kueue.x-k8s.io";
const VERSION: &str = "v1beta2";

/// One definition for each kind, ready to be created on an API server.
pub fn crds() -> Vec<Value> {
    [
        Definition::of::<AdmissionCheck>("admissionchecks", &["ac"]),
        Definition::of::<ClusterQueue>("clusterqueues", &["cq"])
            .column("Cohort", "string", ".spec.cohortName")
            .wide_column("Strategy", "string", ".spec.queueingStrategy")
            .column("Pending Workloads", "integer", ".status.pendingWorkloads")
            .wide_column("Admitted Workloads", "integer", ".status.admittedWorkloads"),
        Definition::of::<Cohort>("cohorts", &["co"]),
        Definition::of::<LocalQueue>("localqueues", &["queue", "queues", "lq"])
            .namespaced()
            .column("ClusterQueue", "string", ".spec.clusterQueue")
            .column("Pending Workloads", "integer", ".status.pendingWorkloads")
            .column("Admitted Workloads", "integer", ".status.admittedWorkloads"),
        Definition::of::<MultiKueueCluster>("multikueueclusters", &["mkc"])
            .condition_column("Connected", "Active")
            .age_column(),
        Definition::of::<MultiKueueConfig>("multikueueconfigs", &["mkconf"]),
        Definition::of::<ProvisioningRequestConfig>("provisioningrequestconfigs", &["prc"]),
        Definition::of::<ResourceFlavor>("resourceflavors", &["flavor", "flavors", "rf"]),
        Definition::of::<Topology>("topologies", &["topo"]),
        Definition::of::<WorkloadPriorityClass>("workloadpriorityclasses", &["wpc"])
            .column("Value", "integer", ".value"),
        Definition::of::<Workload>("workloads", &["kwl", "kueueworkload", "kueueworkloads"])
            .namespaced()
            .selectable_by(".status.admission.clusterQueue")
            .column("Queue", "string", ".spec.queueName")
            .column("Reserved in", "string", ".status.admission.clusterQueue")
            .condition_column("Admitted", "Admitted")
            .condition_column("Finished", "Finished")
            .age_column(),
    ]
    .map(Definition::into_crd)
    .into()
}

struct Definition {
    kind: String,
    plural: &'static str,
    short_names: &'static [&'static str],
    scope: &'static str,
    schema: Value,
    columns: Vec<Value>,
    selectable_fields: Vec<Value>,
}

impl Definition {
    fn of<T: JsonSchema>(plural: &'static str, short_names: &'static [&'static str]) -> Self {
        Self {
            kind: T::schema_name().into(),
            plural,
            short_names,
            scope: "Cluster",
            schema: structural_schema::<T>(),
            columns: Vec::new(),
            selectable_fields: Vec::new(),
        }
    }

    fn namespaced(self) -> Self {
        Self { scope: "Namespaced", ..self }
    }

    fn selectable_by(mut self, path: &str) -> Self {
        self.selectable_fields.push(json!({"jsonPath": path}));
        self
    }

    fn column(mut self, name: &str, type_: &str, path: &str) -> Self {
        self.columns.push(json!({"name": name, "type": type_, "jsonPath": path}));
        self
    }

    /// Shown only by `kubectl get -o wide`.
    fn wide_column(mut self, name: &str, type_: &str, path: &str) -> Self {
        self.columns.push(json!({"name": name, "type": type_, "jsonPath": path, "priority": 1}));
        self
    }

    fn condition_column(self, name: &str, condition: &str) -> Self {
        self.column(name, "string", &format!(".status.conditions[?(@.type=='{condition}')].status"))
    }

    fn age_column(self) -> Self {
        self.column("Age", "date", ".metadata.creationTimestamp")
    }

    fn into_crd(self) -> Value {
        let mut version = json!({"name": VERSION, "served": true, "storage": true});
        if self.schema.pointer("/properties/status").is_some() {
            version["subresources"] = json!({"status": {}});
        }
        for (key, list) in
            [("additionalPrinterColumns", self.columns), ("selectableFields", self.selectable_fields)]
        {
            if !list.is_empty() {
                version[key] = list.into();
            }
        }
        version["schema"] = json!({"openAPIV3Schema": self.schema});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{GROUP}", self.plural)},
            "spec": {
                "group": GROUP,
                "scope": self.scope,
                "names": {
                    "kind": self.kind,
                    "listKind": format!("{}List", self.kind),
                    "singular": self.kind.to_lowercase(),
                    "plural": self.plural,
                    "shortNames": self.short_names,
                },
                "versions": [version],
            },
        })
    }
}
