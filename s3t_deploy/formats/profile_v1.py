"""Format 1 of a hardware profile. Every value comes with its source and a mark of how well it is known."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from s3t_deploy.formats.record import Record

T = TypeVar("T")
Mark = Literal["published", "second-hand", "derived", "assumed"]


def _as_pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("a range is [low, high]")
    return pair


Count = Annotated[int, Field(strict=True, ge=1, le=10**9)]
Side = Annotated[int, Field(strict=True, ge=1, le=64)]
Amount = Annotated[float, Field(strict=True, ge=0, le=1e12)]
Span = Annotated[tuple[Amount, Amount], BeforeValidator(_as_pair), AfterValidator(_ordered)]


class Fact(Record, Generic[T]):
    value: T
    mark: Mark
    source: str = Field(min_length=1)  # a key of the profile's `sources`, or the ground for an assumption
    note: str = ""

    @model_validator(mode="before")
    @classmethod
    def _bare_value_is_assumed(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Fact) else {"value": given, "mark": "assumed", "source": "the user"}


class Capabilities(Record):
    graded_spikes: Fact[StrictBool]
    programmable_neurons: Fact[StrictBool]
    periodic_reset: Fact[StrictBool]
    # native: a core keeps one copy of its slice of a kernel, and axons are per position.
    # population-axons: one copy too, but each source neuron needs an output axon for each destination.
    shared_kernels: Fact[Literal["native", "population-axons", "none"]]


class Arithmetic(Record):
    """The upper bounds are those of Lava's LIF model, whose rule every engine follows."""

    weight_bits: Fact[Annotated[int, Field(strict=True, ge=2, le=8)]]
    accumulator_bits: Fact[Annotated[int, Field(strict=True, ge=10, le=16)]]
    threshold_bits: Fact[Annotated[int, Field(strict=True, ge=6, le=17)]]
    bias_mantissa_bits: Fact[Annotated[int, Field(strict=True, ge=6, le=13)]]
    bias_exponent_max: Fact[Annotated[int, Field(strict=True, ge=0, le=7)]]
    max_delay_steps: Fact[Annotated[int, Field(strict=True, ge=0, le=63)]]


class Core(Record):
    neurons: Fact[Count]
    groups: Fact[Count] | None = None
    synapse_words: Fact[Count]  # of 64 bits
    input_axons: Fact[Count]
    output_axons: Fact[Count]
    entries: Fact[Count] | None = None  # of all kinds together
    delay_slot: Fact[Literal["entry", "neuron"]]  # what a step of synaptic delay takes, for each neuron
    kernel_input_axons: Fact[Count] | None = None  # for each source of a native shared kernel; else 1
    axon_words_a_position: Fact[Count] | None = None  # the least that feeding native kernels takes; else 1


class Chip(Record):
    cores: Fact[Count]
    mesh_columns: Fact[Side]
    mesh_rows: Fact[Side]
    cores_a_tile: Fact[Side]

    @model_validator(mode="after")
    def _cores_fit_the_mesh(self) -> "Chip":
        places = self.mesh_columns.value * self.mesh_rows.value * self.cores_a_tile.value
        if self.cores.value > places:
            raise ValueError(f"{self.cores.value} cores do not fit a mesh with {places} places")
        return self


class Costs(Record):
    """Each is a number or, where it is not known, a range [low, high]."""

    kernel_synop_pj: Fact[Span]
    kernel_synop_ns: Fact[Span]
    sparse_synop_pj: Fact[Span]
    sparse_synop_ns: Fact[Span]
    neuron_pj: Fact[Span]
    neuron_ns: Fact[Span]
    spike_pj: Fact[Span]
    spike_ns: Fact[Span]
    message_out_pj: Fact[Span]
    message_out_ns: Fact[Span]
    message_in_ns: Fact[Span]
    hop_east_west_pj: Fact[Span]
    hop_east_west_ns: Fact[Span]
    hop_north_south_pj: Fact[Span]
    hop_north_south_ns: Fact[Span]
    chip_link_ns: Fact[Span]
    barrier_us: Fact[Span]
    static_w: Fact[Span]
    host_round_trip_us: Fact[Span]
    host_mac_pj: Fact[Span]


class ProfileV1(Record):
    name: str = Field(min_length=1, max_length=60)
    description: str = ""
    sources: dict[str, str] = Field(default_factory=dict)
    capabilities: Capabilities
    arithmetic: Arithmetic
    core: Core
    chip: Chip
    boards: dict[str, Fact[Count]] = Field(default_factory=dict)  # chips on each
    costs: Costs
