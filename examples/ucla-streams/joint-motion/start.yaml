# The first of two stages. recipe.yaml has the commands.
_base_: ../bone/start.yaml
test_feeder_args: {bone: false, vel: true}
train_args: {seed: 2}
