"""Kubernetes's node selectors, evaluated against a node's labels."""

from collections.abc import Mapping

from pydantic import Field

from gpuvet.base.schema import Model


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return all(labels.get(key) == value for key, value in wanted.items())


def lacking_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in wanted.items() if labels.get(key) != value)


class Expression(Model):
    model_config = Model.model_config | {"coerce_numbers_to_str": True}

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value and self.values and value.isdecimal() and self.values[0].isdecimal():
                difference = int(value) - int(self.values[0])
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False


def equalities(selector: Mapping[str, str]) -> list[Expression]:
    """A nodeSelector, in the terms of an affinity."""
    return [Expression(key=key, operator="In", values=(value,)) for key, value in selector.items()]


class _Term(Model):
    match_expressions: tuple[Expression, ...] = ()


class _Required(Model):
    node_selector_terms: tuple[_Term, ...] = ()


class _NodeAffinity(Model):
    required: _Required = Field(default=_Required(), alias="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Model):
    node_affinity: _NodeAffinity = _NodeAffinity()

    def holds(self, labels: Mapping[str, str]) -> bool | None:
        """Whether the required node affinity selects these labels; None where there is none."""
        terms = [term.match_expressions for term in self.node_affinity.required.node_selector_terms]
        if not terms:
            return None
        return any(term and all(expression.holds(labels) for expression in term) for term in terms)

    def keys(self) -> set[str]:
        terms = self.node_affinity.required.node_selector_terms
        return {expression.key for term in terms for expression in term.match_expressions}
