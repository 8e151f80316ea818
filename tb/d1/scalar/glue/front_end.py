"""The models of fetch, with the instruction cache's control, and of decode."""

from amaranth.utils import exact_log2

from .....hw.common.sram.protocol import Fault, Op
from .....hw.config import LINE_BYTES
from .....hw.d1.scalar.fetch import BUFFERED_BLOCKS
from .....hw.d1.scalar.pipeline import FETCH_BYTES
from .....hw.d1.scalar.ports import PC_BITS, Csr
from .....hw.riscv.icache import RefillState
from .....hw.riscv.isa import FIELDS, INSTRUCTION_BYTES, Memory, Opcode, Unit
from ....kit import pack
from ....kit.turns import Turns
from ..needs import needs_of
from ..wires import Wires, prefixed
from .retire import Retirement

LINE_BITS = 8 * LINE_BYTES
CSR_BITS = 12
OTHER_FIELDS = (1 << FIELDS["rs2"].offset) - (1 << FIELDS["rd"].offset)
"""The bits between an instruction's opcode and its CSR."""
BANK = "core_fetch_cache_lines__"


class Cache:
    """Plays the cache's bank, whose row has the right tag or nearly, and the SRAM's port for refills."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._size = wires.config.icache_size
        self._port = f"sram__port_{wires.config.memory_ports}_"
        self._valid: set[int] = set()
        self._state = RefillState.IDLE
        self._missed = 0
        self._stale = False
        self.filled = False

    @property
    def busy(self) -> bool:
        return self._state != RefillState.IDLE

    def look_up(self, pc: int) -> tuple[bool, int]:
        """Starts a cycle. Returns whether the last cycle's lookup of `pc` hits, and the line."""
        wires = self._wires
        self.filled = self._state == RefillState.WAIT and wires.chance(0.7)
        tag = pc // self._size
        if wires.chance(0.4):
            tag = wires.near(tag, PC_BITS - exact_log2(self._size))
        line = wires.random.getrandbits(LINE_BITS)
        wires.drive(BANK, read_data=tag << LINE_BITS | line)
        return self._row(pc) in self._valid and tag == pc // self._size, line

    def advance(self, read: int | None, refill: int | None, flush: bool) -> None:
        """Ends a cycle, in which a lookup and a refill may each start at an address."""
        wires = self._wires
        fault = Fault.NONE if wires.chance(0.8) else wires.random.choice(list(Fault))
        response = wires.noise(f"{self._port}response_", valid=self.filled, fault=fault)
        taken = wires.word(f"{self._port}request_ready")
        wires.expect(f"{self._port}request_", valid=self._state == RefillState.REQUEST)
        wires.expect(f"{self._port}request_", op=Op.READ, address=self._missed & -LINE_BYTES)
        wires.expect(BANK, enable=self.filled or read is not None, write=self.filled)
        if read is not None:
            wires.expect(BANK, row=self._row(read))
        if self.filled:
            line = response["data"] if fault == Fault.NONE else 0
            tag = self._missed // self._size
            wires.expect(BANK, row=self._row(self._missed), mask=1, write_data=tag << LINE_BITS | line)
            self._state = RefillState.IDLE
            (self._valid.discard if self._stale else self._valid.add)(self._row(self._missed))
        elif self._state == RefillState.REQUEST and taken:
            self._state = RefillState.WAIT
        if refill is not None:
            self._state = RefillState.REQUEST
            self._missed = refill
            self._stale = False
        if flush:
            self._valid.clear()
            self._stale = True

    def _row(self, address: int) -> int:
        return address % self._size // LINE_BYTES


class Fetch:
    """Plays the predictor, and the levels of the fetch buffers."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._cache = Cache(wires)
        self._turns = Turns()
        self._pcs = [0] * wires.config.threads
        self._fetching: int | None = None
        self._looked_up = {"thread": 0, "pc": 0}
        self._refill_owner: int | None = None
        self._retrying: int | None = None
        self.missing: frozenset[int] = frozenset()
        """The threads that wait for a refill."""

    def cycle(self, retirement: Retirement) -> bool:
        """Returns whether the stage is idle."""
        wires = self._wires
        cache = self._cache
        thread = self._fetching
        pc = self._looked_up["pc"]
        idle = thread is None and not cache.busy
        hit, line = cache.look_up(pc)
        levels = [wires.random.randint(0, BUFFERED_BLOCKS) for _ in self._pcs]
        wanted = thread is not None and thread in retirement.running and levels[thread] < BUFFERED_BLOCKS
        prediction = wires.noise("core_fetch_predictor__block_")
        wires.expect(
            "core_fetch_predictor__",
            **self._looked_up,
            words=line >> 8 * (pc % LINE_BYTES & -FETCH_BYTES),
            follow=wanted and hit,
            redirect=bool(retirement.redirects),
            starting=sum(1 << each for each in retirement.starts),
        )
        for number, level in enumerate(levels):
            fetched = wanted and hit and number == thread
            wires.drive(f"core_fetch_buffer_{number}__", queued=(1 << level) - 1)
            wires.expect(f"core_fetch_buffer_{number}__", write=fetched, flush=number in retirement.flushed)
            if fetched:
                self._pcs[number] = prediction["target"]
            self._pcs[number] = (retirement.redirects | retirement.starts).get(number, self._pcs[number])

        # A refill's owner goes first, then the threads with room, and then the rest.
        candidates = [] if cache.filled else [n for n in retirement.running if n not in self.missing]
        owner = [n for n in candidates if n == self._retrying]
        with_room = [n for n in candidates if levels[n] + (n == thread) < BUFFERED_BLOCKS]
        self._fetching = self._turns.grant(owner or with_room or candidates)
        read = None
        if self._fetching is not None:
            read = self._pcs[self._fetching]
            self._looked_up = {"thread": self._fetching, "pc": read}
            wires.expect("core_fetch_predictor__", next_thread=self._fetching, next_pc=read)
        wires.expect("core_fetch_predictor__", read=read is not None)

        refill = None
        self._retrying = self._refill_owner if cache.filled else None
        if thread is not None and wanted and not hit:
            self.missing |= {thread}
            if not cache.busy:
                refill = pc
                self._refill_owner = thread
        if cache.filled:
            self.missing = frozenset()
        cache.advance(read, refill, retirement.flush_cache)
        return idle


class Decode:
    """Plays the fetch buffers' bundles, the decoders, and the room in the issue queues."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._width = wires.config.decode_width // 2
        self._turns = list(range(min(wires.config.threads, 2)))
        """The thread that each half serves."""

    def cycle(self) -> None:
        wires = self._wires
        enabled = wires.word("dispatch_enable")
        for half, winner in enumerate(self._turns):
            bundles = {}
            fitting = {}
            for thread in range(half, wires.config.threads, 2):
                count, free = (wires.random.randint(0, self._width) for _ in range(2))
                words = pack([self._word() for _ in range(self._width)], FIELDS.size)
                pins = f"core_fetch_buffer_{thread}__bundle_"
                bundles[thread] = wires.noise(pins, words=words, valid=(1 << count) - 1)
                wires.drive(f"core_issue_queue_{thread}__", free=(1 << free) - 1)
                if self._width > 1:
                    rotation = wires.word(f"core_issue_queue_{thread}__rotation")
                    wires.expect(f"core_fetch_buffer_{thread}__", rotation=rotation)
                fitting[thread] = min(count, free)
            for thread, count in fitting.items():
                if count and thread != winner:
                    self._turns[half] = thread
                consumed = count if thread == winner else 0
                wires.expect(f"core_fetch_buffer_{thread}__", consumed=(1 << consumed) - 1)
                wires.expect(f"core_issue_queue_{thread}__", enqueue=(1 << consumed) - 1)
                for number in range(consumed):
                    self._expect_decoded(thread, number, bundles[thread], enabled >> thread & 1)

    def _word(self) -> int:
        """Its opcode and its CSR are often those that matter to `NEEDS`, or one bit from them."""
        wires = self._wires
        opcode = wires.random.choice((Opcode.AMO, Opcode.SYSTEM, Opcode.CUSTOM_0, Opcode.CUSTOM_3))
        csr = wires.near(Csr.INSTRET, CSR_BITS)
        word = wires.near(opcode, FIELDS["opcode"].width) | csr << FIELDS["rs2"].offset
        return word ^ wires.random.getrandbits(FIELDS.size) & wires.random.choice(
            (OTHER_FIELDS, -1, OTHER_FIELDS)
        )

    def _expect_decoded(self, thread: int, number: int, bundle: dict[str, int], custom: int) -> None:
        wires = self._wires
        place = (bundle.get("rotation", 0) + number) % self._width
        decoder = f"core_decode_{thread % 2}_decoder_{place}__"
        word = bundle["words"] >> FIELDS.size * place
        instruction = {
            f"instruction_{name}": word >> field.offset & (1 << field.width) - 1 for name, field in FIELDS
        }
        function = wires.near(Memory.SC.value, 4) if wires.chance(0.5) else wires.random.randrange(16)
        unit = wires.random.choice(list(Unit)).value
        entry = instruction | prefixed(
            "control_", wires.noise(f"{decoder}control_", unit=unit, function=function)
        )
        taken = bundle["taken"] >> number & 1
        wires.expect(decoder, custom=custom, **instruction)
        wires.expect(f"core_issue_queue_{thread}__", decoded_pc=bundle["pc"])
        wires.expect(
            f"core_issue_queue_{thread}__decoded_{place}_",
            **entry,
            **prefixed("needs_", needs_of(entry)),
            taken=taken,
            target=bundle["target"] if taken else bundle["pc"] + INSTRUCTION_BYTES * (number + 1),
        )
