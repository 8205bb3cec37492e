_base_: ntu120-joint.yaml
test_feeder_args: {bone: true}
