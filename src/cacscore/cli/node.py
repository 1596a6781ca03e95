import signal
import threading
from pathlib import Path

from click import FloatRange, IntRange, command, option

from cacscore.cli import options
from cacscore.cli.log import show_log
from cacscore.errors import UsageError
from cacscore.extras import needing_extra
from cacscore.methods.names import MethodName

_NOT_NEGATIVE = FloatRange(min=0)


@command
@options.out("The folder for received images and results.", required=True)
@option(
    "--destination", metavar="TITLE@HOST:PORT", help="Where results are sent. By default nowhere."
)
@option("--port", type=IntRange(0, 65535), default=11112)
@option("--title", default="CACSCORE", help="This node's AE title.")
@option("--bind", default="127.0.0.1", help="Any address but loopback needs --caller.")
@option(
    "--caller",
    metavar="[TITLE@]ADDRESS",
    multiple=True,
    help="Who may call: an IP address or a network.",
)
@option("--tls-cert", type=options.PATH, help="With the next two: TLS, for receiving and sending.")
@option("--tls-key", type=options.PATH)
@option("--tls-ca", type=options.PATH, help="The authority that signed the peers' certificates.")
@option("--hold", is_flag=True, help="Send a score only after it has been reviewed.")
@option("--quiet", type=_NOT_NEGATIVE, default=30, help="Seconds without an image before scoring.")
@option("--spool-gb", type=_NOT_NEGATIVE, default=20, help="Past this, images are turned down.")
@option("--keep-days", type=_NOT_NEGATIVE, default=7, help="How long a delivered study is kept.")
@options.method
@options.mass_factor
@options.timeout
def node(
    out: Path,
    destination: str | None,
    port: int,
    title: str,
    bind: str,
    caller: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_ca: Path | None,
    hold: bool,
    quiet: float,
    spool_gb: float,
    keep_days: float,
    method: MethodName,
    model: Path | None,
    mass_factor: float | None,
    timeout: float,
) -> None:
    """Receive studies over DICOM, score them, and send the results on."""
    from cacscore.job import DEFAULT_OUTPUTS, Job
    from cacscore.node.config import Caller, NodeConfig, Peer, Tls
    from cacscore.settings import Settings

    if len({path is None for path in (tls_cert, tls_key, tls_ca)}) > 1:
        raise UsageError("TLS needs --tls-cert, --tls-key and --tls-ca together")
    settings = Settings(method=method, mass_factor=mass_factor)
    config = NodeConfig(
        folder=out.absolute(),
        template=Job(
            path=out,
            settings=settings,
            model=model and model.absolute(),
            outputs=(*DEFAULT_OUTPUTS, "dicom"),
        ),
        destination=Peer.parse(destination) if destination else None,
        title=title,
        address=bind,
        port=port,
        callers=[Caller.parse(each) for each in caller],
        tls=Tls(certificate=tls_cert, key=tls_key, authority=tls_ca)
        if tls_cert and tls_key and tls_ca
        else None,
        hold=hold,
        quiet_s=quiet,
        max_spool_bytes=spool_gb * 1e9,
        keep_s=keep_days * 86400,
        timeout_s=timeout,
    )
    with needing_extra("dicom"):
        from cacscore.node.service import serve
    show_log("%(asctime)s %(message)s")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    serve(
        config,
        stop,
        lambda bound: print(f"{title} is listening on {bind} port {bound}", flush=True),
    )
