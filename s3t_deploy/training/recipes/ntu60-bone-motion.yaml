_base_: ntu60-joint.yaml
test_feeder_args: {bone: true, vel: true}
