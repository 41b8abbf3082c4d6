"""A worker's first words with the head, which check the versions and both ways of the network."""

import contextlib
import socket
import time

from hotlap.cluster.addresses import free_port
from hotlap.cluster.protocol import Greeting, JoinAccepted, Probe, Refusal, versions
from hotlap_core.errors import UserError
from hotlap_core.transport.connections import Connection, Endpoint, TcpAddress, wait_for_any
from hotlap_core.transport.messages import Message

_CONNECT_SECONDS = 5.0
_ANSWER_SECONDS = 15.0
_HEAD_START_SECONDS = 45.0


def _own_address_towards(host: str, port: int) -> str:
    """Ray would take the default route's, which is wrong beside a VPN or a second card."""
    try:
        with socket.socket(socket.AF_INET) as connection:
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect((host, port))
            address: str = connection.getsockname()[0]
            return address
    except OSError as error:
        raise UserError(
            f"Cannot reach the head at {host}:{port}: {error.strerror or 'no answer'}. Check that "
            "it is training with --listen, and that its firewall admits this machine."
        ) from None


def _await[Awaited: Message](connection: Connection, kind: type[Awaited], failure: str) -> Awaited:
    deadline = time.monotonic() + _ANSWER_SECONDS
    while (seconds := deadline - time.monotonic()) > 0:
        wait_for_any(seconds, connection)
        for received in connection.receive():
            if isinstance(received.message, Refusal):
                raise UserError(received.message.reason)
            if isinstance(received.message, kind):
                return received.message
    raise UserError(failure)


def greet(head: TcpAddress) -> tuple[JoinAccepted, str]:
    """Returns the head's reply, and the address by which it reaches this machine."""
    address = _own_address_towards(head.host, head.port)
    back = TcpAddress(host=address, port=free_port(address), secret=head.secret)
    with (
        contextlib.closing(Connection(Endpoint(tcp=back), Probe, listen=True)) as probe,
        contextlib.closing(Connection(Endpoint(tcp=head), JoinAccepted, Refusal)) as connection,
    ):
        connection.send(
            Greeting(incarnation=0, versions=versions(), address=address, probe_port=back.port)
        )
        accepted = _await(
            connection,
            JoinAccepted,
            f"{head.host}:{head.port} does not accept this code. `hotlap cluster up` on the head "
            "prints the right one.",
        )
        _await(
            probe,
            Probe,
            f"The head cannot connect back to this machine at {address}, and Ray needs to. Admit "
            "the head in this machine's firewall, and put no NAT between the two.",
        )
    return accepted, address


def check_ports(accepted: JoinAccepted) -> None:
    """The head's roles open these as they start, which may be after it has accepted us."""
    deadline = time.monotonic() + _HEAD_START_SECONDS
    for port in (accepted.ray_port, *(tcp.port for tcp in accepted.tcp_addresses.values())):
        while True:
            try:
                _own_address_towards(accepted.ray_address, port)
                break
            except UserError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
