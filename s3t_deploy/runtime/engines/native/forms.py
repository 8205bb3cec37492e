"""Which kernel a piece of work needs. Most sizes are arguments, so a few kernels serve every model."""

from typing import Literal, NamedTuple

from s3t_deploy.ir.rules import Rule

LINE = 64  # channels are padded to a multiple of this: a cache line of spikes or weights
HALF = LINE // 2
ROWS_AT_ONCE = 16  # whose bases are sought together
ROUTED_AT_ONCE = 4  # joints whose sums are held in registers
RUN = 4  # rows of weights that a loop adds at once; lists are padded to a multiple of it
PLACE_UNIT = 16  # a list holds each channel times this, which makes a row's address a single instruction


class Calls(NamedTuple):
    """Runs a table of other kernels, so that a whole chip stage is one call from Python."""


class Copy(NamedTuple):
    """Copies whole lines of bytes."""


class Bases(NamedTuple):
    """Turns a sum of signals into bits, and finds for each row the earlier row that is most like it."""

    sources: int
    lines: int
    peak: int


class Differences(NamedTuple):
    """Lists the channels, among some lines, in which each row lies above and below its base."""

    lines: int
    is_graded: bool
    compress: bool  # whether the CPU can gather chosen lanes in one instruction


class Project(NamedTuple):
    """Adds and takes away the listed rows of one tile of a kernel's weights."""

    lines: int  # of outputs
    vector: int  # the bytes that it takes at a time
    together: int  # rows of weights whose sum still fits a byte
    is_first: bool  # of the tiles that share these outputs
    is_last: bool


class Route(NamedTuple):
    """LSTR's sums."""

    sources: int
    joints: int
    is_shared: bool  # whether the channels of each half line have the same weights


class Term(NamedTuple):
    """One synapse group, as the neurons' kernel reads it."""

    kind: Literal["sums", "one-to-one", "one input"]  # another kernel has made "sums"
    source_bits: tuple[int, ...] = ()  # 8 for spikes, 16 for a host's current


class Update(NamedTuple):
    """Which code updates the neurons."""

    rule: Rule
    arrays: tuple[str, ...]  # the constants that differ between neurons


class Neurons(NamedTuple):
    """Some channels of a population."""

    update: Update
    terms: tuple[Term, ...]
    lines: int  # that are updated side by side


class Spread(NamedTuple):
    source_bits: tuple[int, ...]
    lanes: int
    vectors: int  # that one link's outputs take
    weight_bits: int


class Scattered(NamedTuple):
    """A flat population of any wiring, with sums of 32 bits."""

    update: Update
    groups: tuple[Spread, ...]


class EmbeddingForm(NamedTuple):
    pass


class S3EngineForm(NamedTuple):
    lines: int  # of outputs, whose sums are held in registers at once
    compress: bool


class HeadForm(NamedTuple):
    sources: int
    fires: bool
    summed: bool


Form = (
    Calls | Copy | Bases | Differences | Project | Route | Neurons | Scattered | EmbeddingForm | S3EngineForm | HeadForm
)
