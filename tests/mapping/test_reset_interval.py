"""Loihi 2's reset interval is a power of two, and the steps that pad a clip are paid for."""

import numpy as np
import pytest

import s3t_deploy
from s3t_deploy.hw_profiles.loader import load_profile
from s3t_deploy.mapping.schedule import schedule
from s3t_deploy.runtime.bundle import load_bundle
from tests.helpers import firing_model, random_clips, save_checkpoint


@pytest.mark.parametrize(("steps", "interval"), [(1, 1), (2, 2), (3, 4), (16, 16), (17, 32), (24, 32)])
def test_the_interval_is_the_next_power_of_two(steps, interval):
    assert load_profile("loihi2").reset_steps(steps) == interval
    assert load_profile("loihi1").reset_steps(steps) == steps


def test_idle_steps_cost_time_and_static_energy(exported, tmp_path):
    (tmp_path / "any.toml").write_text('extends = "loihi2"\n[capabilities]\nreset_interval = "any"')
    np.save(clip := tmp_path / "clip.npy", random_clips(1, 6, 1, 20)[0, :, 0])
    bundles = [exported(save_checkpoint(tmp_path, firing_model()), target=t) for t in ("loihi2", tmp_path / "any.toml")]
    assert [schedule(b.graph, b.profile).reset_steps for b in map(load_bundle, bundles)] == [8, 6]
    padded, free = (s3t_deploy.report(bundle, stream=clip).figures["cost"] for bundle in bundles)
    assert (padded["idle_steps"], free["idle_steps"]) == (2, 0)
    assert padded["latency_ms"] == free["latency_ms"]
    assert padded["energy_mj"]["static"] == pytest.approx(np.multiply(free["energy_mj"]["static"], 8 / 6))
    assert padded["clips_a_second"] == pytest.approx(np.multiply(free["clips_a_second"], 6 / 8))
