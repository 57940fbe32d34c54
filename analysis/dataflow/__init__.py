"""What is known of a whole program without running it: its constants, its folds and the range of each value."""
