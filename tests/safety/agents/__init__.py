"""Simulated agents, which write the formats described in docs/formats/."""
