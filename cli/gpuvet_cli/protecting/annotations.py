"""The pod annotations that settle what a manifest does not show. The injection policy reads them too."""

import re
from dataclasses import dataclass

from gpuvet.records.guard import LABEL
from gpuvet_cli.stacks.templates import Template

_DNS_NAME = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?([.][a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
LONGEST = 253


@dataclass(frozen=True)
class Annotation:
    name: str
    pattern: str
    wanted: str

    def of(self, template: Template) -> str:
        """Empty where it is not set."""
        given = template.metadata["annotations"][self.name]
        text = given.word()
        if text and (len(text) > LONGEST or not re.fullmatch(self.pattern, text, re.ASCII)):
            raise given.wrong(f"should be {self.wanted}")
        return text


PORT = Annotation(
    f"{LABEL}-engine-port",
    "^([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$",
    "a port number",
)
SCHEME = Annotation(f"{LABEL}-engine-scheme", "^https?$", "http or https")
API_KEY = Annotation(f"{LABEL}-api-key", rf"^{_DNS_NAME}/[.]?[\w-][\w.-]*$", "SECRET/KEY")
PEERS = Annotation(f"{LABEL}-peers", f"^{_DNS_NAME}$", "the name of a headless Service")
ALL = (PORT, SCHEME, API_KEY, PEERS)
