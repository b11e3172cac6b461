"""Many seeded runs of the whole service: with faults, to see it survive, and without, to see it stay quiet."""
