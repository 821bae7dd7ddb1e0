"""What outlives a process: each part is a small contract and its back ends."""
