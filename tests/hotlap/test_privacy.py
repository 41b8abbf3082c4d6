import ipaddress
import re

import pytest

from tests.hotlap.commands import Command

# A network of its own, with a LAN address and a default route that lead nowhere. Ray behaves
# differently when it has them.
LAN = """
ip link set lo up && ip link add lan type veth peer name nowhere &&
ip address add 192.0.2.5/24 dev lan && ip link set lan up && ip link set nowhere up &&
ip route add default dev lan && exec "$@"
"""
CALLS = "trace=bind,connect,sendto,sendmsg,sendmmsg"


@pytest.mark.long
def test_a_whole_run_binds_and_connects_to_loopback_only(tmp_path):
    trace = tmp_path / "trace"
    prefix = ["unshare", "--net", "sh", "-c", LAN, "sh"]
    prefix += ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", CALLS, "-o", str(trace)]
    with Command("train", "--steps", 3000, "--run", tmp_path / "run", prefix=prefix) as command:
        command.finish()
    text = trace.read_text()
    found = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', text))
    addresses = {ipaddress.ip_address(each.removeprefix("::ffff:")) for each in found}
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []
    assert "htons(53)" not in text  # a resolver on loopback would pass the question on
