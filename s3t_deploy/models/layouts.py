"""The authors' two checkpoint layouts: their names, and what the weights alone say of a model."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from s3t_deploy.skeletons.recipe import Revision

# (first revision, current revision), as whole parts of a dotted name.
_RENAMES = (
    *((f"{old}_conv", f"proj_{new}") for old, new in (("joint", "0"), ("bone", "s"), ("motion", "t"))),
    *((f"{name}_conv", f"proj_{name}.0") for name in "qkv"),
    *((f"{name}_bn", f"proj_{name}.1") for name in "qkv"),
    *((f"{name}_lif", f"lif_{name}") for name in ("q", "k", "v", "out")),
    ("proj_conv", "proj_out.0"),
    ("proj_bn", "proj_out.1"),
    ("fc1", "fc1.0"),
    ("bn1", "fc1.1"),
    ("fc2", "fc2.0"),
    ("bn2", "fc2.1"),
    ("alpha_grad", "atg_logit"),
    ("state_decay_w", "decay_logit"),
    ("input_lif", "lif_in"),
    ("topo_buffer_lif", "lif_buffer"),
)
_TELLING_KEYS: dict[Revision, str] = {
    "current": r"blocks\.\d+\.attn\.proj_[qkv]\.0\.weight",
    "first": r"blocks\.\d+\.attn\.[qkv]_conv\.weight",
}
_BODIES = {60: (20, 1), 75: (25, 1), 120: (20, 2), 150: (25, 2)}  # data_bn's width: (joints, persons)


def revision_of(weights: Mapping[str, Tensor]) -> Revision | None:
    for revision, pattern in _TELLING_KEYS.items():
        if any(re.fullmatch(pattern, key) for key in weights):
            return revision
    return None


def authors_name(name: str, revision: Revision) -> str:
    """What the given revision calls one of our model's parameters or layers."""
    dotted = f".{name}."
    if revision == "first":
        for old, new in _RENAMES:
            dotted = dotted.replace(f".{new}.", f".{old}.")
    return dotted[1:-1]


def settings_in_weights(weights: Mapping[str, Tensor], revision: Revision, joints: int | None = None) -> dict[str, Any]:
    """The settings that shapes and keys show. One that a missing or misshapen key hides is left out."""

    def shape(name: str) -> tuple[int, ...]:
        tensor = weights.get(authors_name(name, revision))
        return () if tensor is None else tuple(tensor.shape)

    def anywhere(name: str) -> bool:
        return any(authors_name(name, revision) in key for key in weights)

    blocks = {match[1] for key in weights if (match := re.match(r"blocks\.(\d+)\.", key))}
    routing = (anywhere("learned_topology"), anywhere("base_topology"))
    modes = {(True, True): "hybrid", (True, False): "learned", (False, True): "physical"}
    found: dict[str, Any] = {"depth": len(blocks), "lstr_mode": modes.get(routing, "identity")}
    if revision == "current":  # the first revision stores these parameters whether it uses them or not
        found |= {"use_mase": anywhere("proj_s"), "use_temporal_gradient_qkv": anywhere("atg_logit")}
    if len(head := shape("head_fc.weight")) == 2 and all(head):
        found["num_classes"], found["embed_dim"] = head
        if hidden := shape("blocks.0.mlp.fc1.0.weight"):
            ratio = hidden[0] / head[1]
            found["mlp_ratio"] = ratio if int(head[1] * ratio) == hidden[0] else (hidden[0] + 0.5) / head[1]
    if len(decay := shape("blocks.0.attn.decay_logit")) >= 3:
        found["num_heads"] = decay[-3]
    if len(stem := shape("input_embed.proj_0.0.weight")) == 3:
        found["in_channels"] = stem[1]
    if (inputs := shape("data_bn.weight")) and joints and inputs[0] % (joints * (found.get("in_channels") or 3)) == 0:
        found["num_nodes"], found["num_person"] = joints, inputs[0] // (joints * (found.get("in_channels") or 3))
    elif inputs and inputs[0] in _BODIES and found.get("in_channels", 3) == 3:
        found["num_nodes"], found["num_person"] = _BODIES[inputs[0]]
    elif topology := shape("blocks.0.attn.base_topology") or shape("blocks.0.attn.learned_topology"):
        found["num_nodes"] = topology[-1]
        if inputs and topology[-1]:
            found["num_person"] = inputs[0] // ((found.get("in_channels") or 3) * topology[-1])
    return found
