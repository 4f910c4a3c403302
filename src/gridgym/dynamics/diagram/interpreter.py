"""The kernel that runs a diagram on one block of lanes.

A diagram is data, so no model and no case is ever compiled. Fetching an instruction is shared by
the eight lanes, and overlaps with their arithmetic.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridgym.core.arrays import Floats
from gridgym.core.compiled import kernel
from gridgym.core.lane_math import clip, phasor
from gridgym.core.lanes import LANES, load, real, splat, sqrt, store, where

# What an instruction does to its sum of products.
SUM, CLIP, COS, SQRT, RECIPROCAL, STEP, ARCTAN = range(7)

# The parts of a program. NumPy's integers keep Numba from compiling `run` once for each.
START, OPEN, SOURCES, RATES, TALLY, REPORT = np.arange(6)

INSTRUCTION = np.dtype(
    [("constant", "f8")]
    + [(name, "u4") for name in ("operation", "result", "low", "high")]
    + [(name, "u4") for name in ("linear_terms", "products", "end")],  # where each begins
    align=True,
)
TERM = np.dtype([("gain", "f8"), ("left", "u4"), ("right", "u4")])


class Program(NamedTuple):
    """A diagram's rules, in an order in which they can run."""

    edges: NDArray[np.uint32]  # where each part begins in `instructions`
    instructions: NDArray[Any]
    terms: NDArray[Any]


@kernel
def run(program: Program, part: np.intp, registers: Floats) -> None:
    """Run one part of a program on `registers`, (registers, LANES)."""
    for index in range(program.edges[part], program.edges[part + 1]):
        instruction = program.instructions[index]
        value = splat(instruction["constant"])
        for position in range(instruction["linear_terms"], instruction["products"]):
            term = program.terms[position]
            value += term["gain"] * load(registers, term["left"])
        for position in range(instruction["products"], instruction["end"]):
            term = program.terms[position]
            value += term["gain"] * load(registers, term["left"]) * load(registers, term["right"])

        operation, result = instruction["operation"], instruction["result"]
        if operation == SUM:
            store(registers, result, value)
        elif operation == CLIP:
            low, high = load(registers, instruction["low"]), load(registers, instruction["high"])
            store(registers, result, clip(value, low, high))
        elif operation == COS:
            store(registers, result, real(phasor(value)))
        elif operation == SQRT:
            store(registers, result, sqrt(value))
        elif operation == RECIPROCAL:
            store(registers, result, 1.0 / value)
        elif operation == STEP:
            store(registers, result, where(value > 0.0, 1.0, 0.0))
        else:
            store(registers, result, value)
            for lane in range(LANES):
                registers[result, lane] = math.atan(registers[result, lane])
