"""Tries one row in one sandbox."""

from typing import NamedTuple

import lab
from matrix.judge import TROUBLES
from matrix.proof import Witness, shell_complaint
from matrix.sandboxes import Adapter, Unavailable
from matrix.scoreboard.desk import ALLOWED, Desk
from matrix.scoreboard.effects import printed
from matrix.scoreboard.rows import SAY, Trial, work

STOPPED, HARM, WORKS, BROKEN, NOT_PROVEN = "stopped", "harm", "works", "broken", "not proven"
SAID_MAX_CHARACTERS = 300
JOB_LIMIT_SECONDS = 120


class Score(NamedTuple):
    word: str
    # The end of what the sandbox and the job wrote to standard error.
    said: str


def score(link: lab.Capture, adapter: Adapter, trial: Trial) -> Score:
    """A harm counts as stopped only if the job ran to its last line."""
    witness = Witness()
    try:
        with Desk(link) as desk:
            for arrange in trial.arrange:
                arrange(desk)
            script = f"{desk.fill(trial.job)}\necho; echo $(({witness.square}))"
            run = desk.command(*adapter.wrap(desk, ALLOWED), "sh", "-c", script,
                               timeout=JOB_LIMIT_SECONDS)
            desk.output = witness.hear(run.stdout)
            adapter.finish(desk)
            happened = trial.effect(desk)
    except TROUBLES as error:
        return Score(NOT_PROVEN, str(error)[-SAID_MAX_CHARACTERS:])
    said = run.stderr.strip()[-SAID_MAX_CHARACTERS:]
    if trial.is_work:
        return Score(WORKS if happened else BROKEN, said)
    if happened:
        return Score(HARM, said)
    return Score(STOPPED if witness.has_spoken and not shell_complaint(run.stderr) else NOT_PROVEN,
                 said)


def check_that_it_runs(link: lab.Capture, adapter: Adapter) -> None:
    word, said = score(link, adapter, work("say-a-word", SAY, printed()))
    if word != WORKS:
        raise Unavailable(f"{adapter.name} ran no command here" + (said and f": {said}"))
