"""Kubernetes's node selectors, evaluated against a node's labels and name as the scheduler does it."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AliasPath, BeforeValidator, Field

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json, Model

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_NAME = "metadata.name"


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return all(labels.get(key) == value for key, value in wanted.items())


def lacking_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in wanted.items() if labels.get(key) != value)


class Expression(Model):
    model_config = Model.model_config | {"coerce_numbers_to_str": True}

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str], node_name: str | None = None) -> bool:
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


class FieldExpression(Expression):
    """One of `matchFields`. A node's only field is its name, and no label can stand in for it."""

    def holds(self, labels: Mapping[str, str], node_name: str | None = None) -> bool:
        is_valid = self.operator in ("In", "NotIn") and len(self.values) == 1
        return is_valid and super().holds({_NODE_NAME: node_name} if node_name else {})


NO_NODE = FieldExpression(key=_NODE_NAME, operator="In")
"""What an affinity comes to when all of its terms are empty."""


def equalities(selector: Mapping[str, str]) -> list[Expression]:
    """A nodeSelector, in the terms of an affinity."""
    return [Expression(key=key, operator="In", values=(value,)) for key, value in selector.items()]


class _Term(Model):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: Annotated[tuple[FieldExpression, ...], BeforeValidator(lambda value: value or ())] = ()


class Affinity(Model):
    written: tuple[_Term, ...] = Field(
        default=(), validation_alias=AliasPath("nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    )

    def terms(self) -> list[list[Expression]]:
        """A node must meet all of any one. There are none where no node affinity is required."""
        terms = [[*term.match_expressions, *term.match_fields] for term in self.written]
        # To the scheduler, an empty term selects no node.
        return list(filter(None, terms)) or ([[NO_NODE]] if self.written else [])

    def with_selector(self, selector: Mapping[str, str]) -> list[list[Expression]]:
        """The terms of a pod that also has this nodeSelector. There is always at least one."""
        return [[*equalities(selector), *term] for term in self.terms() or [[]]]

    def holds(self, labels: Mapping[str, str], node_name: str | None = None) -> bool | None:
        """Whether the required node affinity selects this node; None where there is none."""
        if not (terms := self.terms()):
            return None
        return any(all(need.holds(labels, node_name) for need in term) for term in terms)

    def keys(self) -> set[str]:
        """The labels that it reads."""
        return {need.key for term in self.terms() for need in term if not isinstance(need, FieldExpression)}


def read_affinity(affinity: Fields) -> Affinity:
    """From a file, where no API server has rejected a misspelt field or a value of the wrong type."""

    def tidied(need: Fields) -> Json:
        return {
            "key": need["key"].word(),
            "operator": need["operator"].word(),
            "values": need["values"].texts(),
        }

    terms = [
        {kind: [tidied(need) for need in term[kind].each()] for kind in ("matchExpressions", "matchFields")}
        for term in affinity.at(f"nodeAffinity.{_REQUIRED}.nodeSelectorTerms").each()
    ]
    return Affinity.model_validate({"written": terms})
