"""The headset: what decoding costs, and the schedule of its pool of decoders."""
