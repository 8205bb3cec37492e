_base_: ucla-joint.yaml
test_feeder_args: {bone: true, vel: true}
