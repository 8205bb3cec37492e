"""The PyTorch S3T-Former and the files that it is saved in."""
