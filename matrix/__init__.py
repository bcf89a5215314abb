"""Ways out of the wall, each with a control. docs/matrix.md says how to add one."""
