"""What is done with fits after they are made, written once on the shared abstractions."""
