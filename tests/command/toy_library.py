"""A Liberty library of a few cells, whose delays depend on nothing, so that a test can add them up."""

GATE_PS, CLOCK_TO_Q_PS, SETUP_PS = 10, 50, 20
FLIP_FLOP_AREA, CLOCK_GATE_AREA = 8, 5
GATES = {
    "BUF": (2, "A", "A"),
    "INV": (1, "A", "!A"),
    "NAND": (2, "AB", "!(A&B)"),
    "NOR": (2, "AB", "!(A|B)"),
    "AND": (3, "AB", "A&B"),
    "XOR": (4, "AB", "A^B"),
}
"""Each one's area, inputs and function."""

VERILOG = """
module DFF(input CK, D, output reg Q); always @(posedge CK) Q <= D; endmodule
module ICG(input CK, E, output G); reg open; always @* if (!CK) open = E; assign G = CK & open; endmodule
""" + "".join(
    f"module {name}(input {', '.join(pins)}, output Y); assign Y = {function}; endmodule\n"
    for name, (_, pins, function) in GATES.items()
)


def _table(kind, value):
    return f'{kind}(grid) {{ values("{value}, {value}", "{value}, {value}"); }}\n'


def _arc(pin, delay, kind=""):
    tables = [_table(kind, delay) for kind in ("cell_rise", "cell_fall")]
    tables += [_table(kind, delay / 10) for kind in ("rise_transition", "fall_transition")]
    return f'timing() {{ related_pin : "{pin}"; {kind}\n{"".join(tables)}}}\n'


def _setup(time):
    tables = "".join(_table(kind, time) for kind in ("rise_constraint", "fall_constraint"))
    return (
        f'timing() {{ related_pin : "CK"; timing_type : setup_rising;\n{tables.replace("grid", "check")}}}\n'
    )


def _input(name, more=""):
    return f"pin({name}) {{ direction : input; capacitance : 0.001; {more}}}\n"


def _cells(unit):
    """`unit` is the library's unit of time, in picoseconds."""
    for name, (area, pins, function) in GATES.items():
        arcs = "".join(_arc(pin, GATE_PS / unit) for pin in pins)
        output = f'pin(Y) {{ direction : output; function : "{function}";\n{arcs}}}\n'
        yield name, f"area : {area};\n{''.join(map(_input, pins))}{output}"
    launch = _arc("CK", CLOCK_TO_Q_PS / unit, "timing_type : rising_edge;")
    yield (
        "DFF",
        f'area : {FLIP_FLOP_AREA}; ff(IQ, IQN) {{ clocked_on : "CK"; next_state : "D"; }}\n'
        + _input("CK", "clock : true;")
        + _input("D", _setup(SETUP_PS / unit))
        + f'pin(Q) {{ direction : output; function : "IQ";\n{launch}}}\n',
    )
    # A real gate has several arcs, so that its delay is a range.
    through = "".join(
        _arc("CK", delay / unit, f'timing_sense : positive_unate; when : "{when}";')
        for when, delay in (("E", GATE_PS), ("!E", 4 * GATE_PS))
    )
    yield (
        "ICG",
        f"area : {CLOCK_GATE_AREA}; clock_gating_integrated_cell : latch_posedge;\n"
        + _input("CK", "clock : true; clock_gate_clock_pin : true;")
        + _input("E", f"clock_gate_enable_pin : true; {_setup(SETUP_PS / unit)}")
        + f"pin(G) {{ direction : output; clock_gate_out_pin : true;\n{through}}}\n",
    )


def liberty(*, without=(), time_unit="1ps", name="toy"):
    unit = {"1ps": 1, "1ns": 1000}[time_unit]
    slews = f'"{1 / unit}, {1000 / unit}"'
    cells = "".join(f"cell({cell}) {{\n{body}}}\n" for cell, body in _cells(unit) if cell not in without)
    thresholds = {"input_threshold": 50, "output_threshold": 50}
    thresholds |= {"slew_lower_threshold": 10, "slew_upper_threshold": 90}
    levels = "".join(f"{k}_pct_{edge} : {v};\n" for k, v in thresholds.items() for edge in ("rise", "fall"))
    return f"""library({name}) {{
delay_model : table_lookup; time_unit : "{time_unit}"; capacitive_load_unit(1, pf);
{levels}lu_table_template(grid) {{
  variable_1 : input_net_transition; variable_2 : total_output_net_capacitance;
  index_1({slews}); index_2("0.001, 1");
}}
lu_table_template(check) {{
  variable_1 : constrained_pin_transition; variable_2 : related_pin_transition;
  index_1({slews}); index_2({slews});
}}
{cells}}}
"""
