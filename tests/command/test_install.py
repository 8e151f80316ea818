"""An installed Dojix works away from its checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def checkout(root, tmp_path):
    def ignore(folder, names):
        outputs = ("build", "dist") if Path(folder) == root else ()  # A package may have those names.
        return shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", *outputs)(folder, names)

    return shutil.copytree(root, tmp_path / "checkout", ignore=ignore)


def as_wheel(checkout):
    run(sys.executable, "-m", "build", cwd=checkout)  # By way of the sdist, so that is tested too.
    return next(checkout.glob("dist/*.whl"))


def as_git_url(checkout):
    run("git", "init", cwd=checkout)
    run("git", "add", ".", cwd=checkout)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-m",
        "All",
        cwd=checkout,
    )
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, pytest.param(as_git_url, marks=pytest.mark.soak)])
def test_it_runs_from_an_empty_folder(checkout, tmp_path, package):
    environment, empty = tmp_path / "environment", tmp_path / "an empty folder"
    venv.create(environment)
    run(sys.executable, "-m", "pip", "--python", environment, "install", "--no-deps", package(checkout))
    # The dependencies are borrowed. Python reads no .pth file there, so the editable Dojix stays hidden.
    installed = next(environment.glob("lib/*/site-packages"))
    (installed / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for folder in ("hw", "sim", "tb", "scripts", "sw"):
        for path in (checkout / folder).rglob("*.*"):
            assert (installed / "dojix" / path.relative_to(checkout)).exists(), f"{path} was not packaged"
    shutil.rmtree(checkout)

    empty.mkdir()
    run(environment / "bin/dojix", "verilog", "convert", cwd=empty)
    assert "module dojix_convert" in (empty / "build/verilog/dojix_convert.v").read_text()
    assert "PASS" in run(environment / "bin/dojix", "sim", "convert", "--test", "showcase", cwd=empty)
    (empty / "hello.c").write_text('#include <d1.h>\nint main(void) { printf("%d\\n", 6 * 7); }\n')
    assert run(environment / "bin/dojix", "run", "hello.c", cwd=empty) == "42\n"
