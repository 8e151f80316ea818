"""Lets a repeated component become one Verilog module, where Amaranth would write one for each instance."""

from abc import ABC, abstractmethod
from typing import Any

from amaranth import Elaboratable, Fragment
from amaranth.lib import wiring


class ModuleLibrary(ABC):
    """The platform that the Verilog emitter elaborates with."""

    @abstractmethod
    def instance(self, component: wiring.Component) -> Fragment:
        """An `Instance` of `component`'s module, which is converted the first time that it is seen."""


class Macro(wiring.Component):
    """A memory that a user may swap for a hard macro. Synthesis keeps it as a black box."""

    purpose: str = ""
    """Ends its module's name, as `icache_ram` does in `dojix_d1_node_icache_ram`. Or else its class does."""


class _Shared(Elaboratable):
    """Elaborates to an instance of a library's module or, with no library, to the component itself."""

    def __init__(self, component: wiring.Component) -> None:
        self.shared_component = component

    def elaborate(self, platform: object) -> Any:  # The stubs allow neither result, though Amaranth does.
        if isinstance(platform, ModuleLibrary):
            return platform.instance(self.shared_component)
        return self.shared_component


def shared(component: wiring.Component) -> _Shared:
    """Use as `m.submodules.lane = shared(lane)`. Anywhere but in the emitter it is a plain submodule.

    Two components share a module when their classes, their ports and the `repr` of their other
    attributes are equal. The component must talk through its signature alone and use the `sync`
    domain. `EnableInserter` does not reach inside it.
    """
    return _Shared(component)
