"""The GPUs that a container asks for, and the port on which it listens."""

import re

from gpuvet.base.fields import Fields

_COUNTS_GPUS = re.compile(r"nvidia\.com/(gpu(\..+)?|mig-.+)|volcano\.sh/vgpu-number")


def gpu_resources(container: Fields) -> dict[str, Fields]:
    amounts = container.at("resources.requests").entries() | container.at("resources.limits").entries()
    return {name: amount for name, amount in amounts.items() if _COUNTS_GPUS.fullmatch(name)}


def port_in(text: str | None) -> int:
    """0 for what is no port."""
    return int(text) if text and re.fullmatch(r"[0-9]{1,5}", text) and int(text) < 2**16 else 0


def declared_ports(container: Fields) -> list[int]:
    return [port["containerPort"].count() for port in container["ports"].each()]


def https_probe_ports(container: Fields) -> list[int]:
    """0 stands for a port that is given by its name, and so is the container's own."""
    probes = (container[f"{kind}Probe"]["httpGet"] for kind in ("readiness", "liveness", "startup"))
    return [port_in(probe["port"].word()) for probe in probes if probe["scheme"].word() == "HTTPS"]


def named_ports(container: Fields) -> dict[str, int]:
    return {port["name"].word(): port["containerPort"].count() for port in container["ports"].each()}


def likely_ports(container: Fields, given: str | None, usual: int) -> list[int]:
    """Those that the container leaves open. `given` is what its server is told, and `usual` its default."""
    if port := port_in(given):
        return [port]
    if not given and usual in declared_ports(container):
        return [usual]
    probed = container.at("readinessProbe.httpGet.port").word()
    if port := port_in(probed) or (named_ports(container).get(probed, 0) if probed else 0):
        return [port]
    ports = container["ports"].each()
    return [port["containerPort"].count() for port in ports if "metrics" not in port["name"].word()]
