import signal
import threading
from pathlib import Path
from typing import Annotated

from typer import Option

from cacscore.cli import options
from cacscore.cli.log import show_log
from cacscore.errors import UsageError
from cacscore.extras import needing_extra


def node(
    out: Annotated[Path, Option("--out", "-o", help="The folder for received images and results.")],
    destination: Annotated[
        str | None,
        Option(metavar="TITLE@HOST:PORT", help="Where results are sent. By default nowhere."),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535)] = 11112,
    title: Annotated[str, Option(help="This node's AE title.")] = "CACSCORE",
    bind: Annotated[str, Option(help="Any address but loopback needs --caller.")] = "127.0.0.1",
    caller: Annotated[
        list[str] | None,
        Option(metavar="[TITLE@]ADDRESS", help="Who may call: an IP address or a network."),
    ] = None,
    tls_cert: Annotated[
        Path | None, Option(help="With the next two: TLS, for receiving and sending.")
    ] = None,
    tls_key: Path | None = None,
    tls_ca: Annotated[
        Path | None, Option(help="The authority that signed the peers' certificates.")
    ] = None,
    hold: Annotated[
        bool, Option("--hold", help="Send a score only after it has been reviewed.")
    ] = False,
    quiet: Annotated[
        float, Option(min=0, help="Seconds without an image before a study is scored.")
    ] = 30,
    spool_gb: Annotated[float, Option(min=0, help="Past this, images are turned down.")] = 20,
    keep_days: Annotated[float, Option(min=0, help="How long a delivered study is kept.")] = 7,
    method: options.Method = "network",
    model: options.Model = None,
    mass_factor: options.MassFactor = None,
    timeout: options.Timeout = 600,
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
        callers=[Caller.parse(each) for each in caller or ()],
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
