"""The functions that `qreduce` exports. They take what users have, and call the layers below."""
