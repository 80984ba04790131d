"""A scenario joins stages, a policy and cache rules. Here one is chosen, simulated or written."""
