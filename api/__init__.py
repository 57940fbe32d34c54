"""The functions that `qreduce` exports."""
