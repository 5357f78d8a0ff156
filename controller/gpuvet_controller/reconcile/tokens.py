"""The Hub token that a Preset's canary would have, so that the controller can read a gated checkpoint."""

import base64
from collections.abc import Sequence
from http import HTTPStatus

from gpuvet.base.errors import CouldNotTell
from gpuvet.kube import ApiError, Client
from gpuvet.kube.resources import SECRETS
from gpuvet.objects.preset import EnvVar

_NAMES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")


def hub_token(client: Client, env: Sequence[EnvVar], namespace: str) -> str | None:
    given = {variable.name: variable for variable in env}
    variable = next((given[name] for name in _NAMES if name in given), None)
    reference = (variable.value_from or {}).get("secretKeyRef") if variable else None
    if not isinstance(reference, dict):
        return variable.value if variable else None
    name, key = str(reference.get("name")), str(reference.get("key"))
    try:
        secret = client.get(SECRETS, name, namespace)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        # The chart may withhold the right. If the repository is gated, the canary then does the fit.
        return None
    value = (secret or {}).get("data", {}).get(key)
    if value is None and not reference.get("optional"):
        raise CouldNotTell(
            f"the Hub token is missing: there is no key {key} in a Secret {namespace}/{name}",
            fix="create it, or correct the secretKeyRef",
        )
    return base64.b64decode(value).decode(errors="replace").strip() if value else None
