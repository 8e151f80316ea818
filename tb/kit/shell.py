"""A block with the larger blocks inside it stubbed out, so that a test can play their parts.

What is left is the block's own wiring and glue, as emitted. The stubs' pins can take values that the real
blocks seldom or never give them, such as an address with its top bit set, and the model is quick to build.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...sim.verilog.emit import CLOCK, Design, Module, class_path
from ...sim.verilog.ports import Port

_INSTANCE = "block"


def _declaration(name: str, ports: tuple[Port, ...]) -> str:
    lines = (
        f"  {'output' if port.output else 'input'} wire [{port.width - 1}:0] {port.name}" for port in ports
    )
    return f"/* verilator coverage_off */\nmodule {name} (\n" + ",\n".join(lines) + "\n);\n"


def _stub(module: Module) -> Module:
    text = _declaration(module.name, module.ports) + "endmodule\n"
    return replace(module, probes=(), children={}, memories={}, text=text)


class Shell:
    """The `top` of a case that runs on the block with every instance of the components `stubbed` emptied.

    Each pin of a stub is a port, named `<instance>__<pin>`, and the block's probes are ports too. None is
    a stream to the rig, so no handshake rule is checked unless the case does so.
    """

    __name__ = "Shell"

    def __init__(self, *stubbed: type) -> None:
        self._stubbed = {class_path(component) for component in stubbed}

    def _instances(self, design: Design) -> Iterator[tuple[tuple[str, ...], Module]]:
        """Those that are not inside a stub, by their paths."""
        for path, module in design.instances.items():
            parents = (design.instances[path[:depth]] for depth in range(len(path)))
            if not any(parent.component in self._stubbed for parent in parents):
                yield path, module

    def kept(self, design: Design) -> set[str]:
        """The names of the modules that keep their logic."""
        return {module.name for _, module in self._instances(design) if module.component not in self._stubbed}

    def around(self, design: Design) -> Design:
        """Stubs out the block's `design`, under a new top that reaches the pins by hierarchical names."""
        top = design.top
        ports = [*top.ports, *top.probes]
        connections = ", ".join(f".{port.name}({port.name})" for port in top.ports)
        body = [f"{top.name} {_INSTANCE} ({connections});"]
        body += [f"assign {probe.name} = {_INSTANCE}.{probe.name};" for probe in top.probes]
        stubs = {}
        for path, module in self._instances(design):
            if module.component not in self._stubbed:
                continue
            stubs[module.name] = _stub(module)
            for pin in (pin for pin in module.ports if pin != CLOCK):
                outer = f"{'_'.join(path)}__{pin.name}"
                inner = ".".join((_INSTANCE, *path, pin.name))
                ports.append(replace(pin, name=outer, output=not pin.output))
                body.append(f"assign {inner} = {outer};" if pin.output else f"assign {outer} = {inner};")

        name = f"{top.name}_shell"
        plain = tuple(replace(port, group="", field=port.name, payload=False) for port in ports)
        text = _declaration(name, plain) + "".join(f"  {line}\n" for line in body) + "endmodule\n"
        shell = Module(name, class_path(Shell), "", plain, (), {_INSTANCE: top.name}, {}, text)
        kept = self.kept(design)
        logic = {name: module for name, module in design.modules.items() if name in kept}
        return Design({**stubs, **logic, name: shell})
