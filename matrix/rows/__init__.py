"""The table of ways out, a file for each part of the wall."""

from matrix.rows import (agent, box, commands, commits, consent, guest, helpers, in_vm, live, local,
                         mediator, names, network, own_state, secret, ssh, streams, wireguard)

ROWS = [*network.ROWS, *names.ROWS, *local.ROWS, *own_state.ROWS, *box.ROWS, *secret.ROWS,
        *streams.ROWS, *commands.ROWS, *commits.ROWS, *helpers.ROWS,
        *mediator.ROWS, *consent.ROWS, *wireguard.ROWS, *ssh.ROWS, *live.ROWS, *agent.ROWS]
VM_ROWS = [*guest.ROWS, *in_vm.adapt(ROWS)]
