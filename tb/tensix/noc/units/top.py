"""A top level with one NoC interface and one client unit, unconnected, for their unit tests."""

from .....hw.config import TensixNocConfig
from .....hw.tensix.noc.client import ClientUnit
from .....hw.tensix.noc.interface import NocInterface
from .....hw.tensix.noc.top import READ_PORTS
from .....hw.tensix.noc_ports import l1_config
from ....kit.side_by_side import SideBySide


class Units(SideBySide):
    def __init__(self, config: TensixNocConfig) -> None:
        writers = len(l1_config(config).ports) - len(READ_PORTS)
        super().__init__(interface=NocInterface(config), client=ClientUnit(config, writers=writers))
