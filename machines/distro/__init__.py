"""`make distro-check`: Postern as a new user of another distribution meets it."""
