"""A cluster made of ordinary containers on a private network, whose kubelet is played from outside."""

import json
import os
import secrets
from contextlib import ExitStack
from pathlib import Path

from check_install_tools import (
    NAMESPACE,
    Credentials,
    Json,
    attempt,
    eventually,
    program,
    run,
)

PREFIX = f"mkhub-check-{secrets.token_hex(3)}"
LOCKED_DOWN = ("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")
ACCOUNT_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
CONTROLLERS = "deployment,replicaset,job,garbagecollector,namespace,serviceaccount"


def network(stack: ExitStack, name: str) -> str:
    """A network with no way out."""
    identifier = run("docker", "network", "create", "--internal", f"{PREFIX}-{name}").strip()
    stack.callback(attempt, "docker", "network", "rm", identifier)
    return f"{PREFIX}-{name}"


class Cluster:
    def __init__(self, stack: ExitStack, work: Path, name: str, image: str) -> None:
        self.stack, self.name, self.image, self.directory = stack, name, image, work / name
        self.directory.mkdir()
        self.credentials = Credentials(self.directory, name)
        self.network = network(stack, name)
        self.containers: dict[str, str] = {}
        self.hubs: list[str] = []
        # The control plane shares etcd's network stack.
        own_network = (f"--network={self.network}", f"--network-alias={name}", "--tmpfs=/data:mode=1777")
        self.host = self.start_program("etcd", own_network, "--unsafe-no-fsync", "--data-dir=/data/etcd")
        address = self.address_of(self.host)
        self.kubeconfig = self.credentials.write_kubeconfig("kubeconfig", f"{address}:6443")
        # With no kube-proxy, the API server must find a Service's pods itself.
        flags = (
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={address}",
            "--enable-aggregator-routing",
            f"--requestheader-client-ca-file={self.credentials.authority}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            f"--proxy-client-cert-file={self.credentials.certificate}",
            f"--proxy-client-key-file={self.credentials.key}",
        )
        self.start_program(
            "kube-apiserver",
            (f"--network=container:{self.host}",),
            *flags,
            *self.credentials.api_server_flags(),
        )

    def await_api_server(self) -> None:
        eventually(f"{self.name} is ready", lambda: self.kubectl("get", "--raw", "/readyz"))

    def start_controllers(self) -> None:
        """Call it once the CRDs exist, or the garbage collector takes half a minute to notice them."""
        flags = (
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
        )
        self.start_program("kube-controller-manager", (f"--network=container:{self.host}",), *flags)

    def kubectl(self, *arguments: str | Path, feed: str = "") -> str:
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, *arguments, feed=feed)

    def items(self, kind: str, namespace: str = "default") -> list[Json]:
        found: list[Json] = json.loads(self.kubectl("get", kind, "-n", namespace, "-ojson"))["items"]
        return found

    def set_phase(self, pod: Json, phase: str) -> None:
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(phase == "Running")}]}
        where = (pod["metadata"]["name"], "-n", pod["metadata"]["namespace"])
        self.kubectl(
            "patch",
            "pod",
            *where,
            "--subresource=status",
            "--type=merge",
            "-p",
            json.dumps({"status": status}),
        )

    def run_hub_pods(self, networks: tuple[str, ...]) -> None:
        """Runs the Deployment's pods, and puts them behind the Service only once they are ready."""
        (deployment,) = self.items("deployments", NAMESPACE)
        eventually(
            "the pods exist", lambda: len(self.items("pods", NAMESPACE)) == deployment["spec"]["replicas"]
        )
        pods = self.items("pods", NAMESPACE)
        self.hubs = [self.start_pod(pod, networks) for pod in pods]
        for pod, hub in zip(pods, self.hubs, strict=True):
            self.await_probe(pod, hub)
            self.set_phase(pod, "Running")
        (service,) = self.items("services", NAMESPACE)
        (port,) = service["spec"]["ports"]
        name = service["metadata"]["name"]
        selected = [
            hub
            for pod, hub in zip(pods, self.hubs, strict=True)
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        ]
        endpoints = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {
                "name": name,
                "namespace": NAMESPACE,
                "labels": {"kubernetes.io/service-name": name},
            },
            "addressType": "IPv4",
            "ports": [{"name": port["name"], "port": port_named(pods[0], port["targetPort"])}],
            "endpoints": [
                {"addresses": [self.address_of(hub)], "conditions": {"ready": True}} for hub in selected
            ],
        }
        self.kubectl("create", "-f", "-", feed=json.dumps(endpoints))

    def own_api_services(self) -> list[str]:
        return self.kubectl("get", "apiservices", "-l", "app.kubernetes.io/managed-by=mkhub", "-oname").split()

    def start_pod(self, pod: Json, networks: tuple[str, ...]) -> str:
        name, spec = pod["metadata"]["name"], pod["spec"]
        (container,) = spec["containers"]
        binding = ("--bound-object-kind=Pod", f"--bound-object-name={name}")
        token = self.kubectl("create", "token", spec["serviceAccountName"], "-n", NAMESPACE, *binding)
        volumes = {
            ACCOUNT_MOUNT: {
                "token": token,
                "namespace": NAMESPACE,
                "ca.crt": self.credentials.authority.read_text(),
            }
        }
        paths = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        for volume in (volume for volume in spec["volumes"] if "configMap" in volume):
            stored = self.kubectl("get", "configmap", volume["configMap"]["name"], "-n", NAMESPACE, "-ojson")
            volumes[paths[volume["name"]]] = json.loads(stored)["data"]
        options = [f"--network={self.network}", f"--hostname={name}"]
        options += [f"--env=KUBERNETES_SERVICE_HOST={self.name}", "--env=KUBERNETES_SERVICE_PORT=6443"]
        for number, (path, files) in enumerate(volumes.items()):
            directory = self.directory / f"{name}-{number}"
            directory.mkdir()
            for file, content in files.items():
                (directory / file).write_text(content)
            options.append(f"--volume={directory}:{path}:ro")
        hub = self.create(name, *options, self.image, *container.get("args", []))
        for other in networks:
            run("docker", "network", "connect", other, hub)
        run("docker", "start", hub)
        return hub

    def await_probe(self, pod: Json, hub: str) -> None:
        probe = pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]
        url = f"http://{self.address_of(hub)}:{port_named(pod, probe['port'])}{probe['path']}"
        eventually(f"mkhub is ready on {self.name}", lambda: run("curl", "--noproxy", "*", "-fsSm5", url))

    def start_program(self, name: str, options: tuple[str, ...], *flags: str) -> str:
        """mkhub's image serves as the root file system, since the programs need only its loader."""
        mounts = (
            f"--volume={Path(program(name)).resolve()}:/{name}:ro",
            f"--volume={self.directory}:{self.directory}:ro",
        )
        container = self.create(
            name, f"--user={os.getuid()}", f"--entrypoint=/{name}", *mounts, *options, self.image, *flags
        )
        run("docker", "start", container)
        return container

    def create(self, name: str, *arguments: str) -> str:
        container = run(
            "docker", "create", f"--name={PREFIX}-{self.name}-{name}", *LOCKED_DOWN, *arguments
        ).strip()
        self.stack.callback(attempt, "docker", "rm", "--force", container)
        self.containers[name] = container
        return container

    def address_of(self, container: str) -> str:
        template = f'{{{{(index .NetworkSettings.Networks "{self.network}").IPAddress}}}}'
        return run("docker", "inspect", "--format", template, container).strip()

    def save_evidence(self, directory: Path) -> None:
        for name, container in self.containers.items():
            (directory / f"{self.name}-{name}.log").write_text(attempt("docker", "logs", container).stderr)
        kinds = "pods,jobs,events,workloads,clusterqueues,multikueueclusters"
        objects = attempt(program("kubectl"), "--kubeconfig", self.kubeconfig, "get", kinds, "-A", "-oyaml")
        (directory / f"{self.name}.yaml").write_text(objects.stdout + objects.stderr)


def port_named(pod: Json, name: str) -> int:
    return next(
        int(port["containerPort"]) for port in pod["spec"]["containers"][0]["ports"] if port["name"] == name
    )
