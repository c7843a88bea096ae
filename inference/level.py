"""All that inference knows of an agent."""

from __future__ import annotations

from collections.abc import Sequence

from pragmatics.inference.kernel.scaled import Scaled
from pragmatics.inference.kernel.tables import ScaledTable
from pragmatics.inference.scope import Node, Scope, bottom_up
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values

CHOOSES = {"listener": "world", "speaker": "utterance"}
GIVEN = {"listener": "utterance", "speaker": "world"}


class Level(Node):
    """A listener or a speaker in a recursion. Beside what every :class:`Node` has, it answers these questions."""

    role: str

    def _addressee(self) -> Level | None:
        """For a pragmatic speaker, the listener that it addresses."""
        return None

    def _voice(self) -> Node | None:
        """The semantics of the literal speaker that this is, or has as its prior."""
        return None

    def _needed_in_every_world(self) -> Sequence[Node]:
        """What must be known for the distractors too, to choose for the target."""
        return self._inputs()

    def _weighs_each_alone(self) -> bool:
        """Whether :meth:`_log_weights` gives an utterance its weight without regard to the other utterances."""
        return False

    def _log_weights(self, scope: Scope) -> Values:
        """The unnormalised log weight of each choice."""
        return scope.log(self)

    def _require_stepwise(self) -> None:
        """Refuse what has no meaning for a single symbol."""

    def _named_utterances(self) -> Sequence[str]:
        """Those that its channel names."""
        return ()

    def _sums_over_utterances(self) -> bool:
        """Whether it has a channel, by which one utterance depends on the others."""
        return False

    def _reads_texts(self) -> bool:
        """Whether it has a cost."""
        return False

    def _by_success_alone(self) -> Level:
        """The speaker who cares only for the literal listener's success on a whole utterance."""
        raise NotImplementedError


def depths(top: Level) -> dict[Level, int]:
    """For each level from the bottom up, the most pragmatic speakers on any path down from it."""
    found: dict[Level, int] = {}
    for level in bottom_up([top]):
        if isinstance(level, Level):
            below = max((found[each] for each in level._inputs() if isinstance(each, Level)), default=0)
            found[level] = below if level._addressee() is None else below + 1
    return found


def table_of(level: Level, scope: Scope) -> Table:
    """The distribution of a level's choice."""
    result = scope.result(level)
    if isinstance(result, Scaled):
        return ScaledTable(result, CHOOSES[level.role])
    return result if isinstance(result, Table) else Table(result, [CHOOSES[level.role]])


def tables(levels: Sequence[Level], scope: Scope) -> list[Table]:
    """The tables of several levels, which share what they have in common."""
    scope.evaluate(levels)
    for level in levels:
        scope.warn_if_imprecise(level)
    return [table_of(level, scope) for level in levels]
