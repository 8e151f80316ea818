"""How `dojix metal` builds a host program, and finds its kernels."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cpp_hosts import EXAMPLES, REPORT, SMALL

from dojix.sim import metal
from dojix.sim.metal.host.kernel_files import KernelFiles


def test_the_example_runs_from_a_folder_with_spaces_and_is_built_once(dojix):
    shutil.copytree(EXAMPLES, "my $examples")
    first = dojix("metal", "my $examples/cpp_host/main.cpp", "--", 1)
    assert (first.status, first.out) == (0, "5120 values are right, from 5 cores\n")
    again = dojix("metal", "my $examples/cpp_host/main.cpp", *SMALL, "--strict")
    assert (again.status, again.out) == (0, "15360 values are right, from 4 cores\n")
    assert re.fullmatch(REPORT, again.err)
    assert list(Path().iterdir()) == [Path("my $examples")]


def test_a_changed_header_or_macro_is_built_again(dojix):
    Path("my headers").mkdir()
    Path("a.cpp").write_text("#include <status.h>\nint main() { return STATUS + MORE; }")
    for status, more in ((3, 0), (4, 0), (4, 1)):
        Path("my headers/status.h").write_text(f"#define STATUS {status}")
        assert dojix("metal", "a.cpp", "-I", "my headers", f"-DMORE={more}").status == status + more


def test_a_call_that_is_lacking_is_named_by_the_compiler(dojix):
    Path("a.cpp").write_text(
        "#include <tt-metalium/distributed.hpp>\n"
        "int main() { tt::tt_metal::distributed::MeshDevice::create_unit_mesh(0)->create_submesh(); }"
    )
    result = dojix("metal", "a.cpp")
    assert result.status == 1
    assert re.search(r"does not build:(?s:.*)a\.cpp:2:\d+: error: .*create_submesh", result.err)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give a host program"),
        (["lost.cpp"], "lost.cpp: no such file"),
        ([__file__], "a host program is .cpp"),
        (["a.cpp", "--grid", "4"], "must be WxH"),
        (["a.cpp", "--grid", "15x1"], "columns"),
        (["a.cpp", "--tolerate", "PAST_END,LOST"], "LOST"),
        (["a.cpp", "-I", "lost"], "-I lost: no such folder"),
        (["a.cpp", "--core", "0,0"], "need --waves"),
        (["a.cpp", "--waves", "--core", "8,0"], "outside the grid of 8x8"),
        (["a.cpp", "--timeline", "a.cpp"], "would overwrite a.cpp"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_built(dojix, words, message):
    Path("a.cpp").write_text("no program")
    result = dojix("metal", *words)
    assert result.status == 2
    assert message in result.err


@pytest.mark.soak
def test_cmake_builds_an_executable_that_runs_by_itself(dojix, tmp_path):
    shutil.copytree(EXAMPLES, "my examples")
    prefix = dojix("metal", "--cmake-prefix").out.removesuffix("\n")
    for step in (
        ["-S", "my examples/cpp_host", "-B", "my build", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", "my build"],
    ):
        subprocess.run(["cmake", *step], check=True)
    printed = subprocess.check_output([tmp_path / "my build/exp"], cwd="/", text=True)
    assert printed == "15360 values are right, from 15 cores\n"


def test_kernels_are_found_where_metalium_looks_and_then_around_the_source(tmp_path):
    name = "tree/demo/kernels/k.cpp"
    places = ["current", "included", "a/demo", "a"]
    files = [*(tmp_path / place / name for place in places), tmp_path / "a/demo/kernels/k.cpp"]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    search = name, [tmp_path / "current"], str(tmp_path / "a/demo/host.cpp")
    for file in files:
        assert KernelFiles([tmp_path / "included"]).find(*search) == file
        file.unlink()
    with pytest.raises(metal.DeviceError, match=f"there is no kernel file {name} in .*current"):
        KernelFiles().find(*search)
