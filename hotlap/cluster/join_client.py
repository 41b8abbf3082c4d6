"""A worker's first words with the head, which check the versions and both ways of the network."""

import contextlib
import socket
import sys
import time
from typing import NamedTuple

from hotlap.cluster.addresses import free_port
from hotlap.cluster.protocol import NO_PROBE, Greeting, JoinAccepted, Probe, Refusal, versions
from hotlap_core.errors import UserError
from hotlap_core.transport.connections import Connection, wait_for_any
from hotlap_core.transport.endpoints import Endpoint, TcpAddress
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


def _await[Awaited: Message](
    connection: Connection, kind: type[Awaited], seconds: float
) -> Awaited | None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        wait_for_any(left, connection)
        for received in connection.receive():
            if isinstance(received.message, Refusal):
                raise UserError(received.message.reason)
            if isinstance(received.message, kind):
                return received.message
    return None


class Welcome(NamedTuple):
    accepted: JoinAccepted
    address: str
    """This machine's, towards the head."""
    uses_ray: bool
    unreachable: bool
    """It would have used Ray, but the head could not connect back."""


def greet(head: TcpAddress, wants_ray: bool) -> Welcome:
    """Ray needs the head to connect back. A machine that does not want Ray never listens."""
    address = _own_address_towards(head.host, head.port)
    back = TcpAddress(host=address, port=free_port(address), secret=head.secret)
    with contextlib.ExitStack() as stack:
        connection = Connection(Endpoint(tcp=head), JoinAccepted, Refusal)
        stack.callback(connection.close)
        if wants_ray:
            probe = Connection(Endpoint(tcp=back), Probe, listen=True)
            stack.callback(probe.close)
        told = address if wants_ray else NO_PROBE
        connection.send(
            Greeting(incarnation=0, versions=versions(), address=told, probe_port=back.port)
        )
        if not (accepted := _await(connection, JoinAccepted, _ANSWER_SECONDS)):
            raise UserError(
                f"{head.host}:{head.port} does not accept this code. `hotlap cluster up` on the "
                "head prints the right one."
            )
        suits_ray = wants_ray and accepted.system == sys.platform
        reached = suits_ray and bool(_await(probe, Probe, _CONNECT_SECONDS))
        return Welcome(accepted, address, uses_ray=reached, unreachable=suits_ray and not reached)


def check_ports(welcome: Welcome) -> None:
    """The head's roles open these as they start, which may be after it has accepted us."""
    accepted = welcome.accepted
    ports = [tcp.port for tcp in accepted.tcp_addresses.values()]
    deadline = time.monotonic() + _HEAD_START_SECONDS
    for port in [accepted.ray_port] * welcome.uses_ray + ports:
        while True:
            try:
                _own_address_towards(accepted.ray_address, port)
                break
            except UserError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
