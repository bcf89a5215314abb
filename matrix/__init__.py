"""Ways out of the wall, each with a control. docs/reviewing/matrix.md says how to add one."""
