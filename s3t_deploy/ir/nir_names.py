"""The conventions that writing and reading NIR share."""

DT = 1e-4  # seconds a step; NIR has no field for it, and its importers assume this value
METADATA_KEY = "s3t_deploy"  # holds one JSON object
INPUT_PREFIX = "in."


def input_name(signal: str) -> str:
    return INPUT_PREFIX + signal


def output_name(signal: str) -> str:
    return f"out.{signal}"


def synapse_name(population: str, index: int) -> str:
    return f"{population}.synapses_{index}"


def delay_name(synapses: str) -> str:
    return f"{synapses}.delay"
