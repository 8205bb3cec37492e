"""The host's ops give the same on NumPy, in native kernels and as ONNX files. An edited file stays opaque."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

from s3t_deploy.converters.from_onnx import from_onnx
from s3t_deploy.converters.to_onnx import to_onnx
from s3t_deploy.ir.host_ops import OpaqueOp
from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.engines.host import OnnxPart
from s3t_deploy.runtime.engines.native.engine import NativeEngine
from s3t_deploy.runtime.engines.reference import ReferenceEngine, host_part
from tests.helpers import EXAMPLES, random_clips, run_clips


def as_file(op, graph, model=None):
    return OpaqueOp(op.name, op.sources, op.shape, op.kind, model or to_onnx(op, graph), getattr(op, "limit", None))


def assert_as_in_onnx(graph, clips):
    """Returns the stages that native has no kernel for."""
    engine = NativeEngine(graph)
    signals = run_clips(engine, clips).signals
    for op in graph.host_nodes:
        expected = OnnxPart(as_file(op, graph), graph).advance(signals, None)[0][op.name]
        assert expected.min() < expected.max()
        assert_array_equal(signals[op.name], expected, err_msg=op.name)
        assert_array_equal(host_part((op,), graph).advance(signals, None)[0][op.name], expected, err_msg=op.name)
    return list(engine.host)


@pytest.mark.parametrize("target", ["loihi2", "loihi1"])
@pytest.mark.parametrize("name", ["plain", "physical-spike-count", "first-plain", "no-mase-no-atg"])
@pytest.mark.parametrize("size", [1, 1e6], ids=["usual", "saturating"])
def test_every_stage_is_native_and_exact(zoo, exported, name, target, size):
    graph = load_bundle(exported(zoo / "checkpoints/variants" / name, target=target)).graph
    assert assert_as_in_onnx(graph, random_clips(2, 8, 2, 25) * np.float32(size)) == []


def test_a_model_that_is_never_reset_carries_its_state_across_calls(exported):
    bundle = load_bundle(exported(EXAMPLES / "ucla-live"))
    steps = np.random.default_rng(0).normal(0, 0.1, (1, 75, *bundle.task.recipe.input_shape[1:])).astype(np.float32)
    assert assert_as_in_onnx(bundle.graph, steps) == []


@pytest.mark.parametrize(("largest", "without_kernel"), [(2**15 - 1, []), (2**15, ["blocks.1.attn.s3_engine"])])
def test_an_s3_engines_weights_may_have_any_size(zoo, exported, largest, without_kernel):
    graph = load_bundle(exported(zoo / "checkpoints/small")).graph
    op = graph.by_name["blocks.1.attn.s3_engine"]
    weight = np.zeros_like(op.weight)
    np.fill_diagonal(weight, [largest, -largest])
    op = replace(op, weight=weight, keep=np.full_like(op.keep, 2048), gain=np.full_like(op.gain, 100))
    graph = graph.with_nodes((graph.by_name | {op.name: replace(op, shift=np.full_like(op.shift, 12))}).values())
    assert assert_as_in_onnx(graph, random_clips(2, 8, 1, 20)) == without_kernel


def off_the_grid(model):
    weight = next(each for each in model.graph.initializer if each.name == "weight")
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) * np.float32(1.1), "weight"))


def another_op(model):
    [node for node in model.graph.node if node.op_type == "Add"][-1].op_type = "Sub"


@pytest.mark.parametrize("change", [off_the_grid, another_op])
@pytest.mark.parametrize("stage", ["input_embed", "blocks.1.attn.s3_engine", "head"])
def test_an_edited_file_runs_on_onnx_runtime(zoo, exported, stage, change):
    graph = load_bundle(exported(zoo / "checkpoints/small")).graph
    op = graph.by_name[stage]
    model = onnx.load_from_string(to_onnx(op, graph))
    assert type(from_onnx(as_file(op, graph), graph)) is type(op)
    change(model)
    opened = from_onnx(as_file(op, graph, model.SerializeToString()), graph)
    assert isinstance(opened, OpaqueOp)
    edited, clips = graph.with_nodes((graph.by_name | {stage: opened}).values()), random_clips(2, 8, 1, 20)
    assert assert_as_in_onnx(edited, clips) == [stage]
    assert_array_equal(
        *(run_clips(engine(edited), clips).signals["head"] for engine in (NativeEngine, ReferenceEngine))
    )
