"""The D1's scalar core, and the `d1_scalar` block, which is that core on its SRAM."""

from amaranth import Cat, Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.forward import forward
from ...common.shared import shared
from ...common.sram.protocol import WORD_BYTES, SramInterface, port_signature
from ...common.sram.top import Sram
from ...config import LINE_BYTES, ScalarConfig
from ..guard import GUARD
from ..snoop import SNOOP, snoop
from .counters import Counters
from .decode import DecodeGroup
from .execute import Execute
from .fetch import Fetch
from .issue import Issue
from .ports import THREAD_BITS, ScalarCorePorts, ScalarPorts, core_members
from .retire import Retire


class ScalarCore(ScalarCorePorts, wiring.Component):
    """An in-order, superscalar RV64IMA pipeline with simultaneous multithreading (SMT).

    Its stages are fetch, decode, issue and execute, and an instruction retires as it executes. Each thread
    has its own queues between the stages, so a thread that waits takes no issue slot from another.
    `ScalarCorePorts` describes the ports.
    """

    def __init__(self, config: ScalarConfig, *, snoops: int = 1) -> None:
        self._config = config
        super().__init__(
            {
                **core_members(config),
                "data": Out(port_signature(WORD_BYTES)).array(config.memory_ports),
                "code": Out(port_signature(LINE_BYTES)),
                "requesters": Out(data.ArrayLayout(THREAD_BITS, config.memory_ports)),
                "snoops": In(data.ArrayLayout(SNOOP, snoops)),
                "guard": Out(GUARD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.fetch = fetch = Fetch(config)
        m.submodules.issue = issue = Issue(config)
        m.submodules.retire = retire = Retire(config)
        m.submodules.performance = performance = Counters(config)
        self._decode(m, fetch, issue)
        execute = Execute(m, config, self, issue, retire)

        wiring.connect(m, fetch.memory, wiring.flipped(self.code))
        m.d.comb += [
            retire.start.eq(self.start),
            retire.entry.eq(self.entry),
            retire.wake.eq(self.wake),
            self.starting.eq(retire.starting),
            fetch.running.eq(retire.running),
            fetch.starting.eq(retire.starting),
            fetch.entry.eq(self.entry),
            fetch.redirect.eq(execute.control.effects.redirect),
            fetch.redirect_pc.eq(execute.control.next_pc),
            fetch.flush.eq(retire.flush),
            fetch.resolved.eq(execute.control.resolved),
            # A program may have been loaded since the last start.
            fetch.flush_cache.eq(execute.control.effects.flush_cache | self.start.any()),
            issue.flush.eq(retire.flush),
            issue.advance.eq(retire.running.any()),
            performance.running.eq(retire.running),
            performance.flush.eq(retire.flush),
            performance.icache_miss.eq(fetch.icache_miss),
            performance.round_ends.eq(issue.round_ends),
            performance.issued.eq(Cat(op.valid for op in issue.ops)),
            performance.committed.eq(Cat(lane.valid for lane in retire.committed)),
            self.counters.eq(performance.counters),
            self.idle.eq(~retire.running.any() & fetch.idle & execute.idle & performance.idle),
        ]
        for thread in range(config.threads):
            m.d.comb += [
                performance.stalls[thread].eq(issue.stalls[thread]),
                retire.coprocessor_faults[thread].eq(self.dispatch_stop[thread]),
                self.status[thread].eq(retire.status[thread]),
            ]
        return m

    def _decode(self, m: Module, fetch: Fetch, issue: Issue) -> None:
        """One half of decode serves the even threads, and the other the odd."""
        for half, to_issue in enumerate(issue.decoded):
            threads = range(half, self._config.threads, 2)
            m.submodules[f"decode_{half}"] = group = DecodeGroup(threads=len(threads), width=len(to_issue))
            m.d.comb += group.custom_enable.eq(Cat(self.dispatch_enable[thread] for thread in threads))
            m.d.comb += issue.decoded_pcs[half].eq(group.pc)
            for port, decoded in zip(to_issue, group.decoded, strict=True):
                m.d.comb += port.eq(decoded)
            for index, thread in enumerate(threads):
                m.d.comb += [
                    group.bundles[index].eq(fetch.bundles[thread]),
                    group.free[index].eq(issue.free[thread]),
                    fetch.rotations[thread].eq(issue.rotations[thread]),
                    fetch.consumed[thread].eq(group.consumed[index]),
                    issue.enqueue[thread].eq(group.consumed[index]),
                ]


class Scalar(ScalarPorts, wiring.Component):
    """The D1's multithreaded scalar core on its SRAM, of which `host` is one more port."""

    host: SramInterface
    """A 64-byte port, to load programs and read their results."""

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        super().__init__({**core_members(config), "host": In(port_signature(LINE_BYTES))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core = ScalarCore(self._config)
        sram = Sram(self._config.sram)
        m.submodules.core = shared(core)
        m.submodules.sram = shared(sram)
        for number, client in enumerate((*core.data, core.code, wiring.flipped(self.host))):
            wiring.connect(m, client, sram.port(number))
        forward(m, core_members(self._config), outer=self, inner=core)
        m.d.comb += [
            # The core watches the host's writes, as they end `lr` reservations.
            core.snoops.eq(snoop(m, "host", self.host.request)),
            self.idle.eq(core.idle & sram.idle),
        ]
        return m
