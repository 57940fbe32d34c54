"""Reading and writing users' files: programs, arrays and reports."""
