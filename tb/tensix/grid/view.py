"""What the waves of `tensix_grid` open on: its first DRAM bank, and its first two cores."""

from ....hw.config import TensixGridConfig
from ....hw.tensix.grid.floorplan import Place, floorplan
from ...kit.view import Row, Section, row, signals
from ..core.view import processor_states
from ..view import bf16_elements

CORES_SHOWN = 2


def _core(core: Place, place: Place) -> list[Row]:
    label, path = "{},{} ".format(*core), "place_{}_{}.".format(*place)
    return [
        row(f"{label}start", "core_{}_{}_start".format(*core), text=lambda mask: mask or None),
        *processor_states(path, label),
        *(row(f"{label}{stage}", f"{path}summary_{stage}_active") for stage in ("unpack", "matrix", "pack")),
    ]


def view(config: TensixGridConfig) -> list[Section]:
    bank = [
        *signals("bank_0_arvalid", "bank_0_rvalid"),
        bf16_elements("read", "bank_0_rdata", 1, hold=True),
        *signals("bank_0_wvalid"),
        bf16_elements("written", "bank_0_wdata", 1, hold=True),
        *signals("bank_0_bvalid"),
    ]
    cores = list(floorplan(config).cores.items())[:CORES_SHOWN]
    return [
        ("DRAM bank 0", bank if config.dram_banks else []),
        *(("Core {},{}".format(*core), _core(core, place)) for core, place in cores),
        ("Grid", signals("host_request_valid", "idle")),
    ]
