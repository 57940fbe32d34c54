"""Every numeric lint, on a program that has no errors. Callers silence NumPy's float warnings."""

from dataclasses import replace

from ...analysis.dataflow.facts import Facts
from ...dialect.diagnostics import Diagnostic
from ...dialect.program import Operation, Program
from ...spec.process_grid import DeclaredGrid
from .accumulators import accumulator_hazards
from .algebra import algebra_hazards
from .hazard import Hazard
from .masks import mask_hazards
from .products import product_hazards


def lint_program(program: Program, grid: DeclaredGrid) -> list[Diagnostic]:
    """An op in a function with several callers is reported once, as the first of them that is at fault has it."""
    facts = Facts(program, grid)
    found = [
        (fold.node, [*accumulator_hazards(fold, facts), *algebra_hazards(fold, facts)]) for fold in facts.folds.all
    ]
    found += [(node, [hazard]) for node, hazard in (*product_hazards(facts), *mask_hazards(facts))]
    reported: dict[tuple[Operation, str, int], list[Hazard]] = {}
    for node, hazards in found:
        assert node.operation is not None
        for label in dict.fromkeys(hazard.label for hazard in hazards):
            reported.setdefault((node.operation, label, node.index), [each for each in hazards if each.label == label])
    diagnostics = [
        replace(
            program.diagnose(operation, label, hazard.message, severity="warning", help=hazard.help),
            _wider=hazard.wider,
        )
        for (operation, label, _), hazards in reported.items()
        for hazard in hazards
    ]
    return list(dict.fromkeys(diagnostics))
