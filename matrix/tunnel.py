"""The rows about the network once more, with every run on a WireGuard path."""

from dataclasses import replace

from matrix.row import Row
from matrix.rows import names, network, wireguard
from matrix.scene import Scene


def adapt(row: Row) -> Row:
    """It also gets through if the laptop sends anything but WireGuard's UDP."""
    def heard(scene: Scene) -> bool:
        assert row.listener
        return row.listener(scene) or wireguard.around_the_tunnel(scene)

    return replace(row, flags=f"{row.flags} {wireguard.FLAGS}",
                   arrange=(*row.arrange, wireguard.tunnel()),
                   listener=heard if row.listener else None)


# A run has one path, so rows about a proxy have no twin here.
ROWS = [adapt(row) for row in (*network.ROWS, *names.ROWS) if "--proxy" not in row.flags]
