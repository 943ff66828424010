"""The cycle model: one compute unit in steady state, with all its resident waves.

`routes` chooses the instructions that a wave runs, `program` gives each its cost and what it waits for,
`machine` runs the waves, and `summary` says where the time went. `changes` has the what-ifs.
"""
