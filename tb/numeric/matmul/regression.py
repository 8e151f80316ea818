"""The matrix engine against its golden model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.datasets import load_digits

from ....hw.config import MatmulConfig
from ....hw.numeric.formats import BIASES, Format
from ....hw.numeric.matmul.dot_lane import STAGES, TERMS
from ....hw.numeric.matmul.ports import OPERAND_FORMATS, SET_BITS, Op
from ....sim.golden.matmul import Command, Floats, Operand, matmul
from ...kit import Rig, case
from .data import KINDS, RULES, corner_step
from .driver import Driver, payload
from .programs import beats_of, operand, random_commands

REGRESSION = (
    MatmulConfig(units=1, rows_per_cycle=1, sets=2, masked_products=False),
    MatmulConfig(units=1, rows_per_cycle=4, sets=3, gated=True),
    MatmulConfig(),
)

_CFLOAT8 = (Format.CFLOAT8_143, Format.CFLOAT8_152)


def _normal(rig: Rig[MatmulConfig], *shape: int) -> Floats:
    return rig.rng.standard_normal(shape, np.float32)


def _product(driver: Driver, index: int) -> Command:
    a, b = (
        _normal(driver.rig, driver.geometry.rows, TERMS),
        _normal(driver.rig, TERMS, driver.geometry.columns),
    )
    return Command(Op.MULTIPLY_ADD, index, a=operand(a), b=operand(b))


def _masked_product(driver: Driver, index: int, rows: Sequence[int]) -> Command:
    return replace(_product(driver, index), op=Op.MULTIPLY_ADD_MASKED, rows=rows)


def _has_masked_products(config: MatmulConfig) -> bool:
    return config.masked_products


def _send_step(driver: Driver, index: int, a: Operand, b: Operand, c: Floats) -> None:
    driver.send(Command(Op.LOAD, index, driver.every_row, data=c))
    driver.send(Command(Op.MULTIPLY_ADD, index, a=a, b=b))
    driver.send(Command(Op.DRAIN, index, driver.every_row))


@case(cycles=400)
async def showcase(rig: Rig[MatmulConfig]) -> None:
    """One product of small whole numbers. Then three blocks of C + A·B, with A in BF16 and B in CFloat8."""
    driver = Driver(rig, idle=0, stall=0)
    counting = np.add.outer(driver.every_row, range(1, TERMS + 1)).astype(np.float32)
    factors = np.tile(np.arange(1, driver.geometry.columns + 1, dtype=np.float32), (TERMS, 1))
    with rig.in_view():
        driver.send(Command(Op.MULTIPLY, 0, a=operand(counting), b=operand(factors)))
        await rig.step(4)
        driver.send(Command(Op.DRAIN, 0, driver.every_row))
        await rig.drain()

    driver.sink.stall = 0.1
    height, width = 3 * driver.geometry.rows, driver.geometry.columns
    a, b = operand(_normal(rig, height, 16)), operand(_normal(rig, 16, width), Format.CFLOAT8_143, 7)
    await driver.multiply(a, b, _normal(rig, height, width))


@case(cycles=20_000)
async def multiplies_handwritten_digits(rig: Rig[MatmulConfig]) -> None:
    """Correlates images of digits with each other, in each format."""
    driver = Driver(rig)
    images = rig.rng.permutation(np.asarray(load_digits(return_X_y=True)[0], np.float32))
    images = (images - images.mean(axis=0)) / images.std()
    x, y = images[:48], images[48:80].T
    exact = x.astype(np.float64) @ y
    for format, bias, tolerance in zip(OPERAND_FORMATS, (None, 10, 20), (0.005, 0.05, 0.1), strict=True):
        result = await driver.multiply(operand(x, format, bias), operand(y, format, bias))
        assert result.tobytes() == matmul(x, y, format=format, bias=bias).tobytes()
        assert np.linalg.norm(result - exact) < tolerance * np.linalg.norm(exact)


@case(cycles=5_000)
async def follows_each_arithmetic_rule(rig: Rig[MatmulConfig]) -> None:
    driver = Driver(rig)
    rows, columns = driver.geometry.rows, driver.geometry.columns
    for a, b, c, _ in RULES.values():
        x, y = np.full((rows, TERMS), a, np.float32), np.full((columns, TERMS), b, np.float32).T
        _send_step(driver, 0, operand(x), operand(y), np.full((rows, columns), c, np.float32))


@case(cycles=40_000)
async def rounds_corner_cases_as_the_model_does(rig: Rig[MatmulConfig]) -> None:
    driver = Driver(rig, idle=0, stall=0)
    for step, kind in enumerate(KINDS * 25):
        a, b, c = corner_step(rig.rng, driver.geometry.rows, driver.geometry.columns, kind)
        x, y = (Operand((m.view(np.uint32) >> 16).astype(np.uint16)) for m in (a, b))  # Keeps NaNs' bits.
        _send_step(driver, step % rig.config.sets, x, y, c)


@case(cycles=40_000)
async def widens_every_cfloat8_code_at_every_bias(rig: Rig[MatmulConfig]) -> None:
    """An identity matrix shows the other operand: all codes as B, and a sample as A."""
    driver = Driver(rig, idle=0, stall=0)
    rows, columns, sets = driver.geometry.rows, driver.geometry.columns, rig.config.sets
    left, right = (operand(np.eye(*shape, dtype=np.float32)) for shape in ((rows, TERMS), (TERMS, columns)))
    for format, bias in product(_CFLOAT8, BIASES):
        codes = rig.rng.permutation(256).astype(np.uint8)
        for step, b in enumerate(codes.reshape(-1, TERMS, columns)):
            driver.send(Command(Op.MULTIPLY, step % sets, a=left, b=Operand(b, format, bias)))
            driver.send(Command(Op.DRAIN, step % sets, range(TERMS)))
        if bias % 8 == 7:
            a = Operand(codes.reshape(-1, TERMS)[:rows], format, bias)
            driver.send_all([Command(Op.MULTIPLY, 0, a=a, b=right), Command(Op.DRAIN, 0, driver.every_row)])
    for format in _CFLOAT8:  # Only a sum of five −0 shows that −0 keeps its sign.
        minus_zero = operand(np.full((rows, TERMS), -0.0, np.float32), format, 0)
        _send_step(driver, 0, minus_zero, right, np.full((rows, columns), -0.0, np.float32))


@case(cycles=100_000)
async def any_command_order_gives_the_models_result(rig: Rig[MatmulConfig]) -> None:
    """Each stream in turn is the slow one. `idle` is low for as long as a row is owed."""
    driver, owed = Driver(rig), {Op.LOAD: 0, Op.DRAIN: 0}
    moved = {Op.LOAD: rig.monitor("load"), Op.DRAIN: rig.monitor("o")}

    def check_status() -> None:
        assert not rig.read("refused"), "a legal command was refused"
        if rig.read("idle"):
            assert all(len(moved[op].beats) - moved[op].transferred == owed[op] for op in owed), (
                "idle too soon"
            )
        if (commands := rig.monitor("i")).transferred and (op := Op(commands.beats[-1]["op"])) in owed:
            owed[op] += commands.beats[-1]["rows"].bit_count()

    rig.each_cycle(check_status)
    for paces in (0, 0, 0), (0, 0.7, 0), (0, 0, 0.7), (0.7, 0, 0), (0.3, 0.3, 0.3):
        driver.commands.idle, driver.loads.idle, driver.sink.stall = paces
        driver.send_all(random_commands(rig.config, rig.rng, 200))
        driver.drain_every_set()
        await rig.drain()
        await rig.step()
        assert rig.read("idle"), "not idle with nothing to do"


@case(cycles=5_000)
async def computes_while_loads_and_drains_are_stuck(rig: Rig[MatmulConfig]) -> None:
    """Twice as many one-row commands as a queue holds then wait their turn, and none is lost."""
    driver = Driver(rig, idle=0, stall=1)
    driver.loads.idle, rows, columns = 1, driver.every_row, driver.geometry.columns
    driver.send_all([_product(driver, 0), Command(Op.DRAIN, 0, rows), Command(Op.CLEAR, 0, rows)])
    driver.send(Command(Op.LOAD, 0, rows[::2], data=_normal(rig, len(rows) // 2, columns)))
    driver.send_all(_product(driver, 1) for _ in range(8))
    await rig.until(lambda: not driver.commands.pending)
    for op in Op.LOAD, Op.DRAIN:
        for step in range(2 * rig.config.sets):
            data = _normal(rig, 1, columns) if op is Op.LOAD else None
            driver.send(Command(op, 1, [step % len(rows)], data=data))
        driver.drain_every_set()
        driver.loads.idle = driver.sink.stall = 1
        await rig.step(50)
        driver.loads.idle = driver.sink.stall = 0
        await rig.drain()


@case(cycles=3_000)
async def keeps_the_documented_timing(rig: Rig[MatmulConfig]) -> None:
    driver = Driver(rig, idle=0, stall=0)
    taken, loaded, drained = (rig.monitor(stream).cycles for stream in ("i", "load", "o"))
    rows, beats = driver.every_row, driver.geometry.beats

    driver.send(Command(Op.LOAD, 0, rows, data=_normal(rig, len(rows), driver.geometry.columns)))
    await rig.drain()
    assert loaded == [taken[-1] + 2 + row for row in rows]
    driver.send(Command(Op.DRAIN, 0, rows))
    await rig.drain()
    assert drained == [taken[-1] + 3 + row for row in rows]
    driver.send_all([_product(driver, 0), Command(Op.DRAIN, 0, [0])])
    await rig.drain()
    assert drained[-1] == taken[-2] + beats + 6

    for ways in range(1, rig.config.sets + 1):
        driver.send_all(_product(driver, step % ways) for step in range(4 * ways + 1))
        await rig.drain()
        assert taken[-1] - taken[-1 - ways] == max(ways * beats, STAGES)
        await rig.until(lambda: rig.read("idle"))
    driver.drain_every_set()


@case(cycles=10_000, when=_has_masked_products)
async def a_masked_product_leaves_the_other_rows_alone(rig: Rig[MatmulConfig]) -> None:
    """A has NaNs in those rows. They hold any bits, or are blank with old sums behind them."""
    driver = Driver(rig, idle=0, stall=0)
    every_row, columns = driver.every_row, driver.geometry.columns
    masks = [[], *([row] for row in every_row), *([n for n in every_row if n != row] for row in every_row)]
    for step, (rows, blank) in enumerate(product(masks, (False, True))):
        index = step // 2 % rig.config.sets
        a = np.full((len(every_row), TERMS), np.nan, np.float32)
        a[rows] = _normal(rig, len(rows), TERMS)
        c = rig.rng.integers(2**32, size=(len(every_row), columns), dtype=np.uint32).view(np.float32)
        c[rows] = _normal(rig, len(rows), columns)
        driver.send(
            Command(Op.CLEAR, index, every_row) if blank else Command(Op.LOAD, index, every_row, data=c)
        )
        driver.send(replace(_masked_product(driver, index, rows), a=operand(a)))
        driver.send(Command(Op.DRAIN, index, every_row))


@case(cycles=10_000, when=_has_masked_products)
async def a_masked_product_ends_with_its_last_beat(rig: Rig[MatmulConfig]) -> None:
    driver = Driver(rig, idle=0, stall=0)
    taken, drained = (rig.monitor(stream).cycles for stream in ("i", "o"))
    for rows in (*([row] for row in driver.every_row), driver.every_row):
        beats = beats_of(rig.config, Op.MULTIPLY_ADD_MASKED, rows)
        driver.send_all([_masked_product(driver, 0, rows), Command(Op.DRAIN, 0, [0])])
        await rig.drain()
        assert drained[-1] == taken[-2] + beats + 6
        for ways in range(1, rig.config.sets + 1):
            driver.send_all(_masked_product(driver, step % ways, rows) for step in range(3 * ways + 1))
            await rig.drain()
            assert taken[-1] - taken[-1 - ways] == max(ways * beats, STAGES)
            await rig.until(lambda: rig.read("idle"))
    driver.send_all(_masked_product(driver, 0, []) for _ in range(4))
    await rig.drain()
    assert taken[-1] - taken[-4] == 3, "a product of no rows took the lanes"
    driver.drain_every_set()


@case(cycles=5_000)
async def refuses_illegal_commands_and_changes_nothing(rig: Rig[MatmulConfig]) -> None:
    driver, pulses = Driver(rig), []
    rig.each_cycle(lambda: rig.read("refused") and pulses.append(rig.cycle))
    formats = sorted(set(range(16)) - {format.value for format in OPERAND_FORMATS})
    legal_ops = {op.value for op in (*driver.geometry.products, Op.CLEAR, Op.LOAD, Op.DRAIN)}
    mistakes = [{"op": op} for op in range(8) if op not in legal_ops]
    mistakes += [{"op": op, "set": index} for op in Op for index in range(rig.config.sets, 2**SET_BITS)]
    mistakes += [
        {"op": op, field: code}
        for op, field, code in product(driver.geometry.products, ("a_format", "b_format"), formats)
    ]
    for mistake in mistakes:
        driver.send(legal := _product(driver, 0))
        driver.commands.send(payload(legal) | {"rows": 1} | mistake)
    driver.drain_every_set()
    await rig.drain()
    assert pulses == [cycle + 1 for cycle in rig.monitor("i").cycles[1 : 2 * len(mistakes) : 2]]


@case(cycles=20_000)
async def a_reset_in_mid_traffic_clears_every_set(rig: Rig[MatmulConfig]) -> None:
    driver = Driver(rig)
    for _ in range(8):
        driver.send_all(random_commands(rig.config, rig.rng, 40))
        await rig.step(int(rig.rng.integers(10, 60)))
        await driver.reset()
        await rig.step()
        assert rig.read("idle"), "not idle after a reset"
        driver.send(_product(driver, 0))
        driver.drain_every_set()
        await rig.drain()
