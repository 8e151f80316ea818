"""The rule of `dojix bench metalium`, on small kernels that stand for ttnn's. Nothing is downloaded."""

import json
from pathlib import PurePath

import pytest

from dojix.tb.benchmarks import metalium
from dojix.tb.ttnn import clang, kernels, rule, survey, text, wheel
from dojix.tb.ttnn.survey import Outcome

METALIUM = """
#if defined(HOST_CHOOSES) || defined(LIBRARY_MODE)
#define LIBRARY_MODE 1
constexpr auto LIBRARY_LIMIT = HOST_CHOOSES;
void library_call();  // NOT_A_NAME
#endif
template <bool fast, int DIMENSION = 0> void library_template() { return DIMENSION; }
"""
COMPUTE = '#include "api/compute/reduce.h"\n'


@pytest.fixture
def tree(tmp_path):
    names = text.vocabulary({PurePath("api/library.h"): text.without_comments(METALIUM)})
    (tmp_path / "metalium.json").write_text(json.dumps([sorted(each) for each in names]))
    return wheel.Tree(tmp_path)


@pytest.fixture
def write(tree):
    def write(name, source):
        (path := tree.operations / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return path

    return write


@pytest.fixture
def kernel(tree, write):
    def kernel(body, before="", name="op/kernel.cpp"):
        return kernels.Kernel(tree, write(name, f"{before}\nvoid kernel_main() {{\n{body}\n}}\n"))

    return kernel


def accepted(kernel):
    attempt = rule.search(kernel, clang.errors_of)
    assert not attempt.errors, list(map(str, attempt.errors))
    return attempt.guess


def test_a_kernel_is_a_file_with_an_entry_point(tree, write):
    write("op/a.cpp", "void kernel_main() {}")
    write("op/b.cpp", "namespace NAMESPACE { void MAIN {} }")
    write("op/c.cpp", "TT_KERNEL void reader() {}")
    write("op/host.cpp", "// It starts void kernel_main.\nint main() {}")
    write("op/helper.hpp", "void kernel_main();")
    assert [each.path.name for each in kernels.find(tree)] == ["a.cpp", "b.cpp", "c.cpp"]


def test_names_come_from_the_kernel_and_its_helpers(kernel, write):
    write("shared/helper.hpp", 'constexpr auto rows = get_named_compile_time_arg_val("rows");')
    guess = accepted(
        kernel(
            """constexpr uint32_t count = get_arg(args::count) + get_arg(PASTED(left));
            DataflowBuffer in(dfb::in);
            Semaphore done(sem::done);
            Scratchpad<uint32_t> pad(scratch::pad);
            const auto source = TensorAccessor(tensor::source);  // args::in_a_comment""",
            """#include "api/dataflow/dataflow_buffer.h"
            #include "api/dataflow/noc_semaphore.h"
            #include "api/scratchpad.h"
            #include "experimental/kernel_args.h"
            #include "ttnn/operations/shared/helper.hpp"
            #define PASTED(side) args::side##_size""",
        )
    )
    names = {name for _, name in guess.names}
    assert names >= {"count", "left_size", "in", "done", "pad", "source", "rows"}
    assert "in_a_comment" not in names


def test_values_are_varied_until_the_assertions_hold(kernel):
    guess = accepted(
        kernel(
            """constexpr uint32_t width = get_compile_time_arg_val(3), other = get_compile_time_arg_val(4);
            constexpr uint32_t transposed = get_named_compile_time_arg_val("transposed");
            constexpr uint32_t tiles = width / 32;
            static_assert(other == 2);
            static_assert(tiles == 1);
            static_assert(!transposed);"""
        )
    )
    assert [guess.value(each) for each in (3, 4, "transposed")] == [32, 2, 0]


def test_a_hosts_macro_gets_a_placeholder_that_fits_its_use(kernel):
    guess = accepted(
        kernel(
            """PROLOGUE
            OPERATION(0, 1);
            uint32_t words[1 + SIZE];
            ELEMENT element = 0;
            reduce_init<HOST_CHOOSES, DIMENSION>(0, 1, 2);""",
            COMPUTE,
        )
    )
    assert set(guess.macros) == {"PROLOGUE", "OPERATION", "SIZE", "ELEMENT", "HOST_CHOOSES", "DIMENSION"}


def test_a_macro_may_be_a_divisor_or_name_a_format(kernel):
    guess = accepted(
        kernel(
            """constexpr uint32_t divisor = DIVISOR;
            constexpr uint32_t half = 64 / divisor;
            constexpr uint32_t quarter = 32 / divisor;
            static_assert(get_dataformat(0) == DataFormat::CHOSEN);"""
        )
    )
    assert (guess.value("DIVISOR"), dict(guess.defines)["CHOSEN"]) == (1, "Float16_b")


def test_a_tensors_name_may_stand_for_a_list(kernel):
    body = "const auto one = TensorAccessor(tensor::LIBRARY_LIMIT);\nmake_tensor_accessors(tensor::inputs);"
    assert accepted(kernel(body)).lists == {"inputs"}


def test_a_refusal_that_only_the_optimiser_gives_is_a_failure(kernel):
    verdict = survey.judge(kernel("*(volatile uint32_t*)RISCV_DEBUG_REG_WALL_CLOCK_L;"))
    assert verdict.outcome == Outcome.LACKING
    assert "the clock has no address" in verdict.causes[0]


def test_a_remote_buffers_header_may_be_included_but_not_used(kernel):
    includes = '#include "api/remote_circular_buffer.h"\n#include "debug/debug.h"'
    accepted(kernel("", includes))
    assert survey.judge(kernel("remote_cb_pop_front(31, 1);", includes)).outcome != Outcome.COMPILES


def test_a_switch_is_set_only_if_the_kernel_needs_it(kernel):
    body = "#ifdef OPTIONAL\n#error\n#endif\n#ifdef ROWS\nuint32_t step = 1;\n#endif\nstep++;"
    assert set(accepted(kernel(body)).macros) == {"ROWS"}


def test_a_helper_is_found_in_a_folder_nearby(kernel, write):
    helper = write("op/common/helper.hpp", "")
    assert accepted(kernel("", '#include "helper.hpp"', "op/readers/a.cpp")).folders == (helper.parent,)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("uint32_t limit = LIBRARY_LIMIT;", "LIBRARY_LIMIT"),
        ("uint32_t mode = LIBRARY_MODE;", "LIBRARY_MODE"),
        ("#ifndef SKIP\nlibrary_call();\n#endif", "library_call"),
        ('#include "library.h"', "library.h"),
    ],
)
def test_what_metalium_provides_is_neither_supplied_nor_avoided(kernel, write, body, cause):
    write("op/copies/library.h", "")
    verdict = survey.judge(kernel(body))
    assert (verdict.outcome, verdict.causes, verdict.defines) == (Outcome.LACKING, [cause], [])


@pytest.mark.parametrize("processor", ["UNPACK", "MATH", "PACK"])
def test_a_compute_kernel_must_suit_all_three_processors(kernel, processor):
    assert survey.judge(kernel(f"{processor}((library_call()));", COMPUTE)).outcome == Outcome.LACKING


def test_the_search_gives_up(kernel):
    sum_of_all = " + ".join(f"get_compile_time_arg_val({index})" for index in range(50))
    hopeless = kernel(f"static_assert({sum_of_all} == 12345);")
    errors, tried = clang.errors_of(hopeless, rule.Guess.first(hopeless)), []
    verdict = survey.judge(hopeless, lambda _, guess: tried.append(guess) or errors)
    assert (verdict.outcome, len(tried)) == (Outcome.UNGUESSED, rule.MAX_ATTEMPTS)


def test_the_share_leaves_out_only_kernels_that_must_include_the_fabric(tree, kernel, tmp_path, capfd):
    fabric = '#include "tt_metal/fabric/link.h"'
    kernel("", fabric, "op/sender.cpp")
    kernel("", f"#ifdef MANY_CHIPS\n{fabric}\n#endif", "op/optional.cpp")
    kernel("library_call();", name="op/a.cpp")
    kernel("library_call(); LIBRARY_LIMIT;", name="op/b.cpp")
    kernel("", f'#ifdef MANY_CHIPS\n{fabric}\n#else\n#error "one"\n#error "two"\n#endif', "op/unclear.cpp")
    verdicts = survey.survey(kernels.find(tree))
    assert metalium.figures(verdicts) == {
        "ttnn_kernels_compiling": 0.25,
        "ttnn_kernels_found": 5,
        "ttnn_kernels_single_chip": 4,
        "ttnn_kernels_accepted": 1,
        "ttnn_kernels_lacking": 2,
        "ttnn_kernels_unguessed": 1,
    }
    metalium.report(verdicts, tmp_path / "out")
    rankings = json.loads((tmp_path / "out/metalium.json").read_text())["rankings"]
    assert list(rankings[Outcome.LACKING].items()) == [("library_call", 2), ("LIBRARY_LIMIT", 1)]
    assert "library_call" in capfd.readouterr().err
