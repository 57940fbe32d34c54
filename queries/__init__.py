"""The questions that take more than a plain run. Each has a file or a folder of its own."""
