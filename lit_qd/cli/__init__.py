"""The command line: one small file a command. Heavy imports wait until the config has been checked."""
