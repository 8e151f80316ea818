"""No command removes or replaces a file that the user wrote or changed."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from dojix.sim.charts import save_chart
from dojix.sim.runtime import timeline
from dojix.sim.tools import outputs
from dojix.sim.tools.errors import UsageError

SRAM = ("verilog", "sram", "--set", "size=1k", "banks=2", "-o", "rtl")
ONE_PORT, TWO_PORTS = ("--set", "ports=8"), ("--set", "ports=8,64")
BANK, LIST, SECOND_PORT = Path("rtl/dojix_sram_bank.v"), Path("rtl/sram.f"), Path("rtl/dojix_sram_port_2.v")
is_report = outputs.header(b"report")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


def files(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def append(path, text):
    path.write_text(path.read_text() + text)


def forget_checksums(folder):
    """Leaves it as Dojix 0.1.0 would have."""
    for name, content in files(folder).items():
        if name.endswith(outputs.CHECKSUMS):
            Path(folder, name).unlink()
        else:
            Path(folder, name).write_bytes(re.sub(rb"(//|#) dojix-sha256:\w+\n", b"", content))


@pytest.mark.parametrize("ending", ["", outputs.STAMP])
def test_a_file_is_replaced_until_the_user_changes_it(ending, capsys):
    path = Path("out/a.txt")
    for number in (1, 2):
        assert outputs.write(path, f"report {number}{ending}", is_report) == path
    assert not capsys.readouterr().err
    append(path, " and a note")
    for number in (3, 4):
        assert outputs.write(path, f"report {number}{ending}", is_report) == Path("out/a.new.txt")
        assert "Kept out/a.txt" in capsys.readouterr().err
    assert re.fullmatch("report 2.* and a note", path.read_text())
    append(Path("out/a.new.txt"), " and another")
    assert outputs.write(path, "report 5", is_report) == Path("out/a.new2.txt")


@pytest.mark.parametrize("make", [Path.touch, Path.mkdir, lambda path: path.symlink_to("nowhere"), os.mkfifo])
def test_whatever_else_has_the_name_is_kept(make):
    make(path := Path("a.txt"))
    before = path.lstat()
    assert outputs.write(path, "report", is_report).read_text() == "report"
    assert path.lstat() == before


def test_no_backup_replaces_another():
    for number in (1, 2):
        Path("a.txt").write_text(f"report {number}")
        Path(outputs.CHECKSUMS).unlink(missing_ok=True)
        outputs.write(Path("a.txt"), "report 3", is_report)
    assert files(outputs.BACKUP) == {"a.txt": b"report 1", "a.txt.2": b"report 2"}


def test_a_replaced_bank_and_added_entries_outlast_new_parameters(dojix):
    dojix(*SRAM, *ONE_PORT)
    BANK.write_text("// my wrapper\n")
    Path("rtl/dojix_sram_macro.v").write_text("// my macro\n")
    append(LIST, "dojix_sram_macro.v\n+define+FAST\n")
    for ports in (TWO_PORTS, ONE_PORT):
        result = dojix(*SRAM, *ports)
        assert result.status == 0
        assert f"Kept {BANK}" in result.err
        assert f"Kept your changes to {LIST}" in result.err
        assert BANK.read_text() == "// my wrapper\n"
        assert sorted(LIST.read_text().split()) == [
            "+define+FAST",
            *sorted(p.name for p in LIST.parent.glob("*.v")),
        ]
        assert SECOND_PORT.exists() == (ports == TWO_PORTS)
    assert "module dojix_sram_bank" in Path(f"{BANK}.new").read_text()


def test_an_entry_that_the_user_swapped_stays_swapped(dojix):
    dojix(*SRAM, *ONE_PORT)
    BANK.rename("rtl/my_bank.v")
    LIST.write_text(LIST.read_text().replace(BANK.name, "my_bank.v"))
    dojix(*SRAM, *TWO_PORTS)
    listed = LIST.read_text().split()
    assert [name in listed for name in ("my_bank.v", BANK.name, SECOND_PORT.name)] == [True, False, True]


def test_the_users_own_list_core_and_waivers_are_kept(dojix):
    Path("rtl").mkdir()
    for name in (names := ("sram.f", "sram.core", "dojix.vlt")):
        Path("rtl", name).write_text("mine.v\n")
    for _ in range(2):
        assert dojix(*SRAM, *ONE_PORT).err.count("Kept") == 3
    assert {Path("rtl", name).read_text() for name in names} == {"mine.v\n"}
    assert sorted(path.stem for path in Path("rtl").glob("*.new*")) == sorted(names)


def test_a_changed_module_that_is_no_longer_used_is_kept(dojix):
    dojix(*SRAM, *TWO_PORTS)
    append(SECOND_PORT, "// mine\n")
    assert f"Kept {SECOND_PORT}" in dojix(*SRAM, *ONE_PORT).err
    assert SECOND_PORT.read_text().endswith("// mine\n")


def test_verilog_with_no_checksums_is_backed_up_and_replaced(dojix):
    dojix(*SRAM, *ONE_PORT, "-o", "fresh")
    dojix(*SRAM, *TWO_PORTS)
    forget_checksums("rtl")
    before, result = files("rtl"), dojix(*SRAM, *ONE_PORT)
    assert (result.err.count(outputs.BACKUP), result.err.count("Kept")) == (1, 0)
    backups = {f"{outputs.BACKUP}/{name}": text for name, text in (before | {"FUSESOC_IGNORE": b""}).items()}
    assert files("rtl") == files("fresh") | backups


def test_among_verilog_with_no_checksums_an_edited_bank_and_list_stay(dojix):
    dojix(*SRAM, *ONE_PORT)
    forget_checksums("rtl")
    BANK.write_text(BANK.read_text().replace("endmodule", "  // mine\nendmodule"))
    append(LIST, "my_macro.v\n")
    before = BANK.read_text(), LIST.read_text()
    assert dojix(*SRAM, *ONE_PORT).err.count("Kept") == 2
    assert (BANK.read_text(), LIST.read_text()) == before


def test_a_proof_shares_a_folder_with_the_users_files(dojix):
    Path("rtl/arbiter/prove").mkdir(parents=True)
    mine = {"arbiter/mine.v": b"module", "arbiter/prove/status": b"late", "arbiter.lock": b"held"}
    for name, content in mine.items():
        Path("rtl", name).write_bytes(content)
    assert dojix("formal", "arbiter", "-o", "rtl").status == 0
    assert mine.items() < files("rtl").items()
    assert dojix("clean", "-o", "rtl").status == 0
    assert files("rtl") == mine


def test_waves_and_simulations_keep_a_save_file_that_the_user_arranged(dojix):
    block = ("convert", "--preset", "tiny", "-o", "out")
    dojix("waves", *block)
    forget_checksums("out")
    (save_file,) = Path("out").glob("*/convert.gtkw")
    save_file.write_text("[*] mine")
    result = dojix("waves", *block)
    assert result.err.count(outputs.BACKUP) == 1
    assert result.out.count(str(save_file)) == 2
    assert dojix("sim", *block, "--test", "showcase").status == 0
    assert save_file.read_text() == "[*] mine"
    assert not list(save_file.parent.glob("*.fst"))


def write_timeline(path, cycle):
    timeline.check_path(path)
    timeline.write_trace(path, {"node (0, 0)": []}, {"last_cycle": cycle}, None)
    return json.loads(path.read_text())["otherData"]["last_cycle"]


def test_a_timeline_replaces_only_an_empty_file_or_an_unchanged_timeline():
    (path := Path("t.json")).touch()
    assert [write_timeline(path, cycle) for cycle in (1, 2)] == [1, 2]
    assert list(files(".")) == ["t.json"]
    for text in (path.read_text().replace(":2}", ":7}"), '{"traceEvents":[]}'):
        path.write_text(text)
        with pytest.raises(UsageError, match="would overwrite"):
            write_timeline(path, 3)
        assert path.read_text() == text


def test_a_timeline_with_no_checksum_is_backed_up_and_replaced():
    write_timeline(path := Path("t.json"), 1)
    path.write_text(earlier := re.sub(',"checksum":"[^"]*"', "", path.read_text()))
    assert write_timeline(path, 2) == 2
    assert files(outputs.BACKUP) == {"t.json": earlier.encode()}


def test_a_failed_runs_timeline_goes_round_the_users_file():
    write_timeline(Path("t.json"), 1)
    Path("t.failed.json").write_text("mine")
    assert timeline.failed_run_path(Path("t.json")) == Path("t.failed.new.json")


def test_a_chart_is_backed_up_replaced_or_kept():
    figure, path = Figure(figsize=(1, 1)), Path("chart.png")
    figure.savefig(path)
    assert [save_chart(figure, path, dpi=dpi) for dpi in (10, 20)] == [path, path]
    assert list(files(outputs.BACKUP)) == ["chart.png"]
    figure.savefig(path)
    assert save_chart(figure, path) == Path("chart.new.png")


def test_clean_removes_all_but_the_users_files(dojix, root):
    dojix("verilog", "convert", "--set", "lanes=1")
    outputs.write(Path("build/mutate/a.txt"), "report", is_report)
    append(Path("build/verilog/dojix.vlt"), "// mine\n")
    Path("build/.gitkeep").touch()
    assert "build/verilog/dojix.vlt" in dojix("clean").err
    assert sorted(files("build")) == [".gitkeep", "verilog/dojix.vlt"]
    assert not Path("build/mutate").exists()
    recipe = subprocess.check_output(["make", "--dry-run", "clean"], cwd=root, text=True)
    assert "dojix clean" in recipe
    assert "rm " not in recipe
