_base_: ucla-joint.yaml
test_feeder_args: {vel: true}
