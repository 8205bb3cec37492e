"""SkateFormer (Do and Kim, ECCV 2024) in PyTorch, with parameters named as in the authors' state dicts.

Inside the model, activations are (clips, frames, tokens, channels); a token is one joint of one person.
"""

from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator
from torch import Tensor, nn

FRAMES = 64
WIDTHS = (96, 192, 192, 192)
_BLOCKS_A_STAGE = 2
Window = tuple[PositiveInt, PositiveInt]  # frames, tokens


class SkateSettings(BaseModel):
    """Under the names of the authors' `model_args`. The defaults are their NW-UCLA model's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    num_classes: int = Field(10, ge=1, le=4096)
    num_people: Literal[1, 2] = 1
    num_points: Literal[20, 24] = 20
    kernel_size: int = Field(7, ge=1, le=FRAMES - 1)
    num_heads: Literal[8, 16, 32, 48, 96] = 32
    mlp_ratio: float = Field(1.0, ge=0.05, le=16)
    type_1_size: Window = (8, 4)
    type_2_size: Window = (8, 5)
    type_3_size: Window = (8, 4)
    type_4_size: Window = (8, 5)
    rel: bool = True
    index_t: Literal[True] = True
    attn_drop: float = Field(0, ge=0, lt=1)
    head_drop: float = Field(0, ge=0, lt=1)
    drop_path: float = Field(0, ge=0, lt=1)

    @property
    def tokens(self) -> int:
        return self.num_people * self.num_points

    @property
    def windows(self) -> tuple[Window, ...]:
        return self.type_1_size, self.type_2_size, self.type_3_size, self.type_4_size

    @model_validator(mode="after")
    def _shapes_divide(self) -> "SkateSettings":
        fewest = FRAMES >> len(WIDTHS) - 1
        if any(fewest % frames or self.tokens % tokens for frames, tokens in self.windows):
            raise ValueError(f"each type_n_size must divide the last stage's {fewest} frames and {self.tokens} tokens")
        if self.kernel_size % 2 == 0:
            raise ValueError("kernel_size must be odd")
        return self


def _convolve(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class PartitionedAttention(nn.Module):
    """Attention within windows. `kind` 0 to 3 is the paper's Skate-Type 1 to 4."""

    relative_position_index: Tensor

    def __init__(self, settings: SkateSettings, kind: int) -> None:
        super().__init__()
        self.window, self.heads, self.has_bias = settings.windows[kind], settings.num_heads // 8, settings.rel
        self.spread = kind >= 2, kind % 2 == 1  # whether a window's frames, and its tokens, lie far apart
        self.dropout = nn.Dropout(settings.attn_drop)
        frames, tokens = self.window
        if self.has_bias:
            table = torch.empty(2 * frames - 1, *[tokens, tokens] * self.spread[1], self.heads)
            self.relative_position_bias_table = nn.Parameter(nn.init.trunc_normal_(table, std=0.02))
            steps = torch.arange(frames)
            self.register_buffer("relative_position_index", steps[:, None] - steps + frames - 1)

    def bias(self) -> Tensor:
        """(heads, query, key)."""
        frames, tokens = self.window
        table = self.relative_position_bias_table[self.relative_position_index]
        if not self.spread[1]:
            # The authors tile this table, so a place in the window counts modulo `frames`, not as its frame.
            return table.permute(2, 0, 1).repeat(1, tokens, tokens)
        return table.permute(4, 0, 2, 1, 3).reshape(self.heads, frames * tokens, frames * tokens)

    def forward(self, x: Tensor) -> Tensor:
        _, frames, tokens, channels = x.shape
        width = channels // (3 * self.heads)
        # Frames and tokens each split into two axes: which window, and where in it.
        sizes: list[int] = []
        for length, size, spread in zip((frames, tokens), self.window, self.spread, strict=True):
            sizes += (size, length // size) if spread else (length // size, size)
        which = [1 + self.spread[0], 3 + self.spread[1]]
        where = [2 - self.spread[0], 4 - self.spread[1]]
        order = [0, *which, 5, *where, 6]
        split = x.reshape(-1, *sizes, 3 * self.heads, width).permute(order)
        q, k, v = split.reshape(-1, 3 * self.heads, self.window[0] * self.window[1], width).split(self.heads, dim=1)
        scores = (q * self.heads**-0.5) @ k.transpose(2, 3)  # the authors scale by the heads, not by the width
        mixed = self.dropout((scores + self.bias() if self.has_bias else scores).softmax(dim=3)) @ v
        unsplit = mixed.reshape(-1, *split.shape[1:3], self.heads, *self.window, width)
        return unsplit.permute([order.index(axis) for axis in range(7)]).reshape(-1, frames, tokens, channels // 3)


class Transformer(nn.Module):
    def __init__(self, settings: SkateSettings, width: int, drop_path: float) -> None:
        super().__init__()
        groups, quarter, hidden = settings.num_heads // 4, width // 4, int(width * settings.mlp_ratio)
        self.parts, self.drop_path = [quarter, quarter, *[3 * width // 8] * 4], drop_path
        self.gconv = nn.Parameter(nn.init.trunc_normal_(torch.empty(groups, *[settings.tokens] * 2), std=0.02))
        self.norm_1, self.mapping = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.tconv = nn.Conv2d(
            quarter, quarter, (settings.kernel_size, 1), 1, (settings.kernel_size // 2, 0), 1, groups
        )
        self.attention = nn.ModuleList(PartitionedAttention(settings, kind) for kind in range(4))
        self.proj, self.norm_2 = nn.Linear(width, width), nn.LayerNorm(width)
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, hidden), "fc2": nn.Linear(hidden, width)})

    def forward(self, x: Tensor) -> Tensor:
        spatial, temporal, *attended = self.mapping(self.norm_1(x)).split(self.parts, dim=3)
        by_group = spatial.reshape(-1, x.shape[2], len(self.gconv), self.parts[0] // len(self.gconv)).transpose(1, 2)
        parts = [
            (self.gconv @ by_group).transpose(1, 2).reshape(-1, *spatial.shape[1:]),
            _convolve(self.tconv, temporal),
        ]
        parts += [attention(part) for attention, part in zip(self.attention, attended, strict=True)]
        x = x + self._maybe_dropped(self.proj(torch.cat(parts, dim=3)))
        return x + self._maybe_dropped(self.mlp["fc2"](nn.functional.gelu(self.mlp["fc1"](self.norm_2(x)))))

    def _maybe_dropped(self, branch: Tensor) -> Tensor:
        if not self.training:
            return branch
        return branch * nn.functional.dropout(torch.ones_like(branch[:, :1, :1, :1]), self.drop_path)


class Block(nn.Module):
    def __init__(self, settings: SkateSettings, stage: int, index: int) -> None:
        super().__init__()
        self.downsample = None
        if stage and not index:
            kernel, padding = (settings.kernel_size, 1), (settings.kernel_size // 2, 0)
            reduction = nn.Conv2d(WIDTHS[stage - 1], WIDTHS[stage], kernel, (2, 1), padding)
            self.downsample = nn.ModuleDict({"reduction": reduction, "bn": nn.BatchNorm2d(WIDTHS[stage])})
        depth = (stage * _BLOCKS_A_STAGE + index) / (len(WIDTHS) * _BLOCKS_A_STAGE - 1)
        self.transformer = Transformer(settings, WIDTHS[stage], settings.drop_path * depth)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.downsample.values() if self.downsample else ():
            x = _convolve(layer, x)
        return self.transformer(x)


class SkateFormer(nn.Module):
    def __init__(self, settings: SkateSettings) -> None:
        super().__init__()
        self.settings = settings
        self.joint_person_embedding = nn.Parameter(
            nn.init.trunc_normal_(torch.empty(WIDTHS[0], settings.tokens), std=0.02)
        )
        self.stem = nn.Sequential(
            nn.Conv2d(3, 6, 1), nn.GELU(), nn.Conv2d(6, 9, 1), nn.GELU(), nn.Conv2d(9, WIDTHS[0], 1)
        )
        self.stages = nn.ModuleList(
            nn.ModuleDict({"blocks": nn.Sequential(*(Block(settings, stage, i) for i in range(_BLOCKS_A_STAGE)))})
            for stage in range(len(WIDTHS))
        )
        self.dropout, self.head = nn.Dropout(settings.head_drop), nn.Linear(WIDTHS[-1], settings.num_classes)

    def forward(self, clips: Tensor, index_t: Tensor) -> Tensor:
        """From (clips, 3, frames, joints, persons) and the frames' places (clips, frames) to logits."""
        x = self.stem(clips.transpose(3, 4).flatten(3)).permute(0, 2, 3, 1)
        channel = torch.arange(WIDTHS[0], device=x.device)
        angle = index_t[:, :, None, None] * 10000 ** (-2 * (channel // 2).to(x.dtype) / WIDTHS[0])
        x = x + torch.where(channel % 2 == 0, angle.sin(), angle.cos()) * self.joint_person_embedding.T
        for stage in self.stages:
            x = stage.get_submodule("blocks")(x)
        return self.head(self.dropout(x.mean(dim=(1, 2))))
