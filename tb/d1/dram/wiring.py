"""The wiring of the port's router, with that router stubbed out."""

from ....hw.config import DramConfig
from ....hw.d1.dram.top import LINKS
from ....hw.noc.router.top import Router
from ...kit import Rig, case
from ...kit.connectivity import Connectivity
from ...kit.shell import Shell


@case(cycles=500, top=Shell(Router))
async def its_router_is_in_the_column_beyond_the_mesh(rig: Rig[DramConfig]) -> None:
    table = Connectivity(rig)
    for name in ("y", "rows", "now", *LINKS):
        table.wire(f"router__{name}", name)
    table.wire("router__x", "columns")
    table.derive("router__columns", lambda values: values["columns"] + 1)
    for name in table.fields("router_fault"):
        table.wire(f"router_fault{name}", f"router__fault{name}")
    for name in table.matching("router__(east_in_flit_.*|east_out_credit_.*|fault_clear)"):
        table.tie(name, 0)
    # The other tests check what lies behind its local link.
    await table.check(300, others="router__local_.*|axi_.*|counters_.*|transferred_.*|idle")
