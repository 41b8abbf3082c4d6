"""CURVE keys. Both ends of a socket hold the same secret, and it admits nobody else."""

import functools
import hashlib
import secrets

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

SECRET_CHARACTERS = 32


def new_secret() -> str:
    return secrets.token_hex(SECRET_CHARACTERS // 2)


class _SameKeyOnly:
    """A listener's domain is its own public key, so this needs no list of keys."""

    def callback(self, domain: str, client_key: bytes) -> bool:
        return secrets.compare_digest(domain.encode(), client_key)


@functools.cache
def _start_authenticator() -> ThreadAuthenticator:
    """Without one, CURVE admits any client that knows the listener's public key."""
    authenticator = ThreadAuthenticator(zmq.Context.instance())
    authenticator.start()
    return authenticator


def key_pair(secret: str) -> tuple[bytes, bytes]:
    """The public key and the private one."""
    private: bytes = z85.encode(hashlib.sha256(secret.encode()).digest())
    return zmq.curve_public(private), private


def enable_curve(socket: zmq.Socket[bytes], secret: str, listen: bool) -> None:
    """Applies to what the socket binds or connects to from now on."""
    public, private = key_pair(secret)
    socket.set(zmq.CURVE_SECRETKEY, private)
    socket.set(zmq.CURVE_PUBLICKEY, public)
    if listen:
        _start_authenticator().configure_curve_callback(public.decode(), _SameKeyOnly())
        socket.set(zmq.CURVE_SERVER, 1)
        socket.set(zmq.ZAP_DOMAIN, public)
        socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)
    else:
        socket.set(zmq.CURVE_SERVERKEY, public)
