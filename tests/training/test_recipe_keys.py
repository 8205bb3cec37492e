"""Keys of `train_args` that change the examples, the first weights or the optimiser."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from s3t_deploy.errors import DeployError
from s3t_deploy.models.s3t_former import S3TFormer
from s3t_deploy.models.settings import Settings
from s3t_deploy.skeletons.skeleton import shipped
from s3t_deploy.training.augment import augment
from s3t_deploy.training.initial import initialise
from s3t_deploy.training.optimiser import Optimiser
from s3t_deploy.training.plan import Plan

BODY = shipped()["nw-ucla"]


def model():
    torch.manual_seed(0)
    return S3TFormer(Settings(num_nodes=20, num_person=1, embed_dim=48, depth=1, num_heads=3))


def counting_clip():
    return np.tile(np.arange(1, 41, dtype=np.float32)[:, None, None, None], (1, 1, 20, 3))


def test_each_end_of_a_clip_is_cut_or_held():
    lengths = []
    for seed in range(100):
        changed = augment(counting_clip(), BODY, Plan(trim=0.1, pause=0.25), np.random.default_rng(seed))
        frames = changed[:, 0, 0, 0].astype(int)
        assert frames[0] <= 4 and frames[-1] >= 37
        assert_array_equal(np.unique(frames), np.arange(frames[0], frames[-1] + 1))
        assert set(frames[1:][np.diff(frames) != 1]) <= {1, 40}
        lengths.append(len(frames))
    assert 34 <= min(lengths) < 38 and 52 < max(lengths) <= 58


@pytest.mark.parametrize("key", ["trim", "pause", "time_warp", "scale", "jitter", "joint_shift"])
def test_each_random_change_acts_on_its_own(key):
    clip = counting_clip()
    assert not np.array_equal(augment(clip, BODY, Plan(**{key: 0.4}), np.random.default_rng(0)), clip)


def test_channels_can_start_out_different():
    spread = model().requires_grad_(False)
    initialise(spread, Plan(memory_frames=24, embedding_gain=8))
    frames = -1 / spread.blocks[0].attn.decay().log()
    assert_allclose(frames.sort().values, np.geomspace(1, 24, 48), rtol=1e-4)
    for projection in spread.input_embed.children():
        gain, bias = projection[1].weight, projection[1].bias
        assert 1 <= gain.min() < 2 and 4 < gain.max() <= 8 and bias.std() > 0.5


def test_muon_evens_out_the_step_of_a_blocks_matrix_and_leaves_the_rest_to_adamw():
    learning = model()
    before = {name: each.detach().clone() for name, each in learning.named_parameters()}
    for each in learning.parameters():
        each.grad = torch.ones_like(each)
    learning.blocks[0].attn.proj_q[0].weight.grad = torch.diag(torch.linspace(0.2, 2, 48))[..., None] + 0.01
    Optimiser(learning, Plan(muon=True, weight_decay=0), fused=False).step(0.01)
    steps = {name: before[name] - each.detach() for name, each in learning.named_parameters()}
    sizes = torch.linalg.svdvals(steps["blocks.0.attn.proj_q.0.weight"][..., 0])
    assert 0 < sizes.max() < 2 * sizes.min()
    for name in ("input_embed.proj_0.0.weight", "blocks.0.mlp.fc1.0.bias", "head_fc.weight"):
        assert_allclose(steps[name], 0.01, rtol=1e-3)


def test_muon_is_refused_where_it_cannot_run(monkeypatch):
    with pytest.raises(DeployError, match="is for S3T-Former"):
        Optimiser(torch.nn.Linear(2, 2), Plan(muon=True), fused=False)
    monkeypatch.delattr(torch.optim, "Muon")
    with pytest.raises(DeployError, match=r"needs PyTorch 2\.9"):
        Optimiser(model(), Plan(muon=True), fused=False)
