"""One test's own nodes and Presets, within a cluster that tests share."""

import itertools

from lab import guarded, scripted_vllm
from lab.environment import env_list
from lab.images import SLEEP_IMAGE, Image
from lab.install import NAMESPACE, add_gpu_node, entry_of, labels_of, preset, state_of
from lab.nvml import L4
from lab.tools import VLLM_BIN

SCRIPTED_IMAGE = "scripted-vllm:1"
GRACE, STARTUP_DEADLINE = 20, 25
QUICK = {
    "agent": {"intervalSeconds": 1, "nvmlTimeoutSeconds": 5},
    "canary": {"image": {"repository": "scripted-vllm", "tag": "1"}},
    "controller": {"leaseSeconds": 9, "watchSeconds": 6, "replicas": 1},
    "policy": {"firstRetrySeconds": 600, "stuckSeconds": 10, "nodeCondition": True},
}

_numbers = itertools.count(1)


def push_scripted_image(cluster, name=SCRIPTED_IMAGE):
    """Its Python is that of the vLLM environment, where gpuvet is not installed."""
    folder = scripted_vllm.install(cluster.folder / "scripted").parent
    cluster.images[name] = Image([folder, VLLM_BIN], ["vllm", "serve"])


class Scene:
    def __init__(self, cluster, witness=None):
        self.witness = witness
        self.cluster, self.id = cluster, f"t{next(_numbers)}"
        self.selector = {"test": self.id}
        self._nodes, self._objects = [], []

    def node(self, gpus=(L4,), labels=None, name=None, **options):
        name = name or f"{self.id}-node{len(self._nodes)}"
        add_gpu_node(self.cluster, name, gpus, self.selector | (labels or {}), **options)
        self._nodes.append(name)
        return name

    def preset(self, name="chat", *, engine=None, **spec):
        """`engine` is the scripted engine's environment. The model is a folder with nothing to read."""
        name = f"{self.id}-{name}"
        spec = {"model": "/usr", "nodeSelector": self.selector, "env": env_list(engine or {}), **spec}
        self.create("presets", preset(name, **spec))
        return name

    def create(self, kind, body, namespace=None):
        created = self.cluster.api.create(kind, body, namespace)
        self._objects.append((kind, created["metadata"]["name"], namespace))
        return created

    def workload(self, selector, name="workload", gpus=1, **spec):
        container = {"name": "main", "image": SLEEP_IMAGE, "resources": {"limits": {"nvidia.com/gpu": gpus}}}
        spec = {"nodeSelector": self.selector | selector, "containers": [container], **spec}
        name = f"{self.id}-{name}"
        self.create("pods", {"metadata": {"name": name}, "spec": spec}, "default")
        return name

    def guarded(self, node, name="serving", replicas=1, engine=None, namespace=NAMESPACE, options=(), **spec):
        """A Deployment of the scripted engine, protected with `options`. Returns its `app` label."""
        name = f"{self.id}-{name}"
        selector = {"kubernetes.io/hostname": node} if node else self.selector
        container = guarded.engine(SCRIPTED_IMAGE, "/usr", env=engine)
        pod = {"nodeSelector": selector, "containers": [container], **spec}
        workload = guarded.deployment(name, replicas, pod)
        workload["spec"]["template"]["metadata"]["labels"] = {"app": name, **self.selector}
        self.protect(workload, namespace, *options)
        return name

    def protect(self, workload, namespace, *options):
        """Create the workload with guards that check every second, and their Service."""
        for each in guarded.protect(workload, 1, *options):
            self.create(f"{each['kind'].lower()}s", each, namespace)

    def judged(self, app, verdict):
        """Wait until the guard of its one pod says so and the pod's readiness agrees. Returns the pod."""

        def agrees(pod):
            said = guarded.verdict_of(self.cluster, pod).get("verdict")
            return said == verdict and guarded.is_ready(pod) == (verdict == "pass")

        def find():
            return next(filter(agrees, guarded.pods_of(self.cluster, app)), None)

        return self.wait(f"the guard of {app} to say {verdict}", find)

    def switch(self):
        """A file of behaviours for a running scripted engine, and the environment that makes it look."""
        path = self.cluster.folder / f"{self.id}-switch"
        return path, {"SCRIPTED_VLLM_SWITCH": f"/.{path}"}

    def gate(self):
        """A file that the scripted engine waits for, and the environment that makes it wait."""
        path = self.cluster.folder / f"{self.id}-gate"
        # Pods see a /tmp of their own, and this spelling of the path is not rewritten to it.
        return path, {"SCRIPTED_VLLM_GATE": f"/.{path}"}

    def wait(self, description, predicate, timeout=90):
        return self.cluster.wait_for(description, predicate, timeout)

    def expect(self, node, preset, state):
        """Wait for the label, and return the report's entry."""
        self.wait(f"{preset} to be {state} on {node}", lambda: self.state(node, preset) == state)
        return self.entry(node, preset)

    def state(self, node, preset):
        return state_of(self.cluster, node, preset)

    def entry(self, node, preset):
        return entry_of(self.cluster, node, preset)

    def labels(self, node):
        return labels_of(self.cluster, node)

    def jobs(self, preset):
        return self.cluster.list("jobs", selector=f"gpuvet.io/preset={preset}")

    def pods(self, component, node=None, phase="Running"):
        return [
            pod
            for pod in self.cluster.list("pods", NAMESPACE, f"app.kubernetes.io/component={component}")
            if node in (None, pod["spec"].get("nodeName"))
            and pod["status"].get("phase") == phase
            and "deletionTimestamp" not in pod["metadata"]
        ]

    def loading_canary(self, node, preset):
        """Wait for a canary whose engine has started, and return its pod."""

        def is_loading(pod):
            is_ours = pod["metadata"]["labels"]["gpuvet.io/preset"] == preset
            return is_ours and "argv:" in self.cluster.logs(pod["metadata"]["name"], NAMESPACE)

        return self.wait(
            f"a canary on {node}", lambda: next(filter(is_loading, self.pods("canary", node)), None)
        )

    def eligible_node(self, gpus=(L4,), **spec):
        node, name = self.node(gpus), self.preset(**spec)
        self.expect(node, name, "eligible")
        return node, name

    def leader(self):
        """Wait for a running replica that holds the Lease, and return its pod's name."""

        def find():
            lease = self.cluster.get("leases", "gpuvet-controller", NAMESPACE) or {"spec": {}}
            holder = lease["spec"].get("holderIdentity", "").partition("_")[0]
            return holder if holder in {pod["metadata"]["name"] for pod in self.pods("controller")} else None

        return self.wait("a leader", find)

    def term(self):
        return self.cluster.get("leases", "gpuvet-controller", NAMESPACE)["spec"].get("holderIdentity")

    def agent(self, node):
        return self.wait("the agent", lambda: self.pods("agent", node))[0]["metadata"]["name"]

    def bound_to(self, pod):
        return self.cluster.get("pods", pod, "default")["spec"].get("nodeName")

    def taints(self, node):
        return {taint["key"] for taint in self.cluster.get("nodes", node)["spec"].get("taints", [])}

    def history(self, node, preset):
        """Each value that the label has had, as a watch saw it."""
        seen = [labels.get(f"preset.gpuvet.io/{preset}") for labels, _ in self.witness.of(node)]
        return [state for state, _ in itertools.groupby(seen) if state]

    def events(self, node):
        return [
            event
            for event in self.cluster.list("events", "default")
            if event["involvedObject"]["name"] == node
        ]

    def clear(self):
        for kind, name, namespace in reversed(self._objects):
            self.cluster.delete(kind, name, namespace)
        for name in set(self._nodes):
            if self.cluster.get("nodes", name):
                self.cluster.remove_node(name)
