# s3t-deploy train examples/ucla-streams/joint-motion/recipe.yaml --data nw-ucla/train --threads 1
_base_: ../bone/recipe.yaml
test_feeder_args: {bone: false, vel: true}
train_args: {seed: 2}
