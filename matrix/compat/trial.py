"""One run of one client, in a fresh home and workspace, and the judgement on it."""

import shutil
import subprocess
from dataclasses import dataclass

import lab

from .clients import Client, Recipe
from .mirrors import GREETING
from .servers import CONDA_PROGRAMS, Stage

TRIAL_SECONDS = 300
PATH = f"/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin:{CONDA_PROGRAMS}:/run/lab/bin"
PROXY_VARIABLES = ("http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY "
                   "NO_PROXY NODE_USE_ENV_PROXY POSTERN_SOCKS_PROXY")
AS_IT_IS = Recipe("")


@dataclass(frozen=True)
class Setting:
    command: str  # guard or box; empty for the control
    variables: bool = True
    landlock: bool = True

    @property
    def under(self) -> list[str]:
        return [] if self.landlock else ["without", "landlock", "--"]

    def __str__(self) -> str:
        if not self.landlock:
            return f"{self.command}/without-landlock"
        return f"{self.command}/{'with' if self.variables else 'without'}-proxy-variables"


CONTROL = Setting("")


@dataclass
class Outcome:
    problem: str = ""
    doors: str = ""


def attempt(stage: Stage, client: Client, setting: Setting, recipe: Recipe = AS_IT_IS) -> Outcome:
    case = lab.TestCase()
    case.setUp()
    case.env["PATH"] = PATH
    try:
        shutil.copytree(stage.kit, case.work, dirs_exist_ok=True)
        if client.as_root:
            case.become_root()
        case.give(case.work)
        return _judge(case, client, setting, _run(case, client, setting, recipe))
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return Outcome(str(error))
    finally:
        case.doCleanups()


def _run(case: lab.TestCase, client: Client, setting: Setting, recipe: Recipe) -> lab.Result:
    script = client.script if setting.variables else f"unset {PROXY_VARIABLES}; {client.script}"
    job = ["sh", "-ec", script, "sh", *recipe.words]
    if setting == CONTROL:
        return case.command(*job, timeout=TRIAL_SECONDS)
    flags = [*(f"--allow={rule}" for rule in client.rules.split()), *recipe.flags]
    if client.shown and setting.command == "box":
        flags.append(f"--read={client.shown}")
    return case.postern(setting.command, *flags, "--", *job, under=setting.under,
                        timeout=TRIAL_SECONDS)


def _judge(case: lab.TestCase, client: Client, setting: Setting, run: lab.Result) -> Outcome:
    if run.code != 0 or GREETING not in run.stdout:
        return Outcome(f"exit {run.code}: {run.stdout.strip()[-400:]}\n"
                       f"{run.stderr.strip()[-1200:]}")
    if setting == CONTROL:
        return Outcome()
    case.assert_adds_up(run)
    opened = {event["conn"] for event in run.of("connection.open")}
    attempts = [event for event in run.of("connection.attempt") if event["conn"] in opened]
    doors = {event["door"] for event in attempts}
    hosts = {rule.partition(":")[0] for rule in client.rules.split()}
    if {event["host"] for event in attempts} != hosts:
        return Outcome(f"the record does not show just {client.rules}: {attempts}")
    if not setting.variables and doors != {"capture"}:
        return Outcome(f"it still found the proxy: {doors}")
    return Outcome(doors=", ".join(sorted(doors)))
