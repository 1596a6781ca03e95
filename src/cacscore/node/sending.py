"""Sends a study's DICOM results to the destination, until it has taken each one."""

import logging
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE
from pynetdicom.status import code_to_category

from cacscore.node.config import NodeConfig
from cacscore.node.spool import Study
from cacscore.outcomes import read_outcome
from cacscore.presence import exists
from cacscore.review.record import read_record
from cacscore.writers.atomic import write_atomically
from cacscore.writers.outputs import FILES
from cacscore.writers.result_json import RESULT_NAME

logger = logging.getLogger(__name__)
_SENT_NAME = ".sent"
_TIMEOUT_S = 30


class NotDeliveredError(Exception):
    pass


class _TellingSocket(ssl.SSLSocket):
    """pynetdicom gives the reason only to its own log, which is not shown."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except ssl.SSLError as error:
            logger.warning("No TLS with %s: %s", self.server_hostname, error)
            raise


def deliver(study: Study, config: NodeConfig) -> bool:
    """Whether nothing is left to do. A study that is held, or is under review, is not done."""
    outcome, record = read_outcome(study.results), read_record(study.results)
    if outcome is None:
        return False
    scored = outcome.status == "scored"
    # While a review is being saved there is no result, and the objects may be of two versions.
    if scored and not exists(study.results / RESULT_NAME):
        return False
    objects = []
    for name in FILES["dicom"]:
        with suppress(FileNotFoundError):
            objects.append(dcmread(study.results / name))
    if scored and len(objects) < len(FILES["dicom"]):
        return False
    path = study.results / _SENT_NAME
    sent = path.read_text().split() if exists(path) else []
    unsent = [each for each in objects if each.SOPInstanceUID not in sent]
    if scored and unsent and config.hold and objects[0].VerificationFlag != "VERIFIED":
        return False
    for instance_uid in _send(unsent, config):
        sent.append(instance_uid)
        write_atomically(path, "\n".join(sent).encode())
    return record is None or record.log == record.saved


def _send(objects: Sequence[Dataset], config: NodeConfig) -> Iterator[str]:
    """The UID of each object that was taken. One that is turned down does not stop the others."""
    peer = config.destination
    if not objects or not peer:
        return
    entity = AE(config.title)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = _TIMEOUT_S
    for each in objects:
        entity.add_requested_context(
            each.SOPClassUID, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
        )
    tls = None
    if config.tls:
        tls = config.tls.context(ssl.Purpose.SERVER_AUTH), peer.host
        tls[0].sslsocket_class = _TellingSocket
    association = entity.associate(peer.host, peer.port, ae_title=peer.title, tls_args=tls)
    if not association.is_established:
        raise NotDeliveredError(f"{peer.title} cannot be reached, or turned us away")
    refused = []
    try:
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        for each in objects:
            usable = association.is_established and each.SOPClassUID in accepted
            status = association.send_c_store(each).get("Status") if usable else None
            if status is not None and code_to_category(status) in ("Success", "Warning"):
                yield each.SOPInstanceUID
            else:
                refused.append(each.SOPClassUID.name)
    finally:
        association.release()
    if refused:
        raise NotDeliveredError(f"{peer.title} did not take: {', '.join(refused)}")
