"""Watches a mesh's events for the mistakes that only history shows, and puts them in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ...engine.native import Ranks
from ...programs.elf import Executable
from ..dram import Dram
from ..types import Beats, Place
from .accesses import Accesses, from_trace
from .calls import CallStacks, Site
from .faults import name_port
from .frames import locate_in_program
from .permissions import DramPermissions, Permissions
from .races import Race, RaceDetector
from .transfers import Claim, Transfer, TransferTracker, Use

MAX_WARNINGS = 16
_UNFINISHED = {
    Use.SOURCE: "had not finished reading it. Wait for its `sent` or `arrived` semaphore first",
    Use.DESTINATION: "had not finished writing it. Wait for its `arrived` semaphore first",
    Use.DESCRIPTOR: "had not yet read it as its descriptor. Wait for one of its semaphores first",
}


class Inspector:
    """Checks each slice of a run for data races and, given `permissions`, for accesses out of bounds.

    A race or a stray access is a warning. A forbidden write is a fault.
    """

    def __init__(
        self,
        program: Executable,
        places: Sequence[Place],
        calls: Sequence[CallStacks],
        ranks: Ranks,
        *,
        size: int,
        columns: int,
        dram: Dram | None,
        permissions: Permissions | None,
        dram_permissions: Mapping[int, DramPermissions],
    ) -> None:
        self._program = program
        self._places = places
        self._calls = calls
        self._ranks = ranks
        self._size = size
        self._permissions = permissions
        self._tracker = TransferTracker(places, calls, ranks, columns)
        self._detectors = [RaceDetector() for _ in places]
        self._dram_size = dram.size if dram else 0
        self._dram_permissions = dram_permissions
        self._dram_detectors: defaultdict[int, RaceDetector] = defaultdict(RaceDetector)
        """By the port's row."""
        self._warnings: dict[object, tuple[int, Place, str]] = {}
        """One for each place in the program, with its cycle."""
        self.faults: dict[int, str] = {}
        """Each node's first."""
        self.beyond_dram: dict[int, str] = {}
        """Each node's first transfer that runs off the end of a DRAM: the port's fault does not name it."""

    def feed(
        self, retired: Beats, loaded: Beats, stored: Beats, streams: Mapping[str, Beats], now: int
    ) -> None:
        """Takes the slice that ends at `now`: the threads' accesses, and the transfers' `STREAMS`."""
        fresh = self._tracker.feed(streams)
        horizon = min(self._ranks.all_gather([self._tracker.oldest_pending_cycle(now)]))
        for node, beats in enumerate(zip(retired, loaded, stored, strict=True)):
            accesses = Accesses(from_trace(*beats, size=self._size), now) if any(map(len, beats)) else None
            claims = [claim for claim in fresh.get(node, ()) if not claim.in_dram]
            if self._permissions:
                written = (claim.rows for claim in claims if claim.writes)
                self._permissions.note_writes(accesses.all if accesses else None, written)
                self._check_permissions(self._permissions, node, accesses, claims)
            for race in self._detectors[node].feed(claims, accesses, now, horizon):
                self._report(node, race)
            self._calls[node].forget_before(horizon)
        in_dram = [(node, claim) for node, claims in fresh.items() for claim in claims if claim.in_dram]
        for node, claim in sorted(in_dram, key=lambda pair: pair[1].transfer.launched):
            self._check_dram(node, claim, horizon)

    def warnings(self) -> tuple[str, ...]:
        """The warnings of every MPI rank, the earliest first."""
        earliest: dict[object, str] = {}
        by_cycle = sorted(self._ranks.all_gather(self._warnings.items()), key=lambda item: item[1])
        for key, (_, place, text) in by_cycle:
            earliest.setdefault(key, f"node {place}: {text}")
        return tuple(earliest.values())[:MAX_WARNINGS]

    def _check_permissions(
        self, permissions: Permissions, node: int, accesses: Accesses | None, claims: Sequence[Claim]
    ) -> None:
        for fatal in (True, False):
            strays: list[tuple[np.void | Claim, int]] = []
            if accesses and (stray := permissions.first_stray(accesses.all, fatal=fatal)):
                strays.append(stray)
            for claim in (claim for claim in claims if claim.writes or not fatal):
                if (address := permissions.first_stray_in(claim.rows, fatal=fatal)) is not None:
                    strays.append((claim, address))
                    break
            for accessor, address in strays:
                text = f"{self._describe_access(node, accessor)} {permissions.describe(address)}"
                if fatal:
                    self.faults[node] = text
                    return
                site = self._site(node, accessor)
                self._warnings.setdefault(site.path, (site.cycle, self._places[node], text))

    def _check_dram(self, node: int, claim: Claim, horizon: int) -> None:
        """Takes a claim on DRAM by a transfer that `node` issued. They come in order of launch."""
        transfer = claim.transfer
        assert transfer.port
        _, row = transfer.port
        permissions = self._dram_permissions.get(row)
        if claim.rows.span.stop > self._dram_size:
            self.beyond_dram.setdefault(node, self._name(node, transfer))
        elif permissions and (address := permissions.first_stray_in(claim.rows)) is not None:
            text = f"{self._describe_access(node, claim)} {permissions.describe(address)}"
            if claim.writes:
                self.faults.setdefault(node, text)
            else:
                self._warnings.setdefault(transfer.site.path, (transfer.site.cycle, self._places[node], text))
        for race in self._dram_detectors[row].feed([claim], None, transfer.launched, horizon):
            self._report(node, race, f" of {name_port(row)}")

    def _report(self, node: int, race: Race, memory: str = "") -> None:
        claim, conflicting, address = race
        site = self._site(node, conflicting)
        key = site.path, claim.transfer.site.path, claim.use
        if key in self._warnings and self._warnings[key][:2] <= (site.cycle, self._places[node]):
            return
        access = f"{self._describe_access(node, conflicting)} address {address:#x}{memory}"
        if isinstance(conflicting, Claim) and conflicting.transfer is claim.transfer:
            text = f"{access}, which is also in its own source"
        else:
            other = self._name(node, claim.transfer)
            text = f"{access}, but {other} {_UNFINISHED[claim.use]}"
        self._warnings[key] = site.cycle, self._places[node], text

    def _site(self, node: int, accessor: "np.void | Claim") -> Site:
        """Where in the program an access was made, or a transfer was issued."""
        if isinstance(accessor, Claim):
            return accessor.transfer.site
        thread, pc, cycle, slot = (int(accessor[name]) for name in ("thread", "pc", "cycle", "slot"))
        calls = self._calls[node]
        return Site(
            cycle, thread, pc, calls.of(thread, pc) if accessor["vector"] else calls.at(thread, cycle, slot)
        )

    def _describe_access(self, node: int, accessor: "np.void | Claim") -> str:
        """As in "thread 0 (PC 0x40 in main at a.c:7) writes"."""
        if isinstance(accessor, Claim):
            return f"{self._name(node, accessor.transfer)} {'writes' if accessor.writes else 'reads'}"
        site = self._site(node, accessor)
        where = locate_in_program(self._program, site.path)
        return f"thread {site.thread} ({where}) {'writes' if accessor['writes'] else 'reads'}"

    def _name(self, node: int, transfer: Transfer) -> str:
        issuer = "" if transfer.issuer == self._places[node] else f" from node {transfer.issuer}"
        where = locate_in_program(self._program, transfer.site.path)
        return f"the {transfer.kind.name.lower()}{issuer} ({where})"
