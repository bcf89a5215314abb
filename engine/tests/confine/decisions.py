"""A seccomp filter as a binary decision diagram over the bits of a call.

Equal decisions have equal diagrams, so comparing two covers every number and every argument.
"""

import functools
import itertools

# Words of struct seccomp_data, by offset, in the order in which diagrams test them.
NUMBER, ARCHITECTURE = 0, 4
WORDS = [ARCHITECTURE, NUMBER, *(16 + 8 * index + half for index in range(6) for half in (4, 0))]
ALL = 0xFFFFFFFF
LOAD, AND, JUMP, RETURN, IF_EQUAL, IF_ABOVE, IF_AT_LEAST = 0x20, 0x54, 0x05, 0x06, 0x15, 0x25, 0x35


class Node:
    def __init__(self, bit, clear=None, set_=None, value=None):
        self.bit, self.clear, self.set, self.value = bit, clear, set_, value

    def given(self, bit):
        return (self.clear, self.set) if self.bit == bit else (self, self)


@functools.cache
def leaf(value):
    return Node(32 * len(WORDS), value=value)


@functools.cache
def branch(bit, clear, set_):
    return clear if clear is set_ else Node(bit, clear, set_)


YES, NO = leaf("yes"), leaf("no")


@functools.cache
def choose(test, then, otherwise):
    if test is YES or then is otherwise:
        return then
    if test is NO:
        return otherwise
    bit = min(test.bit, then.bit, otherwise.bit)
    return branch(bit, *map(choose, test.given(bit), then.given(bit), otherwise.given(bit)))


@functools.cache
def compare(word, mask, constant, below=NO, equal=YES, above=NO):
    """One of three outcomes, as `word & mask` stands to the constant."""
    node = equal
    for place in range(32):
        wanted = constant >> place & 1
        if mask >> place & 1:
            bit = 32 * WORDS.index(word) + 31 - place
            node = branch(bit, below, node) if wanted else branch(bit, node, above)
        elif wanted:
            node = below
    return node


def of_program(steps):
    @functools.cache
    def after(at, word, mask):
        code, if_true, if_false, constant = steps[at]
        if code == RETURN:
            return leaf(constant)
        if code == LOAD:
            return after(at + 1, constant, ALL)
        if code == AND:
            return after(at + 1, word, mask & constant)
        if code == JUMP:
            return after(at + 1 + constant, word, mask)
        outcomes = {IF_EQUAL: (NO, YES, NO), IF_ABOVE: (NO, NO, YES), IF_AT_LEAST: (NO, YES, YES)}
        return choose(compare(word, mask, constant, *outcomes[code]),
                      after(at + 1 + if_true, word, mask), after(at + 1 + if_false, word, mask))
    return after(0, None, ALL)


def differences(first, second, bits=0):
    """For each call that the two decide differently: an example's words, and the two verdicts."""
    if first is second:
        return
    bit = min(first.bit, second.bit)
    if bit == YES.bit:
        words = {word: bits >> 32 * (len(WORDS) - 1 - at) & ALL for at, word in enumerate(WORDS)}
        yield words, first.value, second.value
        return
    found = itertools.chain(*map(differences, first.given(bit), second.given(bit),
                                 (bits, bits | 1 << YES.bit - 1 - bit)))
    yield from found if bit < 64 else itertools.islice(found, 1)
