"""The host's stages in native kernels equal their ONNX files, which run wherever that is not certain."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

from s3t_deploy.runtime.bundle import load_bundle
from s3t_deploy.runtime.engines.host import OnnxPart
from s3t_deploy.runtime.engines.native.engine import NativeEngine
from tests.helpers import EXAMPLES, random_clips, run_clips


def assert_as_in_onnx(graph, clips):
    """Returns the stages that native leaves to ONNX Runtime."""
    signals = run_clips(engine := NativeEngine(graph), clips).signals
    for program in graph.host_nodes:
        expected = OnnxPart(program, graph).advance(signals, None)[0][program.name]
        assert expected.min() < expected.max()
        assert_array_equal(signals[program.name], expected, err_msg=program.name)
    return list(engine.host)


@pytest.mark.parametrize("target", ["loihi2", "loihi1"])
@pytest.mark.parametrize("name", ["plain", "physical-spike-count", "first-plain", "no-mase-no-atg"])
@pytest.mark.parametrize("size", [1, 1e6], ids=["usual", "saturating"])
def test_every_stage_is_native_and_exact(zoo, exported, name, target, size):
    graph = load_bundle(exported(zoo / "checkpoints/variants" / name, target=target)).graph
    assert assert_as_in_onnx(graph, random_clips(2, 8, 2, 25) * np.float32(size)) == []


def test_a_model_that_is_never_reset_carries_its_state_across_calls(exported):
    assert assert_as_in_onnx(load_bundle(exported(EXAMPLES / "ucla-live")).graph, random_clips(1, 75, 1, 20)) == []


def off_the_grid(model):
    weight = next(each for each in model.graph.initializer if each.name == "weight")
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) * np.float32(1.1), "weight"))


def another_op(model):
    [node for node in model.graph.node if node.op_type == "Add"][-1].op_type = "Sub"


@pytest.mark.parametrize("change", [off_the_grid, another_op])
@pytest.mark.parametrize("stage", ["input_embed", "blocks.1.attn.s3_engine", "head"])
def test_an_edited_file_runs_on_onnx_runtime(zoo, exported, stage, change):
    graph = load_bundle(exported(zoo / "checkpoints/small")).graph
    change(model := onnx.load_from_string(graph.by_name[stage].model))
    edited = graph.by_name | {stage: replace(graph.by_name[stage], model=model.SerializeToString())}
    assert assert_as_in_onnx(graph.with_nodes(edited.values()), random_clips(2, 8, 1, 20)) == [stage]
