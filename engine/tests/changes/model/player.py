"""player.py FOLDER FIRST COUNT KIND: plays histories as the lab's user; a JSON line for each."""

import json
import os
import shutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import files
from history import History
from running import RunningHistory

MAX_HISTORY_SECONDS = 100
GIT_CONFIG = """[user]\nname = User\nemail = user@example.test
[gc]\nauto = 0\n[maintenance]\nauto = false\n"""


def make_template(folder):
    for name in ("a", "b", "d/e", "d/f"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"@start{name[-1]}{n}@\n" for n in range(12)))
    (folder / ".gitignore").write_text(files.IGNORE_RULES)
    subprocess.run("git init -q -b main --template= && git add -A && git commit -qm start",
                   shell=True, cwd=folder, check=True)


def out_of_time(*_):
    raise TimeoutError(f"still running after {MAX_HISTORY_SECONDS} s")


def play(kind, seed, folder, oracle):
    work, state = folder / "project/work", folder / "state/postern"
    for old in (work, state):
        shutil.rmtree(old, ignore_errors=True)
    shutil.copytree(folder / "template", work)
    history, problem = kind(seed, work, state, oracle), ""
    history.came_home = files.marks_of(history.user.files())
    signal.alarm(MAX_HISTORY_SECONDS)
    try:
        history.play()
    except AssertionError as error:
        problem = str(error) or traceback.format_exc()
    except Exception:
        problem = traceback.format_exc()
    del history.counts[""]
    return {"seed": seed, "counts": history.counts, "problem": problem,
            "log": history.log if problem else []}


if __name__ == "__main__":
    top, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    os.environ["XDG_STATE_HOME"] = str(top / "state")
    os.umask(0o022)
    signal.signal(signal.SIGALRM, out_of_time)
    (Path.home() / ".gitconfig").write_text(GIT_CONFIG)
    make_template(top / "template")
    merger = files.Oracle(top / "oracle")
    kind = {"stopped": History, "running": RunningHistory}[sys.argv[4]]
    for number in range(first, first + count):
        print(json.dumps(play(kind, number, top, merger)), flush=True)
