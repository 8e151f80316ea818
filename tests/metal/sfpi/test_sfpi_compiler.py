"""The passes that follow Clang: random programs against numpy, and what they must refuse."""

import random

import numpy as np
import pytest
from sfpi_runner import ARGUMENT, run_bodies

from dojix.sim import metal

FIRST, SECOND = np.random.default_rng(1).integers(-40, 40, (2, 32, 32)).astype(np.int32)
NAMES = "abcd"


class Drawn:
    """Draws SFPI on four variables. Each piece is its text, and a function that plays it in numpy."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def term(self):
        if self.rng.random() < 0.3:
            number = self.rng.choice([0, 1, -3, 5000, 0x12345, 0x3F800000])
            return f"vInt({number})", lambda state: np.int32(number)
        if self.rng.random() < 0.1:
            return "vInt(k)", lambda state: np.int32(ARGUMENT)
        name = self.rng.choice(NAMES)
        return name, lambda state: state[name]

    def combined(self, first, second, operators):
        op, function = self.rng.choice(list(operators.items()))
        return f"({first[0]} {op} {second[0]})", lambda state: function(first[1](state), second[1](state))

    def value(self):
        if self.rng.random() < 0.2:
            return self.term()
        operators = {"+": np.add, "-": np.subtract, "^": np.bitwise_xor, "&": np.bitwise_and}
        return self.combined(self.term(), self.term(), operators)

    def condition(self, depth=2):
        if depth and self.rng.random() < 0.4:
            operators = {"&&": np.logical_and, "||": np.logical_or}
            return self.combined(self.condition(depth - 1), self.condition(depth - 1), operators)
        name, number = self.rng.choice(NAMES), self.rng.randint(-9, 9)
        operators = {
            "<": np.less,
            ">=": np.greater_equal,
            ">": np.greater,
            "==": np.equal,
            "!=": np.not_equal,
        }
        return self.combined((name, lambda state: state[name]), (number, lambda state: number), operators)

    def block(self, depth):
        pieces = [self.statement(depth) for _ in range(self.rng.randint(1, 3))]
        return " ".join(text for text, _ in pieces), lambda *arguments: [run(*arguments) for _, run in pieces]

    def statement(self, depth):
        kinds = [self.assignment, self.temporary, self.branch, self.branch, self.scalar_control]
        return self.rng.choice(kinds if depth else kinds[:2])(depth - 1)

    def assignment(self, depth):
        name, (text, value) = self.rng.choice(NAMES), self.value()
        return f"{name} = {text};", lambda s, lanes: s.update({name: np.where(lanes, value(s), s[name])})

    def temporary(self, depth):
        name, (first, one), (second, other) = self.rng.choice(NAMES), self.value(), self.term()
        text = f"{{ vInt t; t = {first}; t -= {second}; {name} = t; }}"
        return text, lambda s, lanes: s.update(
            {name: np.where(lanes, np.subtract(one(s), other(s)), s[name])}
        )

    def branch(self, depth):
        arms = [(self.condition(), self.block(depth)) for _ in range(self.rng.randint(1, 2))]
        texts = [f"({condition}) {{ {body} }}" for (condition, _), (body, _) in arms]
        text = "v_if" + " v_elseif".join(texts)
        if self.rng.random() < 0.5:
            arms.append((("", lambda state: True), self.block(depth)))
            text += f" v_else {{ {arms[-1][1][0]} }}"

        def run(state, lanes):
            for (_, condition), (_, body) in arms:
                taken = lanes & condition(state)
                body(state, taken)
                lanes = lanes & ~taken

        return f"{text} v_endif;", run

    def scalar_control(self, depth):
        text, body = self.block(depth)
        head, times = self.rng.choice(
            [("for (int n = 0; n < k; n++)", ARGUMENT), ("if (k & 1)", 1), ("if (k & 4)", 0)]
        )
        return f"{head} {{ {text} }}", lambda *arguments: [body(*arguments) for _ in range(times)]


@pytest.fixture(scope="module")
def device(metal_device):
    return metal_device()


@pytest.mark.parametrize(
    ("seeds", "unrolled"),
    [
        (range(12), False),
        (range(12, 18), True),
        *(pytest.param(range(n, n + 20), n % 60 == 0, marks=pytest.mark.soak) for n in range(20, 200, 20)),
    ],
)
def test_random_programs_agree_with_numpy(device, tmp_path, seeds, unrolled):
    bodies, expected = [], []
    for seed in seeds:
        text, run = Drawn(seed).block(depth=2 if unrolled else 3)
        state = {"a": FIRST, "b": SECOND, "c": FIRST ^ SECOND, "d": np.full_like(FIRST, 7)}
        run(state, np.ones((32, 32), bool))
        bodies.append(
            f"vInt a = i, b = j, c = i ^ j, d = 7; {text} return a + (b << 3) + (c << 7) + (d << 11);"
        )
        expected.append(state["a"] + (state["b"] << 3) + (state["c"] << 7) + (state["d"] << 11))
    results = run_bodies(device, tmp_path, bodies, FIRST, SECOND, unrolled=unrolled).view(np.int32)
    for body, want, got in zip(bodies, expected, results, strict=True):
        assert (want == got).all(), body


def live_together(count):
    names = [f"t{n}" for n in range(count - 1)]
    made = "\n".join(f"vInt {name} = i + {n + 1};" for n, name in enumerate(names))
    return f"\n{made}\nreturn i + {' + '.join(names)};"


def test_registers_go_by_liveness_and_all_eight_are_used(device, tmp_path):
    chain = "vInt t0 = i; " + " ".join(f"vInt t{n + 1} = t{n} + j;" for n in range(20)) + " return t20;"
    long, wide = run_bodies(device, tmp_path, [chain, live_together(8)], FIRST, SECOND).view(np.int32)
    assert (long == FIRST + 20 * SECOND).all()
    assert (wide == 8 * FIRST + 28).all()


def test_a_function_of_vectors_is_inlined_even_if_clang_would_not(device, tmp_path):
    before = "[[gnu::noinline]] vInt twice(vInt a, vInt& b) { b += 1; return a + a; }"
    body = "v_if(i > 0) { i = twice(i, j); } v_endif; return i + j;"
    (result,) = run_bodies(device, tmp_path, [body], FIRST, SECOND, before=before).view(np.int32)
    assert (result == np.where(FIRST > 0, 2 * FIRST + 1, FIRST) + SECOND).all()


def test_steps_back_in_dst_do_not_add_up_to_another_instruction(device, tmp_path):
    body = "dst_reg += 2; dst_reg[-2] = i + j; dst_reg += -2; return vInt(dst_reg[0]);"
    (result,) = run_bodies(device, tmp_path, [body], FIRST, SECOND).view(np.int32)
    assert (result == FIRST + SECOND).all()


def test_l_reg_keeps_its_value_until_an_instruction_may_read_it(device, tmp_path):
    work = "dst_reg[96] = vInt(dst_reg[32]) + 70000;"
    between = [f"TTI_SFPNOP; {work}", f"if (k & 1) {work}", f"for (uint32_t n = 0; n < k; n++) {work}"]
    bodies = [
        f"l_reg[LRegs::LReg{n}] = i; {text} TTI_SFPIADD(5, {n}, 7, 5); return vInt(l_reg[LRegs::LReg7]);"
        for text in between
        for n in (0, 1)
    ]
    results = run_bodies(device, tmp_path, bodies, FIRST, SECOND, unrolled=False).view(np.int32)
    assert (results == FIRST + 5).all()


@pytest.mark.parametrize(
    ("body", "culprit", "message"),
    [
        (live_together(9), "vInt t7", "out of vector registers: 9 vectors are live here"),
        ("vInt t[4]; \nt[k] = i;\nreturn t[3];", "t[", "a vector lives only in a register"),
        (
            "\nv_if(i > 0) {" * 9 + "\nv_if(j > 0) {\nj += 1;" + "} v_endif;" * 10 + "return j;",
            "(j > 0)",
            "nest deeper",
        ),
        ("\nl_reg[LRegs(k)] = i;\nreturn j;", "l_reg", "must be known when the kernel is compiled"),
        ("\nl_reg[LRegs::LRegCount] = i;\nreturn j;", "l_reg", "l_reg has 8 registers"),
        ("\nvConstTileId = 3;\nreturn j;", "vConstTileId", "this constant is fixed"),
    ],
    ids=["registers", "memory", "nesting", "unknown_register", "ninth_register", "fixed_constant"],
)
def test_a_refusal_names_the_users_line(device, tmp_path, body, culprit, message):
    with pytest.raises(metal.CompileError, match=message) as caught:
        run_bodies(device, tmp_path, [body], FIRST, SECOND)
    error = next(line for line in str(caught.value).splitlines() if ": error: " in line)
    path, line, _ = error.split(":", 2)
    assert path == str(tmp_path / "functions.h")
    assert culprit in (tmp_path / "functions.h").read_text().splitlines()[int(line) - 1]
