"""What the vector functions' inits leave in Blackhole's vector unit, and what each function needs of it.

Dojix's own functions load what they need at each call. The headers name a `VectorSetup` in the NOTE of
each init and in the tag of each function, and the host keeps the state that a card would have.
"""

from collections.abc import Mapping
from enum import Enum, IntEnum
from typing import NamedTuple

from .plan import Release


class State(Enum):
    """A part of the unit that outlasts a function. Its value is for messages."""

    CONSTANT_0 = "programmable constant 0"
    CONSTANT_1 = "programmable constant 1"
    CONSTANT_2 = "programmable constant 2"
    TABLE = "lookup table"
    """It is in the general registers, so nearly any other use of the unit overwrites it."""
    MACROS = "load macros"
    REPLAY = "replay buffer"
    """Its lower half."""
    UPPER_REPLAY = "replay buffer's upper half"
    """It is meant for the matrix unit."""
    STEP = "address modifier 6"
    """The rows of Dst to move on by, after a store."""
    NO_STEP = "address modifier 7"
    """It is 0 from reset and after every init, and nearly every function counts on that."""


Contents = Mapping[State, str | int]
"""What parts hold. Those that hold the same have the same value here."""
_NOTHING: Contents = {}


class Setup(NamedTuple):
    """An init, and the functions that go with it."""

    needs: Contents = _NOTHING
    """What the init leaves and the functions read."""
    also: Contents = _NOTHING
    """What else the init leaves."""
    spoils: tuple[State, ...] = ()
    """What the functions overwrite, beside the table."""
    arguments: str = ""
    """The init's template arguments, where its defaults will not do."""


def _constants(*values: str | int) -> Contents:
    return dict(zip((State.CONSTANT_0, State.CONSTANT_1, State.CONSTANT_2), values, strict=False))


def _own_constants(name: str, count: int = 3) -> Contents:
    return _constants(*[name] * count)


def _macros(name: str) -> Contents:
    return {State.MACROS: name, **_STEP}


_STEP: Contents = {State.STEP: 2}
_TWO = _constants(2)
"""For Newton's steps towards a reciprocal."""
_ROUNDING = _own_constants("rounding to BF16")
_POWER = _constants("log2 e", -127, "NaN")
_CLAMPED_EXP: Contents = {**_constants("scale", "bias", "clamp"), State.MACROS: "clamped exp"}
_UNCLAMPED_EXP: Contents = {**_constants("scale", "bias", "shift"), State.MACROS: "exp", State.REPLAY: "exp"}
_UPPER_EXP: Contents = {State.UPPER_REPLAY: "exp"}
_UNCLAMPED = "<true, scale, InputClamping::None>"
_SAME = "<the same arguments>"

_V0_81: Mapping[str, Setup] = {
    "PLAIN": Setup(),
    "STEPPING": Setup(_STEP),
    "ONLY_STEPPED": Setup(also=_STEP),
    "NEWTON": Setup(_TWO),
    "NOT_APPROXIMATE": Setup(_TWO, arguments="<false>"),
    # Exponentials and logarithms. A NARROW form is for a 16-bit Dst, and a WIDE one for a 32-bit.
    "EXP_NARROW": Setup({**_constants("log2 e", "exp"), **_STEP}, spoils=(State.REPLAY,)),
    "EXP_WIDE": Setup(also=_TWO),
    "EXP_CLAMPED": Setup(_CLAMPED_EXP, arguments="<true>"),
    "EXP_UNCLAMPED": Setup(_UNCLAMPED_EXP, _UPPER_EXP, (State.NO_STEP,), _UNCLAMPED),
    "EXP_UNCLAMPED_TILE": Setup({**_UNCLAMPED_EXP, **_UPPER_EXP}, {}, (State.NO_STEP,), _UNCLAMPED),
    "EXP2_NARROW": Setup(),
    "EXP2_WIDE": Setup(_own_constants("exp2")),
    "EXPM1_NARROW": Setup(_constants("log2 e", "-ln 2", "narrow expm1")),
    "EXPM1_WIDE": Setup(_constants("log2 e", "wide expm1", "1/6")),
    "LOG_NARROW": Setup(_constants("ln 2", "narrow log", "narrow log")),
    "LOG_WIDE": Setup(_constants("ln 2", "wide log", "wide log")),
    "XLOGY": Setup(_constants("ln 2", "xlogy", "xlogy")),
    "LOGADDEXP_NARROW": Setup({**_own_constants("logaddexp"), **_STEP}),
    "LOGADDEXP_WIDE": Setup({**_constants("ln 2", "wide log", "wide log"), **_STEP}),
    "POWER_NARROW": Setup(_constants("log2 e", -127), _POWER),
    "POWER_WIDE": Setup(_constants("log2 e"), _POWER),
    "POWER_BINARY": Setup(_constants("log2 e", -127)),
    # Reciprocals, roots and the like.
    "RECIP_APPROXIMATE": Setup(_macros("approximate recip"), _TWO, arguments=_SAME),
    "RECIP_NARROW": Setup(_macros("narrow recip"), _TWO),
    "RECIP_WIDE": Setup({**_macros("wide recip"), State.REPLAY: "recip"}, _TWO),
    "ROOT_APPROXIMATE": Setup(_own_constants("approximate root", 2)),
    "ROOT": Setup(_own_constants("root")),
    "SQUARE_NARROW": Setup({**_ROUNDING, State.STEP: 4}),
    "SQUARE_WIDE": Setup({State.STEP: 4}, _ROUNDING),
    "SIN": Setup(_constants("sin", "sin", "1/pi")),
    "COS": Setup(_constants("cos", "cos", "1/pi")),
    "TAN": Setup(_own_constants("tan")),
    "ATAN_WIDE": Setup({State.CONSTANT_1: "atan", State.CONSTANT_2: "atan"}),
    "SINH": Setup(_constants("log2 e", "sinh", "sinh")),
    "COSH": Setup(_constants("log2 e", "cosh", "cosh")),
    "CBRT": Setup(_own_constants("cbrt")),
    "DIVISOR": Setup(_own_constants("divisor", 2)),
    "MAC": Setup({State.REPLAY: "mac", **_STEP}, arguments=_SAME),
    # Activations.
    "GELU_TANH_FAST": Setup(_own_constants("fast gelu"), arguments="<true>"),
    "XIELU": Setup(_constants("log2 e", "xielu", "xielu")),
    "GELU_TABLE": Setup({**_constants("1/2"), State.TABLE: "gelu"}),
    "SIGMOID_TABLE": Setup({State.TABLE: "sigmoid"}, arguments="<true>"),
    "TANH_TABLE": Setup({State.TABLE: "tanh"}, arguments="<true>"),
    "TANH_NARROW": Setup(_own_constants("narrow tanh")),
    "TANH_WIDE": Setup(_constants("2 log2 e", "-ln 2", "1/6")),
    "TANH_DERIVATIVE": Setup(_own_constants("tanh's derivative")),
    "HARDSIGMOID": Setup(_constants("1/6", "1/2")),
    "RELU_MAX": Setup(spoils=(State.CONSTANT_1,)),
    "CLAMP": Setup(spoils=(State.CONSTANT_0,)),
    # Selections.
    "UNARY_MAX": Setup(_macros("unary max"), spoils=(State.CONSTANT_0,)),
    "UNARY_MIN": Setup(_macros("unary min"), spoils=(State.CONSTANT_0,)),
    "BINARY_MAX": Setup(_macros("max")),
    "BINARY_MIN": Setup(_macros("min")),
    "ISCLOSE": Setup(_constants("isclose")),
    "SIGNBIT": Setup(_macros("signbit")),
    "WHERE": Setup(_macros("where"), spoils=(State.REPLAY,)),
    # Integers and casts.
    "MAX_INT": Setup(_macros("signed max"), spoils=(State.REPLAY,)),
    "MIN_INT": Setup(_macros("signed min"), spoils=(State.REPLAY,)),
    "MAX_UINT": Setup(_macros("unsigned max"), spoils=(State.REPLAY,)),
    "MIN_UINT": Setup(_macros("unsigned min"), spoils=(State.REPLAY,)),
    **{
        name: Setup(_macros(name), spoils=(State.CONSTANT_0,))
        for name in ("UNARY_MAX_INT", "UNARY_MIN_INT", "UNARY_MAX_UINT", "UNARY_MIN_UINT")
    },
    "SIGNBIT_INT": Setup(_macros("integer signbit")),
    "DIVIDE_INT": Setup(_constants(1 << 33)),
    "GCD": Setup({State.REPLAY: "gcd"}),
    "LCM": Setup({State.REPLAY: "gcd", **_own_constants("lcm", 2)}),
    "QUANTISE": Setup({State.REPLAY: "quantisation", **_STEP}),
    "MUL_INT": Setup(_macros("integer product"), arguments=_SAME),
    "CAST_TO_INTEGER": Setup(_STEP, arguments=_SAME),
    "CAST_FLOAT_NARROW": Setup({**_ROUNDING, **_STEP}, arguments=_SAME),
    "CAST_INT_NARROW": Setup({**_constants(-31), **_macros("signed to BF16")}, arguments=_SAME),
    "CAST_INT_WIDE": Setup({**_constants(-31), **_macros("signed to FP32")}, arguments=_SAME),
    "CAST_UINT_NARROW": Setup({**_constants(-31), **_macros("unsigned to BF16")}, arguments=_SAME),
    "CAST_UINT_WIDE": Setup({**_constants(-23, 1 << 23), **_macros("unsigned to FP32")}, arguments=_SAME),
    # Reductions. A maximum or a minimum along the rows needs nothing.
    "REDUCE_SUM": Setup({State.REPLAY: "sum"}, arguments=_SAME),
    "REDUCE_MEAN": Setup({State.REPLAY: "sum", **_constants("1/32")}, arguments=_SAME),
    "REDUCE_MAX": Setup({State.REPLAY: "swaps", State.MACROS: "reduce max", State.STEP: 16}, arguments=_SAME),
    "REDUCE_MIN": Setup({State.REPLAY: "swaps", State.MACROS: "reduce min", State.STEP: 16}, arguments=_SAME),
    "REDUCE_INT_SUM": Setup({State.REPLAY: "integer sum"}, arguments=_SAME),
    "REDUCE_INT_EXTREME": Setup({State.REPLAY: "integer swaps"}, arguments=_SAME),
    # Others that work across lanes.
    "TOPK": Setup({State.STEP: 32}, spoils=(State.REPLAY, State.UPPER_REPLAY)),
    "MAX_POOL": Setup({State.REPLAY: "max pool"}, arguments=_SAME),
    "WELFORD": Setup({State.REPLAY: "Welford"}),
    "CUMSUM": Setup({State.REPLAY: "cumulative sum"}),
    "BROADCAST_COLUMN": Setup({State.REPLAY: "broadcast"}),
    "RANDOM": Setup(_STEP, spoils=(State.REPLAY,)),
}
_V0_67: Mapping[str, Setup] = {
    **_V0_81,
    **dict.fromkeys(("STEPPING", "NOT_APPROXIMATE", "RELU_MAX", "SIGNBIT"), Setup()),
    **dict.fromkeys(("SQUARE_NARROW", "SQUARE_WIDE"), Setup()),
    **{name: _V0_81[name]._replace(also={}) for name in ("RECIP_APPROXIMATE", "RECIP_NARROW", "RECIP_WIDE")},
    **dict.fromkeys(("SIGNBIT_INT", "QUANTISE", "RANDOM"), Setup()),
    "EXP_NARROW": Setup(also=_TWO),
    "EXP2_WIDE": Setup(_own_constants("exp2", 1)),
    "EXP2_NARROW": Setup(_own_constants("exp2", 1)),
    "EXPM1_NARROW": Setup(also=_own_constants("narrow expm1")),
    "LOG_WIDE": Setup(_constants(2, "wide log", "wide log")),
    "TANH_WIDE": Setup(_TWO),
    "CAST_FLOAT_NARROW": Setup({**_own_constants("cast", 2), **_macros("FP32 to BF16")}, arguments=_SAME),
    "CAST_UINT_WIDE": Setup({**_constants(-31), **_macros("unsigned to FP32")}, arguments=_SAME),
}

VectorSetup = IntEnum("VectorSetup", list(_V0_81), start=0)
SETUPS = {
    release: [setups[each.name] for each in VectorSetup]
    for release, setups in ((Release.V0_67, _V0_67), (Release.V0_81, _V0_81))
}
"""For each release, by the number of the `VectorSetup`."""
