"""From clients and settings to rows."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lab
from harness.results import Row

from .clients import Client
from .servers import SETUP_SECONDS, Stage
from .trial import CONTROL, PATH, Setting, attempt


def version_of(client: Client) -> str | None:
    done = subprocess.run(["sh", "-ec", client.version], stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.STDOUT, timeout=SETUP_SECONDS, check=False,
                          env={**os.environ, "PATH": PATH})
    found = re.search(r"\d+(\.\d+)+", done.stdout)
    return found.group() if found and done.returncode == 0 else None


def try_setting(stage: Stage, client: Client, setting: Setting, version: str) -> Row:
    outcome, recipe = attempt(stage, client, setting), None
    if outcome.problem and client.recipe:
        recipe = client.recipe
        outcome = attempt(stage, client, setting, recipe)
    note = f"with {' '.join(recipe.flags + recipe.words)}: {recipe.why}" if recipe else ""
    return Row(f"{client.id}@{setting}", "failed" if outcome.problem else "passed",
               outcome.problem or note, "tools-work",
               {"version": version, "door": outcome.doors, "unmodified": not recipe})


def try_client(stage: Stage, client: Client, settings: Sequence[Setting]) -> Iterator[Row]:
    def all_are(status: str, detail: str) -> Iterator[Row]:
        return (Row(f"{client.id}@{each}", status, detail, "tools-work") for each in settings)

    version = version_of(client)
    if not version:
        return all_are("skipped", f"not installed: `{client.version}` fails")
    if client.several_uids and not lab.several_uids():
        return all_are("skipped", "needs subordinate ids: the lab has one uid only")
    stage.new_kit()
    client.prepare(stage)
    control = attempt(stage, client, CONTROL)
    if control.problem and client.recipe:
        control = attempt(stage, client, CONTROL, client.recipe)
    if control.problem:
        return all_are("failed", f"not proven, since it fails with no wall too: {control.problem}")
    with ThreadPoolExecutor(len(settings)) as pool:
        return pool.map(partial(try_setting, stage, client, version=version), settings)
