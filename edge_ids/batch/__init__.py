"""Array helpers that work on a whole batch at once: runs, slots, keyed hashes, addresses, fading sums."""
