"""The labelled rows alone: the control for every other method."""

from dataclasses import dataclass

from halflit.methods.method import Method
from halflit.methods.step import Plan, Step


@dataclass(frozen=True, kw_only=True)
class Supervised(Method):
    name = "supervised"

    def plan(self, step: Step) -> Plan:
        return Plan(step.labelled.weak(), step.labels)
