"""The result directory, which is written atomically and read back as a `Result`."""
