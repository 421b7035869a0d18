"""Timings of the real `aim`, on synthetic conversations. Run them with `make bench`. Linux only."""
