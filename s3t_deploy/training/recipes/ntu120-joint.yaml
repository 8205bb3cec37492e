# The paper's recipe for NTU RGB+D 120.
_base_: ucla-joint.yaml
model_args: {num_nodes: 25, num_person: 2, num_classes: 120}
