"""Instruction selection: fuses products and negations into sums, and takes constants as immediates."""

from collections import Counter
from itertools import groupby

from .....hw.tensix.sfpu.isa import ADDRESS_BITS, COUNTER, GENERAL_REGISTERS, LONG_IMMEDIATE, Opcode, Register
from .liveness import live_after
from .numbered import check_numbers, reserve_written
from .operations import Constant, Function, Kind, NotInlinedError, Operation, Value, encode, signed

_SIGN = 1 << 31
_ONE = 0x3F80_0000
_FIXED_CONSTANTS: dict[Value, Value] = {Constant(0): Register.ZERO, Constant(_ONE): Register.ONE}
_REMOVABLE = (
    *(Kind.PURE, Kind.LOAD, Kind.CONSTANT, Kind.UNDEFINED, Kind.READ, Kind.PHI, Kind.SELECT, Kind.COPY),
    *(Kind.ADD, Kind.MULTIPLY, Kind.MAD, Kind.NEGATE, Kind.IADD, Kind.ISUB, Kind.XOR),
)
_WHOLE = (Kind.PHI, Kind.SELECT, Kind.COPY, Kind.WRITE, Kind.ORDERED)
"""These may read lanes that are disabled, so their constants are loaded where the program makes them."""
_MOVE = encode(Opcode.SFPMOV)
_NO_FLAGS = 4
_LONGEST_STEP = 14
BARRIERS = (
    *(Kind.RAW, Kind.LAUNCH, Kind.ORDERED, Kind.CONFIGURE, Kind.WRITE, Kind.READ),
    *(Kind.CALL, Kind.FENCE, Kind.PHI, Kind.EXIT),
)
"""Nothing moves past these."""


def select(function: Function) -> None:
    check_numbers(function)
    _gather_results(function)
    _name_constants(function)
    remove_unused(function)
    _read_constant_registers(function)
    uses = function.uses()
    for block in function.blocks:
        # A product cannot move into a sum past a change to the constant that it may read.
        for _, group in groupby(block.operations, lambda operation: operation.kind is Kind.CONFIGURE):
            run = list(group)
            definitions = {result: operation for operation in run for result in operation.results}
            # From the last, so that a sum still sees the products and negations that it might take in.
            for operation in reversed(run):
                _Selector(operation, definitions, uses).select()
    remove_unused(function)
    _fold_merges(function)
    for block in function.blocks:
        block.operations = _fold_steps(block.operations)
    reserve_written(function)
    for operation, live in live_after(function).items():
        if operation.kind is Kind.CALL and any(isinstance(value, str) for value in live):
            raise NotInlinedError("vectors are live across this call, so it must be inlined", operation.debug)


def remove_unused(function: Function) -> None:
    definitions = function.definitions()
    pending = [operation for operation in function if operation.kind not in _REMOVABLE]
    needed = set(pending)
    while pending:
        sources = {definitions[v] for v in pending.pop().inputs if isinstance(v, str) and v in definitions}
        pending += sources - needed
        needed |= sources
    for block in function.blocks:
        block.operations = [operation for operation in block.operations if operation in needed]


def _gather_results(function: Function) -> None:
    """An instruction's results after its first come through PART placeholders."""
    definitions = function.definitions()
    for block in function.blocks:
        for operation in block.operations:
            if operation.kind is Kind.PART:
                definitions[operation.operands[0]].results += operation.results
            elif operation.kind not in _REMOVABLE and not operation.result_places:
                operation.results = []
        block.operations = [operation for operation in block.operations if operation.kind is not Kind.PART]


def _name_constants(function: Function) -> None:
    constants: dict[Value, Value] = {}
    for operation in function:
        if operation.kind is Kind.CONSTANT:
            operation.operands = [Constant(operation.addends[0] if operation.addends else operation.word)]
            constants[operation.results[0]] = operation.operands[0]
        elif operation.kind not in _WHOLE:
            operation.operands = [constants.get(value, value) for value in operation.operands]
    for operation in function:
        if operation.kind is Kind.CONSTANT:
            load_constant(operation, operation.operands[0])


def load_constant(operation: Operation, constant: Value) -> Operation:
    """Makes `operation` the load of a constant into its result."""
    assert isinstance(constant, Constant)
    operation.become(constant.bits if isinstance(constant.bits, int) else 0, "l:", kind=Kind.CONSTANT)
    operation.addends = (constant.bits,) if isinstance(constant.bits, str) else ()
    return operation


def _read_constant_registers(function: Function) -> None:
    """A constant register is its own operand, unless it is set again while its old value is needed."""
    reads = {
        op.results[0]: op.word for op in function if op.kind is Kind.READ and op.word >= GENERAL_REGISTERS
    }
    for operation, live in live_after(function).items():
        if operation.kind is Kind.CONFIGURE:
            register = LONG_IMMEDIATE.from_bits(operation.word).vd
            reads = {value: n for value, n in reads.items() if n != register or value not in live}
    function.replace(dict(reads))
    remove_unused(function)


class _Selector:
    def __init__(
        self, operation: Operation, definitions: dict[Value, Operation], uses: Counter[Value]
    ) -> None:
        self._operation = operation
        self._definitions = definitions
        self._uses = uses

    def select(self) -> None:
        operation = self._operation
        match operation.kind, operation.operands:
            case Kind.ADD, [a, b]:
                self._add(a, b)
            case Kind.MULTIPLY, [a, b]:
                if not self._with_immediate(Opcode.SFPMULI, a, b):
                    self._mad(Opcode.SFPMUL, a, b, Register.ZERO)
            case Kind.MAD, [a, b, c]:
                self._mad(Opcode.SFPMAD, a, b, c)
            case Kind.NEGATE, [a]:
                operation.become(encode(Opcode.SFPMOV, 1), "d:c", a)
            case Kind.ISUB, [a, Constant(int(bits))]:
                self._iadd(a, Constant(-bits % 2**32))
            case Kind.ISUB, [a, b]:
                operation.become(encode(Opcode.SFPIADD, _NO_FLAGS | 2), "d:cd", a, b)
            case Kind.IADD, [a, b]:
                self._iadd(*((b, a) if isinstance(a, Constant) else (a, b)))
            case Kind.XOR, [a, b]:
                operation.become(encode(Opcode.SFPXOR), "d:cd", a, b).commutes = True
            case Kind.READ, _:
                operation.operands = [operation.word]
            case Kind.WRITE, _:
                operation.results = [operation.word]
                operation.old = operation.word if operation.branch else None
        operation.operands = [_FIXED_CONSTANTS.get(value, value) for value in operation.operands]

    def _made_by(self, value: Value, kind: Kind) -> Operation | None:
        source = self._definitions.get(value) if isinstance(value, str) else None
        return source if source and source.kind is kind else None

    def _unsigned(self, value: Value) -> tuple[Value, bool]:
        """A value without its negations, and whether there was an odd number of them."""
        if negation := self._made_by(value, Kind.NEGATE):
            inner, is_negated = self._unsigned(negation.operands[0])
            return inner, not is_negated
        return (Register.ONE, True) if value == Constant(_ONE | _SIGN) else (value, False)

    def _add(self, a: Value, b: Value) -> None:
        for term, addend in ((a, b), (b, a)):
            inner, is_negated = self._unsigned(term)
            product = self._made_by(inner, Kind.MULTIPLY)
            if product and self._uses[inner] == self._uses[term] == 1:
                self._mad(Opcode.SFPMAD, product.operands[0], product.operands[1], addend, is_negated)
                return
        if self._with_immediate(Opcode.SFPADDI, a, b):
            return
        self._mad(Opcode.SFPADD, Register.ONE, a, b)

    def _mad(self, opcode: Opcode, a: Value, b: Value, c: Value, negates_product: bool = False) -> None:
        (a, minus_a), (b, minus_b), (c, minus_c) = map(self._unsigned, (a, b, c))
        self._operation.become(
            encode(opcode, minus_a ^ minus_b ^ negates_product | minus_c << 1), "d:abc", a, b, c
        )

    def _with_immediate(self, opcode: Opcode, a: Value, b: Value) -> bool:
        """These overwrite their operand, and take a BF16 number."""
        for value, other in ((a, b), (b, a)):
            if not isinstance(value, str) or self._uses[value] > 1 or self._made_by(value, Kind.NEGATE):
                continue
            match self._unsigned(other):
                case Constant(int(bits)), is_negated if bits % 2**16 == 0 and bits not in (0, _ONE):
                    immediate = (bits ^ _SIGN * is_negated) >> 16 << LONG_IMMEDIATE["imm16"].offset
                    self._operation.become(encode(opcode) | immediate, "d:d", value)
                    return True
        return False

    def _iadd(self, a: Value, b: Value) -> None:
        match b:
            case Constant(int(bits)) if -2048 <= signed(bits) < 2048:
                self._operation.become(encode(Opcode.SFPIADD, _NO_FLAGS | 1, bits), "d:c", a)
            case _:
                self._operation.become(encode(Opcode.SFPIADD, _NO_FLAGS), "d:cd", a, b).commutes = True


def _fold_merges(function: Function) -> None:
    """Lets an instruction write straight into the variable that it is assigned to under a `v_if`."""
    uses = function.uses()
    for block in function.blocks:
        order = {result: n for n, operation in enumerate(block.operations) for result in operation.results}
        folded = set()
        for merge in block.operations:
            if merge.old is None or merge.word != _MOVE or merge.kind is not Kind.PURE:
                continue
            new = merge.operands[0]
            if isinstance(new, str) and uses[new] == 1 and order.get(new, -1) > order.get(merge.old, -1):
                source = block.operations[order[new]]
                if source.region == merge.region and _can_merge(source, merge.old):
                    source.old, source.results = merge.old, merge.results
                    order[merge.results[0]] = order[new]
                    folded.add(merge)
        block.operations = [operation for operation in block.operations if operation not in folded]


def _can_merge(source: Operation, old: Value) -> bool:
    if (
        source.kind not in (Kind.PURE, Kind.LOAD)
        or source.old is not None
        or source.result_places not in ("d", "l")
    ):
        return False
    if source.commutes and source.operands[0] == old:
        source.operands.reverse()
    tied = source.operand_places.find(source.result_places)
    return tied < 0 or source.operands[tied] == old


def _fold_steps(operations: list[Operation]) -> list[Operation]:
    """Adds each `dst_reg++` to the addresses that follow, and moves the counter only before a barrier."""
    kept: list[Operation] = []
    rows = 0
    for operation in operations:
        if operation.kind is Kind.STEP:
            # A step back is a long one forward. Their sum must not carry into an access's other fields.
            rows = (rows + operation.word) % 2**ADDRESS_BITS
            continue
        if operation.kind in (Kind.LOAD, Kind.STORE):
            operation.word += rows
        while rows and operation.kind in BARRIERS:
            step = min(rows, _LONGEST_STEP)
            kept.append(
                operation.beside(Kind.RAW, word=encode(Opcode.INCRWC) | step << COUNTER["dst"].offset)
            )
            rows -= step
        kept.append(operation)
    return kept
