"""`python -m s3t_deploy`."""

from s3t_deploy.cli.main import run

run()
