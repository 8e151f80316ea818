"""A unit test of the loop nest. Alone it gives a chunk a cycle, so the largest sizes can run to their end."""

from itertools import product

from ....hw.config import MatmulAxiConfig
from ....hw.numeric.matmul_axi.planner import Planner
from ....hw.numeric.matmul_axi.registers import LARGEST_SIZE
from ....sim.golden.matmul.peripheral import Job, Matrix
from ...kit import case
from ...kit.side_by_side import SideBySide
from .host import AxiRig
from .jobs import BF16, FP32, Jobs
from .regression import SMALL


class LonePlanner(SideBySide):
    """The top level for this test."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        super().__init__(unit=Planner(config))


@case(cycles=30_000, top=LonePlanner, when=lambda config: config == SMALL)
async def the_largest_sizes_are_covered_chunk_by_chunk(rig: AxiRig) -> None:
    random, bits = rig.new_random(), rig.config.address_bits
    steps = Jobs(rig.config, random).block
    for sizes in ((LARGEST_SIZE, 1, 2), (3, LARGEST_SIZE, 4), (5, 6, LARGEST_SIZE), (100, 90, 110)):
        a, b, c = (
            Matrix(random.getrandbits(bits), random.getrandbits(32), each) for each in (BF16, BF16, FP32)
        )
        job = Job(*sizes, a, b, c)
        pins = {"last_row": job.m - 1, "last_term": job.k - 1, "last_column": job.n - 1}
        pins |= {"mode_a_format": BF16, "mode_b_format": BF16}
        for name, (matrix, _, _) in job.matrices.items():
            pins |= {f"{name}_address": matrix.address, f"{name}_stride": matrix.stride}
        for name, value in pins.items():
            rig.write(f"unit_job_{name}", value)
        for name, value in {"clear": 1, "o_ready": 0}.items():
            rig.write(f"unit_{name}", value)
        await rig.reset()
        for name, value in {"clear": 0, "o_ready": 1}.items():
            rig.write(f"unit_{name}", value)

        rows, terms, columns = (range(0, size, step) for size, step in zip(sizes, steps, strict=True))
        for row, column, term in product(rows, columns, terms):
            await rig.step()
            places = {"a": a.row(row, term), "b": b.row(term, column), "c": c.row(row, column)}
            expected = {name: span.stop % (1 << bits) for name, span in places.items()} | {
                "sizes_last_row": min(job.m - row, rows.step) - 1,
                "sizes_last_column": min(job.n - column, columns.step) - 1,
                "sizes_last_term": min(job.k - term, terms.step) - 1,
                "sizes_opens": term == 0,
                "sizes_closes": term == terms[-1],
            }
            got = rig.monitor("unit_o").beats.pop()
            assert got == expected, f"the chunk at {(row, term, column)} of {sizes} is {got}, not {expected}"
        await rig.step(2)
        assert not rig.monitor("unit_o").beats, f"{sizes} has a chunk too many"
