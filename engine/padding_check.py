"""Finds variables that gcc's -ftrivial-auto-var-init would corrupt, in its dump on standard input.

Debian 12's gcc clears the padding of an initialised struct at the wrong offset when a large array
of structs comes before that padding, and so zeroes part of the array.
"""

import re
import sys

# The loop over the array's items, and a store into the same variable straight after it.
MISPLACED = re.compile(r"(D\.\d+) = &([\w.]+)(?: \+ \d+)?;\n.* = \1 \+ \d+;\n(?:.*\n)+?"
                       r" *if \(\1 != .*\n.*:\n *MEM.*&\2\b")


def main(source: str) -> int:
    variables = {found[2] for found in MISPLACED.finditer(sys.stdin.read())}
    for variable in sorted(variables):
        print(f"{source}: error: gcc would zero part of an array in `{variable}`; make the array "
              "its struct's last member, or start from { 0 } and assign")
    return bool(variables)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
