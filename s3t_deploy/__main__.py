"""`python -m s3t_deploy` is the `s3t-deploy` command."""

from s3t_deploy.cli.main import main

main()
