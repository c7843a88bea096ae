"""From the agents and parameters that a model returns to numbers for each cell of trials."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Mapping

import torch
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.agents.arguments import Parameter, parameter
from pragmatics.errors import listing
from pragmatics.fitting.blocks import Block, Layout, Parts
from pragmatics.fitting.placement import on_cpu_in_float64
from pragmatics.fitting.response import Response
from pragmatics.inference import language
from pragmatics.inference.kernel.tables import score_terms
from pragmatics.inference.level import CHOOSES, tables
from pragmatics.inference.scope import Scope
from pragmatics.tables import logspace
from pragmatics.tables.indexing import take_at
from pragmatics.tables.labels import GAME
from pragmatics.tables.selection import Selection, selection_in
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, labelled_like, merge_axes


def tables_of(types: list[dict[str, Response]], games: Selection | None = None) -> list[dict[str, Table]]:
    """The table of each response model, by type and role. Levels that they share run once."""
    given = [response.agent for roles in types for response in roles.values()]
    agents = list(dict.fromkeys(each for each in given if isinstance(each, Agent)))
    found = dict(zip(agents, tables(agents, Scope(games=games)), strict=True))

    def table_of(agent: Agent | Table) -> Table:
        return language.among_draws(found[agent] if isinstance(agent, Agent) else agent)

    return [{role: table_of(response.agent) for role, response in roles.items()} for roles in types]


def scalars_of(response: Response) -> dict[str, Parameter]:
    """A response model's own parameters that are one number for each trial."""
    return {name: getattr(response, name) for name, rule in response.arg_constraints.items() if not rule.event_dim}


def _vectors_of(response: Response) -> dict[str, Tensor]:
    vectors = {}
    for name, rule in response.arg_constraints.items():
        if rule.event_dim:
            value = getattr(response, name)
            if isinstance(value, Values | Mapping):
                raise TypeError(f"'{name}' is a vector, so it must be a tensor or a list, and the same for all trials.")
            vectors[name] = on_cpu_in_float64(value)
    return vectors


def _axis(response: Response, table: Table) -> str:
    if response.over:
        return response.over
    chosen = [axis for axis in CHOOSES.values() if axis in table.over]
    return chosen[0] if chosen else table.over[-1]


def asked(response: Response, table: Table) -> str:
    """What the options of a response are. A part of the world counts as the world."""
    axis = _axis(response, table)
    if axis == "utterance":
        return axis
    is_latent = axis != "world" and axis in table.over and len(table.over) > 1
    return "latent" if is_latent else "world"


def layout_of(role: str, responses: list[Response], found: list[Table]) -> Layout:
    """That of a role, from each type's response model and table at one value of the parameters."""
    kind = type(responses[0])
    if any(type(each) is not kind for each in responses):
        raise ValueError(f"Every type of a mixture must have the same response model for the role '{role}'.")
    if inspect.isfunction(inspect.getattr_static(kind, "distribution")):
        raise TypeError(
            f"{kind.__name__}.distribution must be a @staticmethod. Name its parameters in arg_constraints, "
            "and read them from prediction.parameters."
        )
    shapes = [_checked_shapes(each) for each in responses]
    if any(each != shapes[0] for each in shapes):
        raise ValueError(f"The parameters of {kind.__name__} must have the same sizes in every type of a mixture.")
    settings = [each for response in responses for each in (response.lapse, *scalars_of(response).values())]
    labelled = [each for each in settings if isinstance(each, Values)]
    axis = _axis(responses[0], found[0])
    axes = merge_axes(*(table.marginal(axis).log for table in found), *labelled)
    given = {name: labels for name, labels in axes.items() if name != axis}
    lapses = (language.lapse_of(table) for table in found if axis == "utterance")
    guess = next((labelled_like(each.log, axes) for each in lapses if each is not None), None)
    return Layout(given, axis, axes[axis], kind, shapes[0], guess)


def _checked_shapes(response: Response) -> dict[str, torch.Size]:
    """The shape of each of a response model's own parameters, which must meet their constraints."""
    shapes = dict.fromkeys(scalars_of(response), torch.Size())
    for name, vector in _vectors_of(response).items():
        rule = response.arg_constraints[name]
        if vector.dim() != rule.event_dim or not rule.check(vector).all():
            raise ValueError(f"'{name}' must meet the constraint {rule}, and is {vector.tolist()}.")
        shapes[name] = vector.shape
    return shapes


def parts_of(response: Response, table: Table, block: Block, lapse: Parameter) -> Parts:
    """What one type predicts for each cell."""
    axis = block.layout.axis
    scores = functools.reduce(operator.add, [_for_cells(term, block) for term in score_terms(table, axis)])
    scores = scores.expand(-1, len(block.layout.options), len(block.choice))
    log_probs = block.pooled(logspace.normalise(scores, (1,)).permute(2, 0, 1))
    all_ruled_out = scores.detach().amax(1, keepdim=True).isneginf().permute(2, 0, 1)
    if all_ruled_out.any():
        log_probs = torch.where(all_ruled_out, block.guess, log_probs)
    rate = _setting(lapse, "lapse", table, block, least=0.0)
    if (rate > 1).any():
        raise ValueError(f"A lapse rate must be from 0 to 1, not {rate.max().item():g}.")
    own = {}
    for name, value in scalars_of(response).items():
        rule = response.arg_constraints[name]
        own[name] = _setting(value, name, table, block, least=getattr(rule, "lower_bound", -math.inf))
        if not rule.check(own[name]).all():
            raise ValueError(f"'{name}' must meet the constraint {rule}.")
    for name, vector in _vectors_of(response).items():
        own[name] = vector.reshape(1, -1, block.layout.shapes[name].numel())
    return [log_probs, rate, *(own[name] for name in block.layout.shapes)]


def _axes_of(block: Block) -> dict:
    return block.layout.given | {block.layout.axis: block.layout.options}


def _setting(value: Parameter, name: str, table: Table, block: Block, least: float) -> Tensor:
    """A number for each cell, as ``(cell, draw, 1)``."""
    checked = parameter(value, name, table.log if isinstance(value, Mapping) else None, least=least)
    if not isinstance(checked, Values):
        return torch.full((1, 1, 1), checked, dtype=torch.float64)
    if unmatched := checked.axes.keys() - _positions(checked, block).keys():
        raise ValueError(f"The {name} must be a number or a prior. It has the axis {listing(unmatched)}.")
    return _for_cells(checked, block).permute(2, 0, 1)


def _for_cells(values: Values, block: Block) -> Tensor:
    """The values as ``(draw, option, cell)``, where what they do not vary by has size 1.

    The cells come last because torch is slow where the last dimension is short.
    """
    if len(values.batch_shape) > 1:
        raise ValueError(
            "A parameter has dimensions without names. Label them, as in tabulate(tensor, participant=[...])."
        )
    values = labelled_like(values, _axes_of(block))
    options = torch.arange(len(block.layout.options)).unsqueeze(1)
    tensor = on_cpu_in_float64(take_at(values, _positions(values, block) | {block.layout.axis: options}))
    tensor = tensor if values.batch_shape else tensor.unsqueeze(0)
    return tensor[(slice(None), *[None] * (3 - tensor.dim()))]


def _positions(values: Values, block: Block) -> dict[str, Tensor]:
    if block.rows is None or selection_in(values.axes) is None:
        return block.positions
    return block.positions | {GAME: block.rows}
