"""Watches torch.jit.trace for what it would freeze, and adds guards to the trace."""
