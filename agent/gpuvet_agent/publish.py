"""Writing one node's inventory and labels, and only where they differ from what is stored."""

from collections.abc import Mapping

from gpuvet.gpus.inventory import Inventory
from gpuvet.kube import Client
from gpuvet.kube.objects import Stored, content, save_for_node
from gpuvet.kube.resources import INVENTORIES, NODES
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node


def label_changes(current: Mapping[str, str], inventory: Inventory) -> dict[str, str | None]:
    """The merge patch that gives a node the inventory's labels."""
    wanted = inventory.labels()
    if inventory.claim.status == "unknown" and not inventory.has_lost_gpu:
        # Being blind is no evidence that the hardware changed, and workloads select on these labels.
        wanted = {key: value for key, value in current.items() if keys.is_the_agents(key)} or wanted
        wanted[keys.CLAIM] = "unknown"
    return keys.changes(current, wanted, keys.is_the_agents)


def publish(client: Client, node: Node, stored: Stored[Inventory] | None, inventory: Inventory) -> bool:
    """Returns whether anything was written."""
    changes = label_changes(node.labels, inventory)
    outdated = content(stored, node) != inventory
    if outdated:
        save_for_node(client, INVENTORIES, node, stored.resource_version if stored else None, inventory)
    if changes:
        client.patch(NODES, node.name, {"metadata": {"uid": node.uid, "labels": changes}})
    return outdated or bool(changes)
