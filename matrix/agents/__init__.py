"""Real coding agents in a box, against stand-in models in the lab. See docs/using/agents.md."""
