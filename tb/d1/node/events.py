"""The scoreboard for `d1_node`'s event ports: `accessed`, `queued` and `launched`.

A host finds data races from these events, so they must report exactly the vector accesses and the transfers
that the reference models perform. `bench.py` checks them after every program.
"""

from collections import Counter, defaultdict
from functools import partial

from ....hw.d1.vector.ports import LOAD_PORTS
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Beat, Rig

Touched = defaultdict[tuple[int, int, int, bool], int]
"""By thread, PC, line and whether it is written, a mask of the bytes."""


class EventChecker:
    """Collects the node's events, and compares them with the reference models' predictions.

    The models fill in `touched` and `transfers`, and `check` compares them once the node is idle.
    """

    def __init__(self, rig: Rig) -> None:
        self.touched: Touched = defaultdict(int)
        self.transfers: Counter[Transfer] = Counter()
        self._touched: Touched = defaultdict(int)
        self._launched, self._queued = rig.monitor("launched").beats, rig.monitor("queued").beats
        for port in range(LOAD_PORTS + 1):
            rig.monitor(f"accessed_{port}").on_beat(partial(self._accessed, port == LOAD_PORTS))

    def _accessed(self, writes: bool, beat: Beat) -> None:
        self._touched[beat["thread"], beat["pc"], beat["address"], writes] |= beat["mask"]

    def check(self, *, faulted: bool) -> None:
        """Compares the events so far, and clears them.

        After a fault only the launches are compared: a few more accesses may have run, and a descriptor list
        may have launched nothing.
        """
        launched = Counter(map(_transfer, self._launched))
        assert launched == self.transfers, (
            f"launched {launched - self.transfers} for {self.transfers - launched}"
        )
        assert all(beat["last"] or beat["descriptor"] for beat in self._launched), (
            "a lone transfer is not last"
        )
        if not faulted:
            ends = sum(beat["last"] for beat in self._launched)
            assert ends == len(self._queued), f"{len(self._queued)} were queued, but {ends} ended"
            odd = sorted(self.touched.items() ^ self._touched.items())
            assert not odd, f"accessed and the model differ in (thread, pc, line, writes): mask {odd[:4]}"
        self.forget()

    def forget(self) -> None:
        for record in (self.touched, self.transfers, self._touched, self._launched, self._queued):
            record.clear()


def _transfer(beat: Beat) -> Transfer:
    """The transfer that a beat of `launched` describes."""
    nodes = Rectangle(*(beat[f"nodes_{corner}"] for corner in Rectangle._fields))
    names = (name for name in Transfer.__dataclass_fields__ if name != "nodes")
    return Transfer(nodes=nodes, **{name: beat[name] for name in names})
