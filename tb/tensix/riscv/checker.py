"""Lock-step comparison of a Tensix processor with its reference model, and protocol checks on its ports.

It compares each retired instruction, trap, call and L1 access, and checks `accessed`, `running` and `idle`
in every cycle. `bench.py` attaches one to every test.
"""

from collections import Counter

from ....hw.common.sram.protocol import WORD_BYTES, AtomicSize, Fault, Op
from ....hw.config import LINE_BYTES, TensixRiscvConfig
from ....hw.riscv.isa import Unit, instructions
from ....hw.tensix.faults import Cause
from ....sim.golden.tensix.riscv import Access, ProcessorModel, Trap
from ....sim.programs.disassembler import disassemble
from ...kit import Beat, Rig

RiscvRig = Rig[TensixRiscvConfig]
LONGEST_DIVISION = 19
WAIT_FOR_STORES = ("fence", "fence.i", "wfi")


def _access(request: Beat) -> Access:
    """Decodes a request on the `data` port. A load's mask names its bytes, as a store's does."""
    chosen = [byte for byte in range(WORD_BYTES) if request["mask"] >> byte & 1]
    assert chosen and chosen[-1] - chosen[0] + 1 == len(chosen), f"the mask is {request['mask']:#010b}"
    if request["op"] == Op.READ.value:
        return Access(Op.READ, request["address"] + chosen[0], len(chosen), None)
    if request["op"] != Op.WRITE.value:
        assert request["atomic_size"] == AtomicSize.BITS_32.value, "an atomic is not of 32 bits"
        return Access(Op(request["op"]), request["address"], len(chosen), request["data"] % 2**32)
    value = bytes(request["data"] >> 8 * byte & 255 for byte in chosen)
    return Access(Op.WRITE, request["address"] + chosen[0], len(chosen), int.from_bytes(value, "little"))


class Checker:
    """Steps the reference model for each beat of `retired` or `trap`, and compares the two."""

    def __init__(self, rig: RiscvRig, l1: bytearray) -> None:
        self.rig = rig
        self.model = ProcessorModel(instructions(32), rig.config, l1, self._call)
        self.traps: list[Trap] = []
        self.seen: Counter[str] = Counter()
        """How often each instruction has retired."""
        self.reset()
        rig.each_cycle(self._check)

    def reset(self) -> None:
        self._active = self._was_halted = self._was_asleep = False
        self._allowed: int | None = 0
        """How many more instructions may end, or None while it runs freely."""
        self._requests = self._quiet = 0
        self._in_flight = {"fetch": 0, "data": 0}
        self.model.pc = 0
        self.model.accesses.clear()
        self.model.accessed.clear()
        self._trace_due = False
        self.model.refused.clear()
        self._sent: list[Access] = []

    def _beat(self, stream: str) -> Beat | None:
        monitor = self.rig.monitor(stream)
        return monitor.beats[-1] if monitor.transferred else None

    def _check(self) -> None:
        rig = self.rig
        # A trap's beat is a cycle late, so it belongs with the cycle before.
        if trap := self._beat("trap"):
            self._trap(Trap(Cause(trap["cause"]), trap["pc"], trap["address"]))
        assert rig.read("pc") == self.model.pc, f"pc is {rig.read('pc'):#x}, not {self.model.pc:#x}"
        halted, calling = bool(rig.read("halt")), bool(rig.read("call_valid"))
        if self._active and halted != self._was_halted:
            self._allowed = 1 if halted else None
        self._check_status(halted, calling, bool(trap))
        assert not (calling and self._in_flight["data"]), "a call overtook a store"
        assert self._beat("retired") or not self._beat("call"), "a call was taken but did not retire"
        self._check_trace(calling)
        if retired := self._beat("retired"):
            self._retire(retired)
        if fetch := self._beat("fetch_request"):
            assert fetch["op"] == Op.READ.value and not fetch["address"] % LINE_BYTES, f"it fetched {fetch}"
        self._follow_accesses()
        if rig.read("start") and not rig.read("running"):
            self.model.start(rig.read("boot_address"))
            self._active, self._allowed, self._was_asleep = True, 0 if halted else None, False
        self._was_halted = halted

    def _count_one(self) -> None:
        """Counts an instruction against the number that may still end after a halt or a stop."""
        if self._allowed is not None:
            assert self._allowed, f"the instruction at {self.model.pc:#x} ran while it was halted or stopped"
            self._allowed -= 1

    def _trap(self, trap: Trap) -> None:
        model, late = self.model, bool(self.model.refused)
        if not late:
            self._count_one()
        expected = model.refused.popleft() if late else model.attempt()
        assert trap == expected, f"it gave {trap}, but the model gave {expected}"
        self.traps.append(trap)
        if not self.rig.read("tolerate") >> trap.cause.value & 1:
            # Behind a posted store, one instruction may be past stopping.
            self._active, self._allowed = False, int(late and self._allowed != 0)
        elif not late:
            model.skip()

    def _retire(self, beat: Beat) -> None:
        model, pc = self.model, self.model.pc
        self._count_one()
        outcome = model.attempt()
        text = f"{pc:#x}: {disassemble(model.word, pc, 32)}"
        assert not isinstance(outcome, Trap), f"{text} retired, but the model gave {outcome}"
        expected = {"pc": pc, "instruction": model.word, "rd": outcome.rd}
        expected["value"] = model.registers[outcome.rd]
        describe = self.rig.monitor("retired").stream.describe
        assert beat == expected, f"{text}\n  expected: {describe(expected)}\n  got:      {describe(beat)}"
        self.seen[name := outcome.row.name] += 1
        if name in WAIT_FOR_STORES or outcome.row.unit == Unit.CUSTOM:
            assert self._requests == len(model.accesses) and not self._in_flight["data"], (
                f"{text} overtook a store"
            )
        if name == "wfi":
            self._active, self._allowed = False, 0

    def _check_trace(self, calling: bool) -> None:
        """`accessed` has a beat in the cycle after each response that is no refusal."""
        expected = self.model.accessed.pop(0)._asdict() if self._trace_due else None
        assert self._beat("accessed") == expected, f"accessed is {self._beat('accessed')}, not {expected}"
        assert not (calling and expected), "a call began before an earlier access was traced"
        response = self._beat("data_response")
        self._trace_due = response is not None and response["fault"] == Fault.NONE.value

    def _call(self, a: int, b: int) -> int:
        """The model's hook for a call: checks the RTL's call, and returns the result that it got."""
        group, function = self.model.called()
        expected = {"pc": self.model.pc, "group": group, "function": function, "a": a, "b": b}
        assert self._beat("call") == expected, f"the call is {self._beat('call')}, not {expected}"
        return self.rig.read("call_result")

    def _follow_accesses(self) -> None:
        """Matches the RTL's data requests with the model's accesses, in order.

        A load's request comes before its step of the model, and a store's may come after.
        """
        for port in self._in_flight:
            self._in_flight[port] += bool(self._beat(f"{port}_request")) - bool(
                self._beat(f"{port}_response")
            )
        if request := self._beat("data_request"):
            self._sent.append(_access(request))
            self._requests += 1
        while self._sent and (index := self._requests - len(self._sent)) < len(self.model.accesses):
            sent, expected = self._sent.pop(0), self.model.accesses[index]
            assert sent == expected, f"L1 got {sent}, not {expected}"

    def _check_status(self, halted: bool, calling: bool, trapped: bool) -> None:
        """Checks that `running` and `idle` change neither early nor late."""
        rig = self.rig
        idle, running = rig.read("idle"), rig.read("running")
        storing = self._in_flight["data"] or rig.read("data_request_valid")
        fetching = self._in_flight["fetch"] or rig.read("fetch_request_valid")
        busy = storing or trapped or fetching or self._trace_due
        assert running or not (self._active or storing or trapped or calling), "`running` fell early"
        if self._was_asleep and (halted or calling or not self._active):
            assert idle, "it woke by itself"
        if idle:
            assert not busy and (calling or not self._beat("retired")), "idle, but at work"
            assert calling or halted or not running, "idle, but free to run"
            assert self._requests == len(self.model.accesses), "idle with an access unsent or unretired"
        moved = self._beat("retired") is not None
        self._was_asleep = bool(idle) and not moved
        waits = (calling or halted or not self._active) and not busy and not moved
        self._quiet = self._quiet + 1 if waits else 0
        if self._quiet > (3 if calling or self._allowed == 0 else LONGEST_DIVISION) + rig.config.load_cycles:
            assert idle, f"not idle after {self._quiet} cycles with nothing to do"
            assert self._active or not running, "`running` did not fall"
