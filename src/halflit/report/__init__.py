"""What a run leaves behind for people and other programs."""
