"""Putting a diagram's rules in order, and leaving out those that nothing needs."""

from collections.abc import Iterable, Mapping

import numpy as np

from gridgym.dynamics.diagram.diagram import Diagram, Rule
from gridgym.dynamics.diagram.interpreter import INSTRUCTION, TERM, Program
from gridgym.dynamics.diagram.signals import ONE

Rules = dict[int, Rule]


def schedule(
    diagram: Diagram, inputs: Iterable[int], sources: Iterable[int], outputs: Iterable[int]
) -> Program:
    """Return the program that works out the sources, then the rates, then the outputs.

    Args:
        diagram: Finished, with every unknown closed.
        inputs: The registers that are set before each step. No source may follow from them at once.
        sources: Those that the network needs. It gives the voltages back before the rates run.
        outputs: Those that are read after each step.
    """
    at_start = {r: rule for r, rule in {**diagram.rules, **diagram.starts}.items() if rule}
    start = _needed(diagram.starts, at_start)

    left = dict(diagram.rules)

    def take(targets: Iterable[int]) -> Rules:
        return {register: left.pop(register) for register in _needed(targets, left)}

    before_network = take(sources)
    rates = take([*diagram.rates.values(), *diagram.held.values()])
    opening = _needed(_reads(diagram.openings), left) | diagram.openings
    tally = take(_reads(diagram.tallies)) | diagram.tallies
    parts = start, _downstream(inputs, rates) | opening, before_network, rates, tally, take(outputs)
    return _assemble(parts)


def _reads(rules: Rules) -> list[int]:
    return [register for rule in rules.values() for register in rule.reads()]


def _needed(targets: Iterable[int], rules: Mapping[int, Rule]) -> Rules:
    """Return the rules that `targets` follow from.

    Those of one depth and one shape come together: they do not wait for each other, so the
    processor overlaps them.
    """
    depths: dict[int, int] = {}

    def depth(register: int) -> int:
        if register in rules and register not in depths:
            depths[register] = 1 + max(map(depth, rules[register].reads()))
        return depths.get(register, 0)

    for target in targets:
        depth(target)
    order = sorted(depths, key=lambda r: (depths[r], rules[r].operation, len(rules[r].terms), r))
    return {register: rules[register] for register in order}


def _downstream(inputs: Iterable[int], rules: Rules) -> Rules:
    changed = set(inputs)
    for register, rule in rules.items():
        if rule.reads() & changed:
            changed.add(register)
    return {register: rule for register, rule in rules.items() if register in changed}


def _assemble(parts: tuple[Rules, ...]) -> Program:
    instructions, terms = [], list[tuple[float, int, int]]()
    for part in parts:
        for register, rule in part.items():
            gains, bounds = dict(rule.terms), [len(terms)]
            constant = gains.pop((ONE, ONE), 0.0)
            for is_product in (False, True):
                terms += [(g, a, b) for (a, b), g in gains.items() if (b != ONE) == is_product]
                bounds.append(len(terms))
            instructions.append((constant, rule.operation, register, rule.low, rule.high, *bounds))
    edges = np.cumsum([0, *map(len, parts)], dtype=np.uint32)
    return Program(edges, np.array(instructions, INSTRUCTION), np.array(terms, TERM))
