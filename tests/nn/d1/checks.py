"""What the tests of the D1's compiler ask of any model."""

import numpy as np
from error_bounds import assert_within, bounded, output_bounds
from evaluate import widened
from hazards import check_plan

from dojix.hw.numeric.formats import Format
from dojix.sim.nn.d1.elements import to_storage
from dojix.sim.nn.d1.golden import Watch, run_golden
from dojix.sim.nn.d1.launch import machine_of
from dojix.sim.nn.d1.lowering.top import lower
from dojix.sim.nn.d1.planning.top import plan

ROUNDING = 1e-4


def lowered_for(model, inputs, device, format=Format.BFLOAT16):
    return lower(model.source.graph(inputs), format, model.constants, len(device.nodes))


def checked_plan(model, inputs, device, format=Format.BFLOAT16):
    lowered, machine = lowered_for(model, inputs, device, format), machine_of(device)
    planned = plan(lowered, machine)
    check_plan(planned, machine, lowered)
    return planned


def checked_outputs(model, inputs, device, backend="golden"):
    """The outputs, once they agree with onnxruntime's.

    The bounds on those grow with each product. So each operator is also checked alone, against float64, on
    the operands that the golden back end has for it.
    """
    outputs, _ = model.run(device, inputs, backend=backend, compare=False)
    graph = model.source.graph(inputs)
    bounds = output_bounds(graph, inputs, ROUNDING)
    for name, wanted in model.reference(inputs).items():
        assert outputs[name].dtype == wanted.dtype, name
        assert_within(outputs[name], wanted, 1.01 * bounds[name], name)  # onnxruntime has errors too.

    def watch(operator):
        def look(found, *operands):
            exact = [np.broadcast_to(0.0, x.shape) for x in operands]
            wanted, bound = bounded(operator, [widened(x) for x in operands], exact, ROUNDING)
            assert_within(found, wanted, bound, f"{operator.name} ({operator.kind})")
            for name, tensor in graph.outputs.items():
                if tensor is operator.output:
                    assert_within(outputs[name], found, 0, name)

        return Watch((operator.output, *operator.inputs), look)

    arrays = {name: to_storage(name, np.asarray(inputs[name])) for name in graph.inputs}
    run_golden(lowered_for(model, inputs, device), arrays, map(watch, graph.operators))
    return outputs
