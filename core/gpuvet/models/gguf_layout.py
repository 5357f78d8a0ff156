"""Where the three parts of a GGUF model come from: its weights, its config.json and its tokenizer."""

from dataclasses import dataclass

from gpuvet.models.files import Files
from gpuvet.models.gguf import SUFFIX, GgufModel, plugins_choice


@dataclass(frozen=True)
class GgufLayout:
    files: Files
    wanted: str
    """A quantization or a file's name, as it was given."""
    model: GgufModel
    config_files: Files | None
    """None where they are on a disk that the reader does not have."""
    names_a_tokenizer: bool

    def gap(self) -> str | None:
        """What vLLM would look for in vain."""
        if (place := self.config_files) is None:
            return None
        original = "the Hub id of the model that it was made from"
        if "config.json" not in place.sizes:
            return f"{place.name} has no config.json, which vLLM needs; set hfConfigPath to {original}"
        if not (self.names_a_tokenizer or place.has_tokenizer):
            return f"{place.name} has no tokenizer, which vLLM needs; set `tokenizer` to {original}"
        return None

    def wrong_choice(self) -> str | None:
        """A warning for production, which has no canary to choose its file."""
        if self.wanted.endswith(SUFFIX):
            return None
        choice = plugins_choice(self.files.sizes, self.wanted, on_hub=self.files.commit is not None)
        if choice in self.model.files:
            return None
        return (
            f"for :{self.wanted} the GGUF plugin may load {choice or 'nothing'} instead of "
            f"{self.model.files[0]}, which the canary tests; serve that file by its path"
        )
