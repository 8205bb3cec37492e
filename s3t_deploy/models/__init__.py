"""The PyTorch S3T-Former and the files that it is saved in."""

import logging

# Importing SpikingJelly 2 makes torch log that Triton, a GPU compiler, is missing.
logging.getLogger("torch._library.triton").addFilter(lambda record: record.levelno >= logging.ERROR)
