"""The test environment of `circular_buffer`: drivers, and lock-step comparison with the reference model.

Every test in this folder builds on `Bench`. The model gives each command's result; the bench adds the timing,
and checks the outputs in every cycle. A "sleeper" is a client that is blocked in a wait or a reserve, and a
setup "lands" in the cycle in which it takes effect.
"""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import WAIT, Need, Op
from ....hw.tensix.faults import Cause
from ....sim.golden.tensix.circular_buffer import (
    FRONT,
    CircularBuffers,
    Command,
    Report,
    Setup,
    Transfer,
    Verdict,
)
from ...kit import Beat, Rig

Kernel = Generator[Command, Beat, None]
"""Yields commands, and is sent each one's response."""

SETUP_CYCLES = 3
"""From a setup's handshake to the cycle in which it lands."""
ACT_CYCLES = 2
"""From a command's turn to the cycle in which it acts."""


@dataclass
class Job:
    """A client's command in progress, with the model's verdict and whether its response is on offer."""

    command: Command
    acts_at: int | None = None
    """The cycle in which it acts, once it has had its turn."""
    verdict: Verdict | None = None
    offered: bool = False


class Bench:
    """Drives the clients, the setup port and the NoC's transfer reports, and checks the outputs.

    `producer` is the first client and `consumer` the last, so with one client they are the same.
    """

    def __init__(self, rig: Rig[CircularBufferConfig], idle: float = 0, stall: float = 0) -> None:
        self.rig, self.config = rig, rig.config
        self.clients = range(rig.config.clients)
        self.producer, self.consumer = self.clients[0], self.clients[-1]
        self.setups, self._issues = rig.source("setup", idle), rig.source("transfers_issued", 0)
        self.sources = [rig.source(f"command_{client}", idle) for client in self.clients]
        self.sinks = [rig.sink(f"response_{client}", stall) for client in self.clients]
        self.commands = [rig.monitor(f"command_{client}") for client in self.clients]
        self.responses = [rig.monitor(f"response_{client}") for client in self.clients]
        self._boards = [rig.scoreboard(f"response_{client}") for client in self.clients]
        self.seen: Counter[tuple[Cause, bool]] = Counter()
        """How often each cause has come, by whether it was a warning."""
        self._start_afresh()
        rig.each_cycle(self._cycle)

    def _start_afresh(self) -> None:
        self.model = CircularBuffers(self.config)
        self.kernels: dict[int, Kernel] = {}
        self.jobs: dict[int, Job] = {}
        self.busy = 0
        self._last_turn = -1
        self._transfers: dict[int, Transfer] = {}
        self._landing: tuple[int, Setup] | None = None
        self._kept = {"fault": Report(), "warning": Report()}
        self._warnings = 0
        self._touched = set(range(self.config.buffers))
        for port in ("transfers_busy", "tolerate", "fault_clear"):
            self.rig.write(port, 0)

    async def reset(self) -> None:
        await self.rig.reset()
        self._start_afresh()

    def tolerate(self, *causes: Cause) -> None:
        """Makes these causes warnings instead of faults, in the block and in the model."""
        self.model.tolerate = causes
        self.rig.write("tolerate", sum(1 << cause.value for cause in causes))

    async def set_up(self, *setups: Setup) -> None:
        for setup in setups:
            self.setups.send(setup._asdict())
        await self.rig.until(lambda: not self.setups.pending and not self._landing)

    def send(self, client: int, op: Op, buffer: int, pages: int = 0, address: int = 0) -> None:
        self.sources[client].send({"op": op, "buffer": buffer, "pages": pages, "address": address})

    async def answer(self, client: int) -> Beat:
        """Waits for the response to the client's last command, and returns it."""
        await self.rig.until(lambda: not self.sources[client].pending and client not in self.jobs)
        return self.responses[client].beats[-1]

    async def ask(self, client: int, op: Op, buffer: int, pages: int = 0, address: int = 0) -> Beat:
        self.send(client, op, buffer, pages, address)
        return await self.answer(client)

    def launch(self, client: int, kernel: Kernel) -> None:
        """Runs `kernel` on a client in the background. It stays in `kernels` until it ends."""
        self.kernels[client] = kernel
        self.send(client, *next(kernel))

    def issue(self, tag: int, transfer: Transfer) -> None:
        """Starts a transfer in the coming cycle, as the NoC would. There is room for one a cycle."""
        self._issues.send({"tag": tag, **transfer._asdict()})
        self.busy |= 1 << tag
        self.rig.write("transfers_busy", self.busy)

    def complete(self, tag: int) -> None:
        self.busy &= ~(1 << tag)
        self.rig.write("transfers_busy", self.busy)

    def asleep(self, client: int) -> bool:
        job = self.jobs.get(client)
        return bool(job and job.verdict and not job.offered)

    def waits(self, client: int) -> tuple[Need, int, int, int]:
        need, buffer, wanted, present = (self.rig.read(f"waits_{client}_{name}") for name in WAIT.members)
        return Need(need), buffer, wanted, present

    def report(self, port: str) -> Report:
        cause, client, buffer, address = (self.rig.read(f"{port}_{field}") for field in Report._fields)
        return Report(Cause(cause), client, buffer, address)

    async def take_reports(self) -> tuple[Report, Report]:
        """Returns the reported fault and warning, and clears them."""
        self.rig.write("fault_clear", 1)
        await self.rig.step()
        self.rig.write("fault_clear", 0)
        return self.report("fault"), self.report("warning")

    def _cycle(self) -> None:
        self._check_outputs()
        setting_up = bool(self._landing)
        reports = self._act()
        transfer_report = self._note_transfer()
        setup_report = self._land(reports)
        self._record([*(reports[client] for client in sorted(reports)), setup_report, transfer_report])
        self._note_handshakes()
        if not setting_up:
            self._give_turn()
        self._expect_responses()

    def _check_outputs(self) -> None:
        rig, model = self.rig, self.model
        got: dict[str, object] = {port: self.report(port) for port in self._kept}
        expected: dict[str, object] = dict(self._kept)
        ports = {"warnings": self._warnings, "setup_ready": not self._landing}
        ports["idle"] = not self._landing and all(map(self.asleep, self.jobs))
        for client in self.clients:
            job = self.jobs.get(client)
            ports[f"command_{client}_ready"] = not job
            ports[f"response_{client}_valid"] = bool(job and job.offered)
            name = f"waits_{client}"
            got[name], expected[name] = self.waits(client), (Need.NOTHING, 0, 0, 0)
            if self.asleep(client):
                op, buffer, pages, _ = self.jobs[client].command
                expected[name] = (
                    Need.DATA if op in FRONT else Need.SPACE,
                    buffer,
                    pages,
                    model.count(op, buffer),
                )
        # Reading every level in every cycle would double the run: those untouched take turns.
        for buffer in {rig.cycle % self.config.buffers, *self._touched} & set(range(self.config.buffers)):
            ports[f"levels_{buffer}"] = int(model.levels[buffer])
        self._touched.clear()
        got |= {port: rig.read(port) for port in ports}
        for port, value in (expected | ports).items():
            assert got[port] == value, f"{port} is {got[port]}, and the model has {value}; jobs: {self.jobs}"

    def _give_turn(self) -> None:
        """The next client after the last to have had a turn goes, of those that want one."""
        if waiting := [client for client, job in self.jobs.items() if job.acts_at is None]:
            self._last_turn = min(waiting, key=lambda client: (client <= self._last_turn, client))
            self.jobs[self._last_turn].acts_at = self.rig.cycle + ACT_CYCLES

    def _act(self) -> dict[int, Report]:
        """Runs any command that is due on the model, and returns its fault or warning by its client."""
        client = next((client for client, job in self.jobs.items() if job.acts_at == self.rig.cycle), None)
        if client is None:
            return {}
        job = self.jobs[client]
        live = self.rig.read("transfers_busy")
        if self.rig.monitor("transfers_issued").transferred:
            live &= ~(1 << self.rig.monitor("transfers_issued").beats[-1]["tag"])
        in_flight = [transfer for tag, transfer in self._transfers.items() if live >> tag & 1]
        job.verdict = self.model.run(client, job.command, in_flight)
        self._touched.add(job.command.buffer)
        report = Report(job.verdict.cause, client, job.command.buffer, job.verdict.address)
        return {} if report.cause == Cause.NONE else {client: report}

    def _note_transfer(self) -> Report | None:
        monitor = self.rig.monitor("transfers_issued")
        if not monitor.transferred:
            return None
        beat = monitor.beats[-1]
        self._transfers[beat["tag"]] = Transfer(
            beat["start"], beat["end"], bool(beat["fills"]), beat["client"]
        )
        return self.model.check_transfer(self._transfers[beat["tag"]])

    def _land(self, reports: dict[int, Report]) -> Report | None:
        """Applies a setup that is due, which ends the wait of any client that is blocked on its buffer."""
        if not self._landing or self._landing[0] != self.rig.cycle:
            return None
        setup, self._landing = self._landing[1], None
        sleepers = {
            client: (job, job.verdict, self.model.count(job.command.op, setup.buffer))
            for client, job in self.jobs.items()
            if job.verdict and not job.offered and job.command.buffer == setup.buffer
        }
        if refusal := self.model.set_up(setup):
            return refusal
        self._touched.add(setup.buffer)
        for client, (job, verdict, count) in sleepers.items():
            if self.config.faults:
                cause = Cause.NO_SUCH_BUFFER
                verdict = verdict._replace(cause=cause, refused=not self.model.only_warns(cause))
                reports[client] = Report(cause, client, setup.buffer, verdict.address)
            self._offer(client, job, verdict, count)
        return None

    def _record(self, reports: list[Report | None]) -> None:
        """Updates the expected sticky fault and warning with this cycle's reports."""
        if self.rig.read("fault_clear"):
            self._kept, self._warnings = dict.fromkeys(self._kept, Report()), 0
        for report in filter(None, reports if self.config.faults else ()):
            mild = self.model.only_warns(report.cause)
            self.seen[report.cause, mild] += 1
            self._warnings |= mild << report.cause.value
            port = "warning" if mild else "fault"
            if self._kept[port].cause == Cause.NONE:
                self._kept[port] = report

    def _note_handshakes(self) -> None:
        if (setups := self.rig.monitor("setup")).transferred:
            self._landing = self.rig.cycle + SETUP_CYCLES, Setup(**setups.beats[-1])  # pyright: ignore
        for client, commands, responses in zip(self.clients, self.commands, self.responses, strict=True):
            if commands.transferred:
                beat = commands.beats[-1]
                self.jobs[client] = Job(
                    Command(Op(beat["op"]), beat["buffer"], beat["pages"], beat["address"])
                )
            if responses.transferred:
                del self.jobs[client]
                if client in self.kernels:
                    try:
                        self.send(client, *self.kernels[client].send(responses.beats[-1]))
                    except StopIteration:
                        del self.kernels[client]

    def _expect_responses(self) -> None:
        for client, job in self.jobs.items():
            if job.verdict and not job.offered:
                count = self.model.count(job.command.op, job.command.buffer)
                if count >= job.command.pages or not job.verdict.blocks:
                    self._offer(client, job, job.verdict, count)

    def _offer(self, client: int, job: Job, verdict: Verdict, count: int) -> None:
        fields = verdict._asdict() | {"pages": count, "enough": count >= job.command.pages}
        del fields["blocks"]
        self._boards[client].expect(fields, inputs=job.command)
        job.offered = True
