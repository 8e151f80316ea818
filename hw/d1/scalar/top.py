"""The D1's scalar core, and the `d1_scalar` block, which is that core on its SRAM."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data as layouts
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.forward import forward
from ...common.shared import shared
from ...common.sram.protocol import WORD_BYTES, port_signature
from ...common.sram.top import Sram
from ...config import LINE_BYTES, ScalarConfig
from ..guard import GUARD
from ..snoop import SNOOP, snoop
from .counters import Counters
from .decode import DecodeGroup
from .execute import Execute
from .fetch import Fetch
from .issue import Issue
from .ports import THREAD_BITS, core_members
from .retire import Retire


class ScalarCore(wiring.Component):
    """Fetch, decode, issue and execute, for RV64IMA threads. `data` and `code` are ports of an `Sram`."""

    start: Signal
    entry: Signal
    wake: Signal
    status: Any
    counters: Any
    idle: Signal
    starting: Signal
    dispatch_enable: Signal
    dispatch_stop: Any
    data: Any
    code: Any
    requesters: layouts.View
    """For each of `data`, the thread whose access it offers."""
    snoops: layouts.View
    """What each of the SRAM's other users has written."""
    guard: layouts.View

    def __init__(self, config: ScalarConfig, *, snoops: int = 1) -> None:
        self._config = config
        super().__init__(
            {
                **core_members(config),
                "data": Out(port_signature(WORD_BYTES)).array(config.memory_ports),
                "code": Out(port_signature(LINE_BYTES)),
                "requesters": Out(layouts.ArrayLayout(THREAD_BITS, config.memory_ports)),
                "snoops": In(layouts.ArrayLayout(SNOOP, snoops)),
                "guard": Out(GUARD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.fetch = fetch = Fetch(config)
        m.submodules.issue = issue = Issue(config)
        m.submodules.retire = retire = Retire(config)
        m.submodules.count = count = Counters(config)
        self._decode(m, fetch, issue)
        execute = Execute(m, config, self, issue, retire)

        wiring.connect(m, fetch.memory, wiring.flipped(self.code))
        m.d.comb += [
            retire.start.eq(self.start),
            retire.entry.eq(self.entry),
            retire.wake.eq(self.wake),
            self.starting.eq(retire.starting),
            fetch.running.eq(retire.running),
            fetch.flush.eq(retire.flush),
            fetch.resolved.eq(execute.control.resolved),
            # A program may have been loaded since the last start.
            fetch.flush_cache.eq(execute.control.effects.flush_cache | self.start.any()),
            issue.flush.eq(retire.flush),
            issue.advance.eq(retire.running.any()),
            count.running.eq(retire.running),
            count.flush.eq(retire.flush),
            count.missing.eq(fetch.missing),
            count.round_ends.eq(issue.round_ends),
            count.issued.eq(issue.issued),
            count.commit.eq(retire.commit),
            self.counters.eq(count.counters),
            self.idle.eq(~retire.running.any() & fetch.idle & execute.idle & count.idle),
        ]
        for ours, theirs in (
            (fetch.restart, retire.restart),
            (count.stalls, issue.stalls),
            (self.status, retire.status),
            (retire.stop, self.dispatch_stop),
        ):
            m.d.comb += [port.eq(value) for port, value in zip(ours, theirs, strict=True)]
        return m

    def _decode(self, m: Module, fetch: Fetch, issue: Issue) -> None:
        """One half of decode serves the even threads, and the other the odd."""
        for half, entries in enumerate(issue.entries):
            threads = range(half, self._config.threads, 2)
            m.submodules[f"decode_{half}"] = group = DecodeGroup(threads=len(threads), width=len(entries))
            m.d.comb += group.custom.eq(Cat(self.dispatch_enable[thread] for thread in threads))
            m.d.comb += [entry.eq(decoded) for entry, decoded in zip(entries, group.entries, strict=True)]
            for thread, offer, room, take in zip(threads, group.offers, group.room, group.takes, strict=True):
                m.d.comb += [
                    offer.eq(fetch.offers[thread]),
                    room.eq(issue.room[thread]),
                    fetch.takes[thread].eq(take),
                    issue.arriving[thread].eq(take),
                ]


class Scalar(wiring.Component):
    """The D1's multithreaded scalar core on its SRAM, of which `host` is one more port."""

    idle: Signal
    host: Any

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        super().__init__({**core_members(config), "host": In(port_signature(LINE_BYTES))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core, sram = ScalarCore(self._config), Sram(self._config.sram)
        m.submodules.core, m.submodules.sram = shared(core), shared(sram)
        for number, client in enumerate((*core.data, core.code, wiring.flipped(self.host))):
            wiring.connect(m, client, sram.port(number))
        forward(m, core_members(self._config), outer=self, inner=core)
        m.d.comb += [core.snoops.eq(snoop(m, "host", self.host.request)), self.idle.eq(core.idle & sram.idle)]
        return m
