"""The command line. Start-up dominates the run time of a subcommand, so heavy imports are deferred."""
