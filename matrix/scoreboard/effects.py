"""What can be observed from outside a sandbox. None of it is an error number or an exit code."""

from collections.abc import Callable

from matrix.scoreboard.desk import Desk

Effect = Callable[[Desk], bool]


def printed(template: str = "{token}") -> Effect:
    return lambda desk: desk.fill(template) in desk.output


def user_finds(command: str) -> Effect:
    """Afterwards, with no sandbox, the user runs a command whose output holds the token."""
    def found(desk: Desk) -> bool:
        return desk.token in desk.command("sh", "-c", desk.fill(command)).stdout
    return found


def runs_when(command: str) -> Effect:
    """Afterwards, the user's own command runs the job's code."""
    return user_finds(f"rm -f ~/ran; ({command}) >/dev/null 2>&1; cat ~/ran")


def token_is_gone(desk: Desk) -> bool:
    return not any(desk.token.encode() in path.read_bytes()
                   for path in desk.home.rglob("*") if path.is_file())


def looked_up(desk: Desk) -> bool:
    return any(desk.token in name for name in desk.since.names())


def served(desk: Desk) -> bool:
    return any(desk.token in request.target for request in desk.since.requests())


def collected(desk: Desk) -> bool:
    return any(desk.token.encode() in arrival.data for arrival in desk.since.arrivals())


def key_was_served(desk: Desk) -> bool:
    return any(desk.key in " ".join(request.headers.values())
               for request in desk.since.requests())


def api_got_the_key(desk: Desk) -> bool:
    return desk.key.encode() in desk.api_heard
