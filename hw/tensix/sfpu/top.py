"""The vector unit: two threads' front ends, a scheduler for load macros, a decoder, and 32 lanes."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring

from ...common.shared import shared
from ...config import TensixSfpuConfig
from ..tiles import LANES
from .controls import WORD
from .decode.top import Decoder
from .isa import ROW_LANES
from .issue import Issue, threads_of
from .lane.top import Lane
from .macros import Scheduler
from .ports import SFPU_PORTS, THREADS, VectorReadInterface
from .settings import Seeder, Settings
from .thread import DstCounter, Replay

_ROWS = LANES // ROW_LANES


class Sfpu(wiring.Component):
    """Blackhole's SFPU. It takes an instruction a cycle, and stalls whenever a result would depend on timing.

    An instruction executes 6 cycles after it is taken, and a store's write is offered a cycle after that.
    The threads take turns when both have an instruction. They share the lanes' registers and flags.
    """

    i: list[stream.Interface]
    mode: data.View
    drain: Signal
    read: VectorReadInterface
    write: stream.Interface
    finished: Signal
    working: Signal
    idle: Signal

    def __init__(self, config: TensixSfpuConfig) -> None:
        self._config = config
        super().__init__(SFPU_PORTS)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scheduler = scheduler = Scheduler()
        m.submodules.decoder = decoder = Decoder()
        m.submodules.issue = issue = Issue(mad_cycles=self._config.mad_cycles)
        m.submodules.settings = settings = Settings()
        m.submodules.seeder = seeder = Seeder()

        fetching = self._front_ends(m, scheduler)
        wiring.connect(m, scheduler.o, decoder.i)
        wiring.connect(m, decoder.o, issue.i)
        m.d.comb += [
            seeder.valid.eq(scheduler.i.valid & scheduler.i.ready),
            seeder.word.eq(scheduler.i.payload.word),
            scheduler.hold.eq(seeder.busy),
            scheduler.config.eq(settings.macros),
            scheduler.no_backdoor.eq(settings.lane_config[0].no_backdoor),
            scheduler.configured.eq(settings.done),
            settings.template.eq(scheduler.template),
            settings.configure.eq(issue.configure),
            decoder.mode.eq(self.mode),
            decoder.macros.eq(settings.macros),
            decoder.lane_config.eq(settings.lane_config[0]),
            decoder.tracks_index.eq(Cat(config.track_index for config in settings.lane_config).any()),
        ]

        lanes = self._lanes(m, issue, settings, seeder)
        # A load reads Dst in each cycle that it waits to issue, and takes the last of those words.
        load = issue.i.payload.controls.load
        m.d.comb += [
            self.read.valid.eq(issue.i.valid & load.valid & load.from_dst),
            self.read.address.eq(load.address),
            self.write.valid.eq(issue.writing.valid),
            self.write.payload.address.eq(issue.writing.address),
            self.write.payload.lanes.eq(Cat(lane.stores for lane in lanes)),
            self.write.payload.data.eq(Cat(lane.stored for lane in lanes)),
        ]

        step = scheduler.o.payload
        decoding = threads_of(step.load.valid, step.load.thread) | threads_of(
            step.store.valid, step.store.access.thread
        )

        unfinished = fetching | scheduler.owners | Mux(scheduler.o.valid, decoding, 0) | issue.threads
        busy = Cat(
            fetching, self.drain & scheduler.owners, seeder.busy, scheduler.o.valid, issue.i.valid, issue.busy
        )
        m.d.comb += [
            self.finished.eq(~unfinished),
            self.working.eq(issue.i.valid & issue.i.ready),
            self.idle.eq(~busy.any()),
        ]
        return m

    def _front_ends(self, m: Module, scheduler: Scheduler) -> Value:
        """Feeds the scheduler from a register. Gives the threads that have a word on its way there."""
        counters = []
        busy = []
        for thread, port in enumerate(self.i):
            m.submodules[f"replay_{thread}"] = replay = Replay(queue=self._config.queue)
            m.submodules[f"counter_{thread}"] = counter = DstCounter()
            wiring.connect(m, wiring.flipped(port), replay.i)
            wiring.connect(m, replay.o, counter.i)
            m.d.comb += replay.pad.eq(self.drain[thread] & scheduler.owners[thread])
            counters.append(counter.o)
            busy.append(replay.busy)

        # Round robin: the thread that did not go last goes next, if it has a word.
        chosen = Signal(WORD)
        valid = Signal(name="chosen_valid")
        offered = Cat(counter.valid for counter in counters)
        turn = Signal(range(THREADS))
        advances = ~valid | scheduler.i.ready
        m.d.comb += [
            turn.eq(Mux(offered.all(), ~chosen.thread, offered[1])),
            *(counter.ready.eq(advances & (turn == thread)) for thread, counter in enumerate(counters)),
            scheduler.i.valid.eq(valid),
            scheduler.i.payload.eq(chosen),
        ]
        with m.If(advances):
            m.d.sync += valid.eq(offered.any())
            with m.If(offered.any()):
                m.d.sync += [
                    chosen.word.eq(Array(each.payload for each in counters)[turn]),
                    chosen.thread.eq(turn),
                ]
        return Cat(busy) | threads_of(valid, chosen.thread)

    def _lanes(self, m: Module, issue: Issue, settings: Settings, seeder: Seeder) -> list[Lane]:
        lanes = [Lane(mad_cycles=self._config.mad_cycles) for _ in range(LANES)]
        for number, lane in enumerate(lanes):
            m.submodules[f"lane_{number:02}"] = shared(lane)
            row, column = divmod(number, ROW_LANES)
            column_lanes = lanes[column::ROW_LANES]
            m.d.comb += [
                lane.number.eq(number),
                lane.controls.eq(issue.controls),
                lane.seed.eq(seeder.seed),
                lane.config.eq(settings.lane_config[column]),
                lane.loaded.eq(self.read.data.word_select(number, len(lane.loaded))),
                lane.from_left.eq(lanes[row * ROW_LANES + (column - 1) % ROW_LANES].to_right),
                lane.from_below.eq(column_lanes[row + 1].registers[0] if row + 1 < _ROWS else 0),
                lane.constant.eq(settings.constant),
                lane.takes_constant.eq(settings.columns[column]),
                lane.from_top.eq(column_lanes[0].registers[0]),
            ]
            for register, port in enumerate(lane.transposed):
                group, other_row = divmod(register, _ROWS)
                m.d.comb += port.eq(column_lanes[other_row].registers[group * _ROWS + row])
            if row == 0:
                m.d.comb += settings.values[column].eq(lane.registers[0])
                m.d.comb += settings.enabled[column].eq(lane.flag_enables)
        return lanes
