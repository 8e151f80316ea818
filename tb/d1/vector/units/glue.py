"""Tests the logic between the pipeline's parts, which are stubs with random values on their pins."""

import re
from collections import Counter

from .....hw.common.sram.top import Sram
from .....hw.config import VectorConfig
from .....hw.d1.isa import REGISTERS
from .....hw.d1.scalar.ports import DISPATCH_WIDTH, STOP, Cause
from .....hw.d1.vector.decode import InstructionDecoder
from .....hw.d1.vector.load import LoadUnit
from .....hw.d1.vector.matrix import MatrixUnit
from .....hw.d1.vector.ports import ACTIVE, THREADS, VECTOR_COUNTERS, VECTOR_FLAGS
from .....hw.d1.vector.registers import VectorRegisters
from .....hw.d1.vector.scalar_results import ScalarResults
from .....hw.d1.vector.scheduler import VectorScheduler
from .....hw.d1.vector.simd_stage import SimdStage
from .....hw.d1.vector.store import StoreUnit
from .....hw.riscv.isa import FIELDS
from .....sim.golden.bit_fields import split
from ....kit import Rig, case
from ....kit.connectivity import Values
from ....kit.pins import Pins, sparse_or_dense
from ....kit.shell import Shell
from .decoded import Fields, prefixed

GLUE = Shell(
    InstructionDecoder,
    VectorScheduler,
    VectorRegisters,
    ScalarResults,
    SimdStage,
    LoadUnit,
    StoreUnit,
    MatrixUnit,
    Sram,
)
SCHEDULER = "core_scheduler_"
LOADS = ("core_load_0_", "core_load_1_")
REGISTER_FILE = "core_registers_"
SIMD, STORE, MATRIX, RESULTS = "core_simd_", "core_store_", "core_matrix_", "core_results_"
"""Each of these is the prefix of a stub's pins, for `_pins`."""
NO_FAULT = {"cause": 0}
DECIDING = re.compile(
    r"start|dispatch_.*|.*__(idle|busy|empty|credits_.|issued|stall_.*|finished|response_thread"
    r"|write_(enable|address)|writes_._ready|finishing_.*|(flags|fault|raised)_.*"
    r"|.*_op_control_(vd|product)|(simd|matrix|load_.|store)_valid)"
)
"""The inputs that go into logic. The others are only wired through."""


def _pins(values: Values, prefix: str, *names: object) -> list[int]:
    return [values[f"{prefix}_{name}"] for name in names]


def _completion(values: Values, thread: int) -> Fields:
    """What the units report about a thread, apart from faults."""
    finishing, address = _pins(values, SIMD, "finishing_valid", "finishing_payload")
    written, writers = (finishing and address // REGISTERS == thread) << address % REGISTERS, []
    for port, unit in enumerate((SIMD, *LOADS, MATRIX)):
        enable, address = _pins(values, unit, "write_enable", "write_address")
        if enable and values[f"{REGISTER_FILE}_writes_{port}_ready"] and address // REGISTERS == thread:
            written |= (unit != SIMD) << address % REGISTERS
            writers.append(unit)
    raisers = [f"{unit}_flags" for unit in writers if unit != MATRIX]
    raisers += [f"{STORE}_raised_flags"] * (values[f"{STORE}_raised_thread"] == thread)
    answered = [unit for unit in (*LOADS, STORE) if values[f"{unit}_response_thread"] == thread]
    return {
        "written": written,
        "store_finished": STORE in answered and values[f"{STORE}_finished"],
        **{
            f"flags_{flag}": any(values[f"{each}_{flag}"] for each in raisers)
            for flag in VECTOR_FLAGS.members
        },
    }


def _fault(values: Values, thread: int) -> Fields:
    """Of a thread's faults in one cycle, the last port's is reported, in the next cycle."""
    for unit in (STORE, *reversed(LOADS)):
        if values[f"{unit}_response_thread"] == thread and values[f"{unit}_fault_cause"]:
            return {str(name): values[f"{unit}_fault_{name}"] for name in STOP.members}
    return NO_FAULT


def _events(values: Values) -> Counter[str]:
    """What a cycle adds to the counters."""

    def pin(name: str) -> int:
        return values[f"{SCHEDULER}_{name}"]

    reasons = [reason for reason in ("dependency", "order", "unit") if pin(f"stall_{reason}")]
    events = {
        "issued": pin("issued"),
        "simd": pin("simd_valid") * pin("simd_op_control_vd"),
        "products": pin("matrix_valid") * pin("matrix_op_control_product"),
        "loads": pin("load_0_valid") + pin("load_1_valid"),
        "stores": pin("store_valid"),
    }
    return Counter(events | {f"lost_{reason}": int(not pin("issued")) for reason in reasons[:1]})


class Glue:
    """The reference model: `outputs` gives every pin that is more than a wire, and `clock` ends the cycle."""

    def __init__(self, contexts: int) -> None:
        self._contexts = contexts
        self._reset()

    def _reset(self) -> None:
        self._counts: Counter[str] = Counter()
        self._uncounted: Counter[str] = Counter()
        self._faults = [NO_FAULT] * self._contexts
        self._rejected = dict.fromkeys(range(self._contexts, THREADS), 0)
        self._stops = {thread: split(STOP, 0) for thread in self._rejected}

    @staticmethod
    def _lanes(values: Values, thread: int) -> list[int]:
        lanes = range(DISPATCH_WIDTH)
        return [lane for lane in lanes if _pins(values, f"dispatch_{lane}", "valid", "thread") == [1, thread]]

    def outputs(self, values: Values) -> Fields:
        outputs = {f"counters_{name}": self._counts[str(name)] for name in VECTOR_COUNTERS.members}
        credits = dict(self._rejected)
        for thread in range(self._contexts):
            outputs |= prefixed(f"{SCHEDULER}_completions_{thread}", _completion(values, thread))
            outputs |= prefixed(f"{SCHEDULER}_completions_{thread}_fault", self._faults[thread])
            outputs[f"{SCHEDULER}_arriving_{thread}"] = sum(1 << lane for lane in self._lanes(values, thread))
            credits[thread] = values[f"{SCHEDULER}_credits_{thread}"]
        for thread, stop in self._stops.items():
            words = [values[f"dispatch_{lane}_instruction"] for lane in self._lanes(values, thread)]
            outputs |= prefixed(f"stop_{thread}", stop)
            outputs |= prefixed(f"{RESULTS}_dropped_{thread}", split(FIELDS, words[0] if words else 0))
        units = zip(ACTIVE.members, ([SIMD], [MATRIX], LOADS, [STORE]), strict=True)
        active = {
            f"active_{name}": int(not all(values[f"{each}_idle"] for each in stubs)) for name, stubs in units
        }
        busy = values[f"{SCHEDULER}_busy"] | values[f"{RESULTS}_busy"] | values[f"{SIMD}_busy"]
        busy |= sum(bool(fault["cause"]) << thread for thread, fault in enumerate(self._faults))
        under_way = any((*active.values(), busy, *credits.values(), self._uncounted.total()))
        empty = values[f"{SCHEDULER}_empty"].bit_count() == self._contexts
        return (
            outputs
            | active
            | {
                "credits": sum(count << 2 * thread for thread, count in credits.items()),
                "busy": busy,
                "idle": empty and not under_way and values["sram__idle"] and values[f"{REGISTER_FILE}_idle"],
            }
        )

    def clock(self, values: Values) -> None:
        self._counts += self._uncounted
        self._uncounted = _events(values)
        self._faults = [_fault(values, thread) for thread in range(self._contexts)]
        for thread, stop in self._stops.items():
            lanes = self._lanes(values, thread)
            self._rejected[thread] = len(lanes)
            if values["start"] >> thread & 1:
                self._stops[thread] = split(STOP, 0)
            elif lanes and not stop["cause"]:
                pc, word = _pins(values, f"dispatch_{lanes[0]}", "pc", "instruction")
                self._stops[thread] = {"cause": Cause.NO_VECTOR_CONTEXT.value, "pc": pc, "value": word}
        if values["rst"]:
            self._reset()


@case(cycles=5000, top=GLUE)
async def reports_credits_and_counts_go_to_their_own_thread(rig: Rig[VectorConfig]) -> None:
    """In some spells the pipeline is at rest but for one pin, which alone must decide `idle`."""
    random, pins, model = rig.new_random(), Pins(rig, ""), Glue(rig.config.vector_threads)
    widths = {port.name: port.width for port in rig.ports if not port.output and port.name != "clk"}
    widths = {name: width for name, width in widths.items() if DECIDING.fullmatch(name)}
    at_rest = {
        name: 2**width - 1 if name.endswith(("idle", "empty")) else 0 for name, width in widths.items()
    }
    disturbers = [
        name for name in widths if name.endswith(("idle", "empty", "busy", "issued")) or "credits" in name
    ]
    for cycle in range(4000):
        inputs = {name: random.getrandbits(width) for name, width in widths.items()}
        for unit in (*LOADS, STORE):
            inputs[f"{unit}_fault_cause"] &= sparse_or_dense(random, widths[f"{unit}_fault_cause"])
        if cycle % 100 >= 80:
            name = random.choice(random.choice((disturbers, list(widths))))
            inputs = at_rest | {name: at_rest[name] ^ 1 << random.randrange(widths[name])}
        inputs["rst"] = int(cycle > 3000 and random.random() < 0.03)
        pins.write(**inputs)
        await rig.step()
        pins.expect(model.outputs(inputs))
        model.clock(inputs)
    pins.write(rst=0)
