"""CSV, LaTeX and NeuroBench's metrics."""

import csv

import numpy as np
import pytest
import snntorch as snn
import torch
from snntorch.export_nir import export_to_nir

import s3t_deploy
from s3t_deploy.reports.tables import Table
from tests.helpers import cli_json, firing_model, refusal, save_checkpoint, save_labelled


def test_text_stays_text_and_a_range_takes_two_columns():
    table = Table("50% of $x$", ["name", "ms"], [[r"=\input{a_b}&", (0.12345, 2.0)], ["[b]", None]])
    assert list(csv.reader(table.csv().splitlines())) == [
        ["name", "ms_low", "ms_high"],
        [r"'=\input{a_b}&", "0.12345", "2.0"],
        ["[b]", "", ""],
    ]
    for line in (r"\caption{50\% of \$x\$}", r"=\textbackslash{}input\{a\_b\}\& & 0.123 to 2.00 \\", r"{[}b] & - \\"):
        assert line in table.latex().splitlines()


def test_report_and_compare_write_the_figures_that_they_print(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    s3t_deploy.export(save_checkpoint(tmp_path, firing_model()) / "best_model.pth", out="my_model")
    data = ("my_model", "--data", save_labelled(tmp_path / "clips.npz", 5))
    report = cli_json("report", *data, "--tables", "tables", "--latex", "report.tex")
    (row,) = cli_json("compare", *data, "--no-plot", "--csv", "compare.csv", "--latex", "compare.tex")["models"]

    def rows(name):
        return {first: rest for first, *rest in csv.reader((tmp_path / name).read_text().splitlines())}

    assert [*map(float, rows("tables/cost.csv")["latency, ms"][:2])] == report["cost"]["latency_ms"]
    assert float(rows("tables/neurobench.csv")["effective ACs"][0]) == report["neurobench"]["effective_acs"] > 0
    assert row["neurobench"] == report["neurobench"] and float(rows("compare.csv")["top-1"][0]) == row["top1"]
    assert (tmp_path / "report.tex").read_text().count(r"\begin{tabular}") == 4
    assert r"my\_model" in (tmp_path / "compare.tex").read_text()
    assert "--force" in refusal("report", *data, "--tables", "tables")


@pytest.mark.parametrize("most", [1, 3])
def test_the_metrics_are_those_of_the_neurobench_package(tmp_path, most):
    pytest.importorskip("neurobench")
    from neurobench.benchmarks import Benchmark
    from neurobench.metrics.static import ConnectionSparsity, Footprint
    from neurobench.metrics.workload import ActivationSparsity, SynapticOperations
    from neurobench.models import SNNTorchModel

    def leaky(*shape, **options):
        beta, threshold = torch.ones(shape), torch.full(shape, 1.0625)
        return snn.Leaky(beta * 0.5, threshold, reset_mechanism="zero", init_hidden=True, **options)

    torch.manual_seed(0)
    weighted = [torch.nn.Conv2d(2, 3, 3, padding=1, bias=False), torch.nn.Linear(48, 5, bias=False)]
    for layer in weighted:  # in eighths, so that 8 bits hold them and both sides have the same spikes
        layer.weight.data = torch.randint(-3, 5, layer.weight.shape) / 8
    net = torch.nn.Sequential(weighted[0], leaky(3, 4, 4), torch.nn.Flatten(), weighted[1], leaky(5, output=True))
    x, labels = torch.randint(0, most + 1, (4, 10, 2, 4, 4)).float(), torch.zeros(4)
    graph = export_to_nir(net, x[:1, 0], ignore_dims=[0])
    s3t_deploy.export(graph, out=tmp_path, framework="snntorch", reset="zero", input_max=most)
    ours = s3t_deploy.report(tmp_path, data=x).figures["neurobench"]

    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, labels), batch_size=4)
    metrics = [[ConnectionSparsity], [ActivationSparsity, SynapticOperations]]
    theirs = Benchmark(SNNTorchModel(net), loader, [], [], metrics).run(quiet=True)
    assert 0.3 < ours["activation_sparsity"] == pytest.approx(theirs["ActivationSparsity"])
    assert 0 < ours["connection_sparsity"] == pytest.approx(theirs["ConnectionSparsity"], abs=1e-4)
    operations = theirs["SynapticOperations"]
    assert (ours["effective_macs"], ours["effective_acs"]) == (
        operations["Effective_MACs"],
        operations["Effective_ACs"],
    )
    assert ours["effective_acs"] > 0 and (ours["effective_macs"] > 0) == (most > 1)
    for layer in weighted:
        layer.weight = torch.nn.Parameter((layer.weight * 8).to(torch.int8), requires_grad=False)
    assert ours["footprint_parts"]["weights"] == Footprint()(SNNTorchModel(torch.nn.Sequential(*weighted))) == 54 + 240
    assert ours["footprint_bytes"] == np.sum([*ours["footprint_parts"].values()])
