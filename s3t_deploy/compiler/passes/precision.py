"""How many bits each layer's weights get."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.hw_profiles.schema import Profile
from s3t_deploy.ir.graph import Graph

WeightBits = int | Mapping[str, int] | None  # for all layers, or by name; "*" stands for the rest
REST = "*"


def bits_by_layer(graph: Graph, profile: Profile, weight_bits: WeightBits) -> dict[str, int]:
    """For each layer with learnt weights. A name may be any dotted part of a layer's; later ones win."""
    most = profile.arithmetic.weight_bits.value
    asked = (
        dict(weight_bits) if isinstance(weight_bits, Mapping) else {} if weight_bits is None else {REST: weight_bits}
    )
    layers = [p.name for p in graph.populations if p.is_layer and any(group.is_learnt for group in p.synapses)]
    chosen: dict[str, int] = {}
    for pattern, bits in ({REST: most} | asked).items():
        if bits not in range(2, most + 1):
            raise DeployError(
                f"Target {profile.name} takes weights of 2 to {most} bits, not {bits}. Change --weight-bits."
            )
        matches = [name for name in layers if fnmatchcase(f".{name}.", f"*.{pattern}.*")]
        if layers and not matches:
            raise DeployError(
                f"--weight-bits names '{pattern}', which is no layer with weights on the chip. "
                f"Give any dotted part of {listing(layers, 7)}."
            )
        chosen |= dict.fromkeys(matches, int(bits))
    return chosen
