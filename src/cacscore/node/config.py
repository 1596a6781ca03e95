"""How a DICOM node is set up, and the rules that keep that safe."""

import ipaddress
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from cacscore.errors import UsageError
from cacscore.job import Job

_TITLE = r"[ -?A-\[\]-~]{1,16}"  # Printable ASCII, without the backslash or our separator.


@dataclass(frozen=True)
class Peer:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Peer:
        match = re.fullmatch(rf"({_TITLE})@\[?([^\s@]+?)\]?:(\d{{1,5}})", text)
        if not match or not 0 < int(match[3]) < 2**16:
            raise UsageError(f"A destination is written TITLE@HOST:PORT, not {text!r}")
        return cls(match[1], match[2], int(match[3]))


@dataclass(frozen=True)
class Caller:
    """A title is only a claim, so it never admits a caller without an address."""

    network: ipaddress.IPv4Network | ipaddress.IPv6Network
    title: str | None

    @classmethod
    def parse(cls, text: str) -> Caller:
        title, _, address = text.rpartition("@")
        try:
            return cls(ipaddress.ip_network(address), title or None)
        except ValueError as error:
            raise UsageError(
                f"A caller is written ADDRESS, NETWORK/BITS or TITLE@ADDRESS, not {text!r}"
            ) from error

    def admits(self, title: str, address: str) -> bool:
        return self.title in (None, title) and ipaddress.ip_address(address) in self.network


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Both sides show a certificate that `authority` has signed."""

    certificate: Path
    key: Path
    authority: Path

    def context(self, purpose: ssl.Purpose) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(purpose, cafile=self.authority)
            context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise UsageError(f"Cannot load the TLS files: {error.strerror}") from error
        context.verify_mode = ssl.CERT_REQUIRED
        return context


@dataclass(frozen=True, kw_only=True)
class NodeConfig:
    """`template` holds the scoring options. Without a destination, results stay in the folder."""

    folder: Path
    template: Job
    destination: Peer | None
    title: str
    address: str
    port: int
    callers: list[Caller]
    tls: Tls | None
    hold: bool
    quiet_s: float
    max_spool_bytes: float
    keep_s: float
    timeout_s: float

    def __post_init__(self) -> None:
        if not re.fullmatch(_TITLE, self.title) or not self.title.strip():
            raise UsageError(f"A title has 1 to 16 plain characters, not {self.title!r}")
        try:
            loopback = ipaddress.ip_address(self.address).is_loopback
        except ValueError as error:
            raise UsageError(f"--bind takes an IP address, not {self.address!r}") from error
        if not loopback and not self.callers:
            raise UsageError(f"To listen on {self.address}, name who may call with --caller")

    def admits(self, title: str, address: str) -> bool:
        return not self.callers or any(caller.admits(title, address) for caller in self.callers)
