"""What lies behind a path in a pod."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath

from gpuvet.base.schema import Json


def stored_at(path: str, volumes: Sequence[Json], mounts: Sequence[Json]) -> str | None:
    """A name for the path's content that is equal in any two pods which see the same; None off any volume."""
    wanted = PurePosixPath(path)
    above = [mount for mount in mounts if wanted.is_relative_to(str(mount.get("mountPath")))]
    mount = max(above, key=lambda mount: len(str(mount["mountPath"])), default=None)
    if mount is None:
        return None
    rest = PurePosixPath("/", str(mount.get("subPath", "")), wanted.relative_to(mount["mountPath"]))
    volume = next((volume for volume in volumes if volume.get("name") == mount.get("name")), {})
    match volume:
        case {"persistentVolumeClaim": {"claimName": claim}}:
            return f"pvc://{claim}{rest}".rstrip("/")
        case {"hostPath": {"path": str(root)}}:
            return f"host://{root.rstrip('/')}{rest}".rstrip("/")
    return f"{json.dumps({k: v for k, v in volume.items() if k != 'name'}, sort_keys=True)}{rest}"
