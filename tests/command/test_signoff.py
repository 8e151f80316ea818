"""The sign-off commands pass sound blocks, and can tell when one is not."""

import json
import re
from collections import Counter
from dataclasses import fields, replace
from inspect import getsource
from random import Random

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from dojix.hw.common.queue import BypassQueue
from dojix.hw.common.shared import shared
from dojix.hw.config import ConfigError, ConvertConfig
from dojix.sim.catalogue import BLOCKS
from dojix.sim.synthesis import mutants
from dojix.sim.tools.errors import ToolError
from dojix.sim.verilog.emit import Design, emit
from dojix.sim.verilog.initial_values import without_initial_values
from dojix.sim.verilog.ports import Port
from dojix.tb.harness import discovery, runner
from dojix.tb.harness.simulator import SIMULATORS
from dojix.tb.results import Outcome, Verdict
from dojix.tb.signoff import formal, mutation, scope, sweep
from dojix.tb.signoff.cover_points import POINTS
from dojix.tb.signoff.proofs import common

PARTS = [name for name, block in BLOCKS.items() if block.is_part]
SLOW_PROOFS = ("ecc", "crossbar", "delivery", "pointers", "assignments")
SMALL = ConvertConfig(lanes=3)


def some(names, *, quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.soak) for name in names]


def edited(design, old, new):
    assert old in design.top.text
    top = replace(design.top, text=design.top.text.replace(old, new))
    return Design({**design.modules, top.name: top})


@pytest.mark.parametrize("name", some(formal.PROOFS, quick=formal.PROOFS.keys() - SLOW_PROOFS))
def test_a_proof_holds_and_is_not_vacuous(dojix, name):
    result = dojix("formal", name)
    assert (result.status, result.out.count("PASS")) == (0, 2), result.out + result.err


def test_a_queue_that_drops_a_beat_fails_its_proof(dojix, monkeypatch, tmp_path):
    class Leaky(BypassQueue):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            m.d.comb += self.i.ready.eq(1)
            return m

    monkeypatch.setattr(common, "BypassQueue", Leaky)
    assert dojix("formal", "queue").status == 1
    assert list(tmp_path.glob("build/formal/queue/prove/engine_0/trace*.vcd"))


def test_an_assumption_that_leaves_nothing_fails_the_cover(tmp_path):
    class Starved(common.QueueKeepsOrder):
        def free(self, name, shape=1):
            self.assume((signal := super().free(name, shape)) == 0)
            return signal

    result = formal.prove("starved", formal.models(Starved), tmp_path / "starved")
    assert (result.proved, result.covered) == (True, False)


@pytest.mark.parametrize(
    "block",
    some(BLOCKS, quick=("convert", "sram", "circular_buffer", "tensix_riscv", "tensix_pack", "d1_scalar")),
)
def test_icarus_passes_the_short_test_with_no_initial_values(dojix, block):
    result = dojix("sim", block, "--simulator", "icarus")
    assert result.status == 0, result.out + result.err


def icarus_failure(block, config, design, folder):
    options = {"tests": [runner.SHORT_TEST], "folder": folder, "simulator": SIMULATORS["icarus"]}
    (failure,) = runner.simulate(block, config, design=design, **options).failures
    return failure


def test_icarus_fails_an_x_on_a_valid_output(tmp_path):
    design = edited(
        BLOCKS["convert"].design(SMALL), "assign o_invalid =", "assign o_invalid = 3'bx; wire [2:0] lost ="
    )
    assert "o_invalid is XXX" in icarus_failure("convert", SMALL, design, tmp_path)


def test_icarus_fails_a_block_that_needs_a_memorys_initial_contents(tmp_path):
    """No testbench reads this output."""
    design = BLOCKS["convert"].design(SMALL)
    memory = "reg [0:0] seen [1:0];\n  always @(posedge clk)\n    seen[1] <= 1'b1;\n"
    memory += "\n  initial begin\n    seen[0] = 1'b0;\n    seen[1] = 1'b0;\n  end\n"
    design = edited(design, "\n);\n", f"\n  , output wire unread\n);\n  {memory}  assign unread = seen[0];\n")
    unread = Port("unread", "", "unread", 1, output=True, payload=False, labels={})
    top = replace(design.top, ports=(*design.top.ports, unread))
    assert "unread is X" in icarus_failure(
        "convert", SMALL, Design({**design.modules, top.name: top}), tmp_path
    )


@pytest.mark.parametrize("block", some(BLOCKS, quick=("tensix_unpack",)))
def test_no_register_or_memory_keeps_its_initial_value(block):
    design = BLOCKS[block].design(runner.regression(block)[0])
    before, after = (
        "".join(each.files.values()).splitlines() for each in (design, without_initial_values(design))
    )

    def initialised(lines):
        text = "\n".join(lines)
        return re.findall(r"(?m)^  (?:output )?reg .* = ", text), re.findall(r"initial begin\s+\w+\[", text)

    for name, text in without_initial_values(design).files.items():
        kept = zip(
            text.replace("wire _wake_", "reg _wake_").splitlines()[:-1],
            design.files[name].splitlines(),
            strict=False,
        )
        assert all(old.startswith(new.split(",")[0].rstrip(";")) for new, old in kept), "a line has moved"
    assert any(initialised(before))
    assert not any(initialised(after))


def test_a_block_that_needs_its_initial_values_fails(tmp_path):
    design = edited(BLOCKS["convert"].design(SMALL), "if (rst)", "if (1'h0)")
    options = {"tests": [runner.SHORT_TEST], "folder": tmp_path, "design": design}
    assert "_valid is X" in icarus_failure("convert", SMALL, design, tmp_path)
    assert not all(runner.simulate("convert", SMALL, seed=seed, **options).passed for seed in range(1, 5))


@pytest.mark.parametrize("block", some(BLOCKS, quick=("tensix_pack",)))
def test_coverage_is_enough(dojix, block):
    result = dojix("coverage", block, "--json")
    report = json.loads(result.out)[block]
    assert (result.status, report["cover_points_hit"]) == (0, len(POINTS.get(block, ())))
    assert report["bits"] > report["lines"]


def test_what_a_thin_regression_misses_is_named(dojix, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "plan", lambda block, config: [(config, None, [runner.SHORT_TEST])])
    assert dojix("coverage", "tensix_pack").status == 1
    missed = (tmp_path / "build/coverage/tensix_pack.txt").read_text()
    assert "L1 refuses a write\n" in missed
    assert "dojix_tensix_pack.v:" in missed
    assert re.search(r"dojix_tensix_pack\.v:\d+: writer_refused: 1 bits did not toggle", missed)
    assert "l1_request_valid:" not in missed


def test_mutants_are_caught_and_a_second_run_repeats_none(dojix, monkeypatch):
    first = dojix("mutate", "tensix_pack", "--count", 4, "--seed", 1, "--json")
    report = json.loads(first.out)["tensix_pack"]
    assert report["caught"] >= 2
    assert report["caught"] + report["equivalent"] + report["survived"] == 4
    monkeypatch.delattr(runner, "simulate")
    assert dojix("mutate", "tensix_pack", "--count", 4, "--seed", 1, "--json").out == first.out


def test_a_mutant_whose_simulator_was_killed_gets_no_verdict(monkeypatch, tmp_path):
    campaign = mutation.Campaign("tensix_pack", 4, runner.DEFAULT_SEED)
    monkeypatch.setenv("DOJIX_CACHE", str(tmp_path))
    monkeypatch.setattr(campaign, "_record", lambda group, folder: lambda plusarg: ["test"])

    def simulate(block, config, **_):
        return Outcome(block, config, [Verdict("test", "no result")], tmp_path, stopped=True)

    monkeypatch.setattr(runner, "simulate", simulate)
    with pytest.raises(ToolError, match="killed"):
        list(campaign.run())
    assert not list(tmp_path.glob("verdicts/*/fate"))


@pytest.mark.parametrize(("is_error", "fate"), [(False, "caught"), (True, "crashed")])
def test_only_a_failed_check_is_a_catch(monkeypatch, tmp_path, is_error, fate):
    campaign = mutation.Campaign("tensix_pack", 4, runner.DEFAULT_SEED)
    monkeypatch.setenv("DOJIX_CACHE", str(tmp_path))
    monkeypatch.setattr(campaign, "_record", lambda group, folder: lambda plusarg: ["test"])

    def simulate(block, config, **_):
        return Outcome(block, config, [Verdict("test", "wrong", is_error=is_error)], tmp_path)

    monkeypatch.setattr(runner, "simulate", simulate)
    assert {each for _, each in campaign.run()} == {fate}


def test_a_score_counts_crashes_against_it_and_leaves_equivalents_out():
    fate = mutation.Fate
    score = mutation.Score(Counter({fate.CAUGHT: 90, fate.SURVIVED: 7, fate.CRASHED: 3, fate.EQUIVALENT: 10}))
    assert (score.trials, score.fraction) == (100, 0.9)
    assert score.interval == pytest.approx((0.8256, 0.9448), abs=1e-4)


def test_a_change_to_a_bench_or_its_model_draws_new_mutants(monkeypatch):
    def seed_after_editing(name):
        edit = {name: "# Changed\n"}
        monkeypatch.setattr(
            discovery, "getsource", lambda module: getsource(module) + edit.get(module.__name__, "")
        )
        return mutation.Campaign("tensix_pack", 1).seed

    names = ["", "dojix.tb.tensix.pack.bench", "dojix.tb.kit.streams", "dojix.sim.golden.block_floats"]
    seeds = [seed_after_editing(name) for name in names]
    assert len(set(seeds)) == len(names)
    assert seed_after_editing("dojix.tb.d1.scalar.bench") == seeds[0]


def test_a_nodes_figures_are_for_the_logic_that_no_other_block_has():
    (config, top, _), *_ = runner.plan("d1_node", runner.regression("d1_node")[0])
    modules = scope.own_modules("d1_node", runner.design_for("d1_node", config, top))
    # Its console and its semaphores have RAMs of their own.
    logic = [module for module in modules if not module.component.endswith(".TwoPortRam")]
    folders = {module.component.rsplit(".", 2)[0] for module in logic}
    assert {"dojix.hw.d1", "dojix.hw.d1.dma"} <= folders
    assert not any(re.search("scalar|vector|sram|router|bridge|numeric", folder) for folder in folders)


class Sum(wiring.Component):
    def __init__(self):
        super().__init__({"a": In(2), "b": In(2), "o": Out(3)})

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.o.eq((self.a & 1) + self.b)
        return m


def test_only_a_mutant_that_changes_nothing_is_equivalent():
    design = emit(Sum(), "sum")
    found = mutants.sample(design, [design.top], 100, seed=1)
    at_the_register = [mutant for mutant in found if " on Q[" in mutant.place or " on D[" in mutant.place]
    assert at_the_register
    assert not any(
        mutants.is_equivalent(design, mutant) for mutant in at_the_register if "cnot" not in mutant.place
    )
    assert any(mutants.is_equivalent(design, mutant) for mutant in found)


class HalfRead(wiring.Component):
    """Registers two bits, and reads only the upper one."""

    def __init__(self):
        super().__init__({"i": In(2), "o": Out(1)})

    def elaborate(self, platform):
        m = Module()
        held = Signal(2)
        m.d.sync += held.eq(self.i)
        m.d.comb += self.o.eq(held[1])
        return m


def test_only_a_mutant_on_a_bit_that_nothing_reads_is_unobservable():
    design = emit(HalfRead(), "half")
    found = [
        m for m in mutants.sample(design, [design.top], 200, seed=1) if re.search(r": inv on [DQ]", m.place)
    ]
    on_bit_0 = {mutant for mutant in found if re.search(r"on [DQ]\[0\]", mutant.place)}
    assert on_bit_0 and len(found) > len(on_bit_0)
    assert mutants.unobservable(design, [design.top], found) == on_bit_0


class TopBitOfSum(wiring.Component):
    def __init__(self):
        super().__init__({"i": In(4), "o": Out(1)})

    def elaborate(self, platform):
        m = Module()
        adder = Sum()
        m.submodules.adder = shared(adder)
        m.d.comb += [adder.a.eq(self.i[:2]), adder.b.eq(self.i[2:]), self.o.eq(adder.o[2])]
        return m


def test_so_is_one_on_an_output_that_the_modules_parent_leaves_unread():
    design = emit(TopBitOfSum(), "top")
    modules = scope.own_modules("", design)
    found = [each for each in mutants.sample(design, modules, 200, seed=1) if ": inv on Q" in each.place]
    unread = {mutant for mutant in found if "Q[2]" not in mutant.place}
    assert unread and len(found) > len(unread)
    assert mutants.unobservable(design, modules, found) == unread


def test_a_replay_names_exactly_the_cases_that_can_catch_a_mutant(tmp_path):
    campaign = mutation.Campaign("tensix_pack", 4, runner.DEFAULT_SEED)
    (group,) = campaign._groups
    screen = campaign._record(group, tmp_path)
    assert screen("+mutant=0") == []
    plusarg = next(each for each in (f"+mutant={n}" for n in range(1, 5)) if screen(each))
    disturbed = screen(plusarg)
    assert not campaign._simulate(group, disturbed, plusarg).passed
    others = [test for test in group.tests if test not in disturbed]
    assert not others or campaign._simulate(group, others, plusarg).passed


class Wired(wiring.Component):
    """Assignments and an instance, with no gate."""

    def __init__(self):
        super().__init__({"i": In(4), "o": Out(3)})

    def elaborate(self, platform):
        m = Module()
        adder = Sum()
        m.submodules.adder = shared(adder)
        m.d.comb += [adder.a.eq(self.i[:2]), adder.b.eq(self.i[2:]), self.o.eq(adder.o)]
        return m


def test_a_module_with_no_gates_gives_its_share_to_the_others():
    design = emit(Wired(), "wired")
    found = mutants.sample(design, design.modules.values(), 20, seed=1)
    assert len({mutant.command for mutant in found}) == 20
    assert {mutant.digest for mutant in found} == {design.digests["wired_sum"]}


def test_the_pins_of_a_block_that_is_signed_off_apart_are_mutated_but_for_its_clock():
    design = emit(Wired(), "wired")
    found = mutants.sample(design, [design.top], 100, seed=1)
    assert {re.search(r" on (\w+)", mutant.place)[1] for mutant in found} == {"a", "b", "o", "rst"}


def test_a_mutated_module_keeps_its_probes():
    class Probed(Sum):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            self.probes = {"watched": wiring.Signature({"parity": Out(1)}).create()}
            m.d.comb += self.probes["watched"].parity.eq(self.a.xor())
            return m

    design = emit(Probed(), "probed")
    mutated = mutants.inject(design, mutants.sample(design, [design.top], 3, seed=1))
    assert "assign watched_parity = " in mutated.top.text


class Table(wiring.Component):
    def __init__(self):
        super().__init__({"address": In(1), "write": In(1), "o": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.rows = rows = Memory(shape=1, depth=2, init=[])
        write, read = rows.write_port(), rows.read_port(domain="comb")
        m.d.comb += [write.addr.eq(self.address), write.data.eq(1), write.en.eq(self.write)]
        m.d.comb += [read.addr.eq(self.address), self.o.eq(read.data)]
        return m


def test_every_mutant_of_a_memory_with_an_asynchronous_read_can_be_built():
    design = emit(Table(), "rows")
    found = mutants.sample(design, [design.top], 1000, seed=1)
    assert any("RD_DATA" in mutant.place for mutant in found)
    assert "$value$plusargs" in mutants.inject(design, found).top.text


@pytest.mark.parametrize("block", some(PARTS, quick=("convert",)))
def test_random_parameters_lint_and_pass(dojix, block):
    result = dojix("sweep", block, "--count", 1)
    assert (result.status, result.out.split()[-1]) == (0, "PASS"), result.out + result.err


@pytest.mark.parametrize("block", PARTS)
def test_the_sweep_is_seeded_and_varied(block):
    drawn = [sweep.draw(block, Random(seed)) for seed in (1, *range(12))]
    assert drawn[0] == drawn[2]
    assert len(set(drawn)) > 2


@pytest.mark.parametrize("block", BLOCKS)
def test_every_parameter_refuses_an_illegal_value_by_name(block):
    kind = BLOCKS[block].config
    for entry in fields(kind):
        legal = entry.metadata["legal"]
        wrong = [None, 1.5, "other", -1]
        if type(legal[0]) is int:
            wrong += [True, legal[0] - 1, legal[-1] + 1, *(n + 1 for n in legal[:9] if n + 1 not in legal)]
        for value in wrong:
            with pytest.raises(ConfigError, match=f"^{entry.name} must be"):
                kind(**{entry.name: (value,) if isinstance(entry.default, tuple) else value})
