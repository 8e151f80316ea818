"""Decides what the program is made of: its partitions, and how values pass between them."""

from collections import defaultdict

from .bits import WORD, Bits, Node, ones, pieces_read
from .flatten import Netlist
from .guards import Guards, read_to_test
from .isolation import isolate_operands
from .partition import Partition, Phase, partition
from .rebalance import rebalance
from .schedule import Block, Schedule, addressed_by, in_order, tested_by
from .updates import Load, Updates, operands_of

FLAGS_A_WORD = 32


def whole_words(flags: int) -> int:
    """Rounds a count of flags up."""
    return -(-flags // FLAGS_A_WORD) * FLAGS_A_WORD


class Plan:
    def __init__(self, netlist: Netlist) -> None:
        self.updates = Updates(netlist)
        roots = self.updates.in_order()
        isolate_operands(netlist, Guards(roots))
        rebalance(netlist, list(Guards(roots).order))
        self._guards = Guards(roots)
        self.partitions = self._number(partition(self._guards))
        """By the number of each one's flag, in the order of their evaluation."""
        self.stored = self._find_stored()
        """The nodes that must be in the state, as they outlast their partition or are read by address."""
        self.schedules = {n: Schedule(self._guards, each, self.stored) for n, each in self.partitions.items()}
        self.readers: dict[Node | str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        """For each of those and each memory, the partitions that read it, with a mask of the bits read."""
        self._find_readers()
        self.shadowed = self._find_hazards()

    @staticmethod
    def _number(partitions: list[Partition]) -> dict[int, Partition]:
        """Those that the outputs depend on share no word of flags with the rest."""
        first = [each for each in partitions if each.phase is Phase.OUTPUTS]
        return dict([*enumerate(first), *enumerate(partitions[len(first) :], whole_words(len(first)))])

    def _find_stored(self) -> set[Node]:
        stored: set[Node] = set()
        for each in self.partitions.values():
            reads = {node for step in each.steps for node in self._guards.order[step]}
            stored |= reads.union(tested_by(self._guards, each)).difference(each.steps)
            stored.update(node for step in each.steps for node in addressed_by(step))
        return stored

    def _find_readers(self) -> None:
        for number, each in self.partitions.items():
            operands: list[Bits] = [
                (step.condition[0],)
                for step in in_order(self.schedules[number].steps)
                if isinstance(step, Block)
            ]
            for step in each.steps:
                operands += operands_of(step)
                if isinstance(step, Node) and step.kind == "read":
                    self.readers[step.name][number] = -1
            for node, low, width in pieces_read(*operands):
                if node in self.stored:
                    self.readers[node][number] |= ones(width) << low

    def _find_hazards(self) -> list[Node]:
        """The registers that are read after they are loaded, found by one backward pass."""
        hazards: dict[Node, None] = {}
        read_later: set[Node | None] = set()
        for schedule in reversed(self.schedules.values()):
            for step in reversed(list(in_order(schedule.steps))):
                if isinstance(step, Block):
                    read_later.update(read_to_test([step.condition]))
                    continue
                reads = set(schedule.reads(step))
                # A wide register is written a word at a time, so even its own statement reads it later.
                if isinstance(step, Load) and (
                    step.register in read_later or (step.register.width > WORD and step.register in reads)
                ):
                    hazards[step.register] = None
                read_later |= reads
        return list(reversed(hazards))
