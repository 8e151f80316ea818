"""A model's report: its totals, its table and its files."""

import csv
import json
from dataclasses import asdict, replace

import pytest
from matplotlib.figure import Figure

from dojix.sim.nn import ModelError, Report, Row
from dojix.sim.nn.report import Span
from dojix.sim.tools.errors import UsageError

PRODUCT = Row("layer.0.fc1", "MatMul+Gelu", 6000, 100, 0.6, 640, 64, "matrix", 1e-3)
NORM = Row("layer.0.norm", "LayerNormalization", 0, 20, 0.0, 0, 128, "vector", 2e-3)
SPANS = {"model": {"operators": [Span(PRODUCT.name, 0, 100), Span(NORM.name, 100, 20)]}}
REPORT = Report((PRODUCT, NORM), peak_macs=100, dram_rate=64, spans=SPANS)
AWKWARD_NAMES = ['a,"b"', "two\nlines", "\x1b[2J", "名前", "$x^{$", "1e5"]
FORMULAS = ["=1+1", "+a", "-a", "@a", "\ta"]
FILES = {"json": "r.json", "csv": "r.csv", "timeline": "t.json", "roofline": "r.png"}


def named(names):
    spans = {"model": {"operators": [Span(name, 0, 1) for name in names]}}
    return replace(REPORT, operators=tuple(replace(PRODUCT, name=name) for name in names), spans=spans)


def test_the_totals_are_the_sums_of_the_rows():
    assert (REPORT.cycles, REPORT.macs, REPORT.dram_bytes, REPORT.mesh_bytes) == (120, 6000, 640, 192)
    assert REPORT.utilisation == 0.5
    *_, product, _, total = str(REPORT).splitlines()
    assert product.split() == ["layer.0.fc1", "MatMul+Gelu", "100", "60.0%", "640", "64", "matrix", "1.0e-03"]
    assert total.startswith("120 cycles, 6,000 multiply-adds, 50.0% utilisation")


def test_a_later_run_starts_where_the_first_ends():
    both = REPORT.followed_by(REPORT)
    assert (both.cycles, both.utilisation) == (240, 0.5)
    assert [span.start for span in both.spans["model"]["operators"]] == [0, 100, 120, 220]
    assert len(REPORT.spans["model"]["operators"]) == 2


def test_folding_joins_repeated_layers_and_keeps_the_totals():
    assert REPORT.folded() == REPORT
    slow = replace(PRODUCT, name="layer.20.fc1", cycles=4300, bound="dram", error=0.5)
    second = replace(PRODUCT, name="layer.0.fc2")
    layers = (replace(row, name=row.name.replace("0", str(n))) for n in range(20) for row in (PRODUCT, NORM))
    whole = replace(REPORT, operators=(*layers, slow, second))
    folded = whole.folded()
    assert folded.totals() == whole.totals()
    assert folded.operators == (
        Row("layer.*.fc1 (×21)", PRODUCT.kind, 126_000, 6300, 0.2, 21 * 640, 21 * 64, "dram", 0.5),
        Row("layer.*.norm (×20)", NORM.kind, 0, 400, 0.0, 0, 20 * 128, "vector", 2e-3),
        second,
    )


def test_a_report_with_no_cycles_has_a_table_but_no_chart(tmp_path):
    report = Report(tuple(Row(f"fc{n}", "MatMul", 1000) for n in range(50)), 100, 64)
    assert str(report.folded()).splitlines()[2].split() == ["fc*", "(×50)", "MatMul", "50,000"]
    for kind in ("timeline", "roofline"):
        with pytest.raises(ModelError, match="needs cycles"):
            getattr(report, kind)(tmp_path / FILES[kind])
    assert not list(tmp_path.iterdir())


def test_the_table_has_a_line_for_each_row_and_no_escape_codes():
    lines = str(named(AWKWARD_NAMES)).splitlines()
    assert len(lines) == len(AWKWARD_NAMES) + 3
    assert all(line.isprintable() for line in lines)


def test_json_and_the_timeline_keep_any_name(tmp_path):
    report = named(AWKWARD_NAMES)
    report.json(tmp_path / "r.json")
    saved = json.loads((tmp_path / "r.json").read_text())
    assert (saved["cycles"], saved["operators"]) == (600, [asdict(row) for row in report.operators])
    report.timeline(tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == AWKWARD_NAMES


@pytest.mark.parametrize("names", [AWKWARD_NAMES + FORMULAS, []])
def test_csv_keeps_any_name_but_gives_a_spreadsheet_no_formula(tmp_path, names):
    named(names).csv(tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(encoding="utf-8", newline="") as file:
        titles, *rows = csv.reader(file)
    assert titles == list(asdict(PRODUCT))
    assert [row[0] for row in rows] == [f"'{name}" if name in FORMULAS else name for name in names]
    assert all(row[1:4] == [PRODUCT.kind, "6000", "100"] for row in rows)


def test_the_roofline_has_each_product_and_the_whole_model_below_the_limits(tmp_path, monkeypatch):
    figures = []
    save = Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda figure, *a, **k: save(figures.append(figure) or figure, *a, **k)
    )
    REPORT.roofline(tmp_path / "r.svg")
    assert "<svg" in (tmp_path / "r.svg").read_text()
    (axes,) = figures[0].axes
    points = {each.get_label(): each.get_offsets().tolist() for each in axes.collections}
    assert points == {"MatMul": [[6000 / 640, 60]], "The whole model": [[6000 / 640, 50]]}
    assert axes.lines[0].get_xydata()[1].tolist() == [100 / 64, 100]


@pytest.mark.parametrize(("kind", "name"), [*FILES.items(), ("roofline", "r.pdf")])
def test_a_file_is_replaced_only_if_dojix_wrote_it_and_it_is_unchanged(tmp_path, kind, name):
    path = tmp_path / name
    getattr(REPORT, kind)(path)
    first = path.read_bytes()
    getattr(named(["other"]), kind)(path)
    assert path.read_bytes() != first
    for content in (path.read_bytes() + b"my note", b"mine"):
        path.write_bytes(content)
        with pytest.raises(UsageError, match="would overwrite"):
            getattr(REPORT, kind)(path)
        assert path.read_bytes() == content
    assert {each.name for each in tmp_path.iterdir()} <= {name, ".dojix-checksums"}


def test_a_chart_that_the_user_drew_with_matplotlib_is_kept(tmp_path):
    Figure(figsize=(1, 1)).savefig(tmp_path / "mine.png")
    with pytest.raises(UsageError, match="not one that Dojix wrote"):
        REPORT.roofline(tmp_path / "mine.png")
