"""What a toolkit puts beside its libraries. `modules/` goes on the path of a client that imports from it."""
