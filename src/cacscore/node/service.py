"""The node: receives images, and scores and delivers each study that has gone quiet."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cacscore.cores import usable_cores
from cacscore.isolation import Scorer
from cacscore.locking import exclusive_use
from cacscore.methods.registry import load_method
from cacscore.node.config import NodeConfig
from cacscore.node.receiver import start_receiver
from cacscore.node.scoring import bring_up_to_date
from cacscore.node.sending import NotDeliveredError, deliver
from cacscore.node.spool import Spool, Study
from cacscore.presence import exists

logger = logging.getLogger(__name__)
_POLL_S = 0.5
_MAX_RETRY_S = 60.0


@dataclass
class _Watch:
    """What is remembered of a study only to spare work. A restart finds it all again."""

    seen: tuple[float, float] | None = None
    done: bool = False
    retry_at: float = 0
    retry_s: float = 1


def serve(config: NodeConfig, stop: threading.Event, announce: Callable[[int], None]) -> None:
    load_method(config.template.settings.method, config.template.model)  # A bad model is said now.
    with exclusive_use(config.folder, "node", 1):
        spool, scorer = Spool(config.folder, config.max_spool_bytes), Scorer(usable_cores())
        server = start_receiver(config, spool)
        announce(server.server_address[1])
        watches: dict[str, _Watch] = {}
        try:
            while not stop.wait(_POLL_S):
                for study in spool.studies():
                    watch = watches.setdefault(study.key, _Watch())
                    if not stop.is_set():
                        _attend(study, watch, config, scorer)
                    idle = (
                        watch.done
                        and watch.seen == _times(study)
                        and time.time() - max(watch.seen) >= config.keep_s
                    )
                    if idle and spool.remove_if_older(study, config.keep_s):
                        del watches[study.key]
        finally:
            server.shutdown()
            server.ae.shutdown()  # An open association would go on storing after the lock is gone.
            scorer.close()


def _times(study: Study) -> tuple[float, float]:
    return study.changed_at(), study.results.stat().st_mtime if exists(study.results) else 0


def _attend(study: Study, watch: _Watch, config: NodeConfig, scorer: Scorer) -> None:
    times = _times(study)
    if (
        times == watch.seen
        or time.time() - times[0] < config.quiet_s
        or time.monotonic() < watch.retry_at
    ):
        return
    try:
        bring_up_to_date(study, config.template, scorer, config.timeout_s)
        if (
            study.changed_at() == times[0]
        ):  # Else an image came meanwhile, and may change the result.
            watch.done = deliver(study, config) or not study.files()
            watch.seen, watch.retry_s = times, 1
    except Exception as error:  # One study must not stop the node.
        expected = isinstance(error, NotDeliveredError | OSError)
        logger.warning(
            "Study %s: %s. Trying again in %g s",
            study.key,
            error,
            watch.retry_s,
            exc_info=not expected,
        )
        watch.done, watch.retry_at = False, time.monotonic() + watch.retry_s
        watch.retry_s = min(2 * watch.retry_s, _MAX_RETRY_S)
