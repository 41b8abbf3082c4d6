"""Machines for the cluster commands to run on, as network namespaces on a switch."""

import secrets
import subprocess

from benchmarks.host import Host


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, timeout=30)


class Switch:
    """A LAN with a default route that leads nowhere. Ray behaves differently when it has them."""

    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        self._tag = f"hotlap-{secrets.token_hex(4)}"
        self._namespace = self._add_namespace("switch")
        _ip("-n", self._namespace, "link", "add", "lan", "up", "type", "bridge")
        self.addresses = []

    def _add_namespace(self, name):
        namespace = f"{self._tag}-{name}"
        _ip("netns", "add", namespace)
        self._stack.callback(_ip, "netns", "delete", namespace)
        return namespace

    def add_host(self, name):
        host, namespace = Host(self._folder / name), self._add_namespace(name)
        self._stack.callback(host.close)
        host.name, host.address = name, f"192.0.2.{len(self.addresses) + 10}"
        self.addresses.append(host.address)
        _ip("-n", namespace, "link", "add", "eth0", "type", "veth", "peer", "name", f"to-{name}",
            "netns", self._namespace)  # fmt: skip
        _ip("-n", namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _ip("-n", namespace, "link", "set", device, "up")
        _ip("-n", namespace, "route", "add", "default", "via", "192.0.2.1")
        self.plug(host)
        hosts = host.folder / "hosts"
        hosts.write_text(f"127.0.0.1 localhost\n127.0.1.1 {name}\n")  # as Debian writes it
        become = f'hostname {name} && mount --bind "$0" /etc/hosts && exec "$@"'
        host.prefix = [
            "ip",
            "netns",
            "exec",
            namespace,
            "unshare",
            "--uts",
            "sh",
            "-c",
            become,
            hosts,
        ]
        return host

    def plug(self, host):
        _ip("-n", self._namespace, "link", "set", f"to-{host.name}", "up", "master", "lan")

    def cut(self, host):
        """Packets vanish, and neither end is told."""
        _ip("-n", self._namespace, "link", "set", f"to-{host.name}", "nomaster")
