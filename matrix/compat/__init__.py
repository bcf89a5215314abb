"""Real clients against real servers in the lab, behind the wall and with no wall."""
