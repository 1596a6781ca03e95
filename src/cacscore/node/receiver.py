"""Answers C-ECHO and C-STORE."""

import io
import logging
import ssl
from pathlib import PurePosixPath

from pydicom import uid
from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from cacscore.errors import UsageError
from cacscore.node.config import NodeConfig
from cacscore.node.spool import Spool, SpoolFullError
from cacscore.node.tls_server import Entity
from cacscore.readers.dicom.codecs import READABLE_SYNTAXES
from cacscore.readers.dicom.files import File
from cacscore.readers.dicom.frames import CT_CLASSES
from cacscore.readers.dicom.head import read_head
from cacscore.readers.dicom.header import TAGS, Header

logger = logging.getLogger(__name__)
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_REJECTED_PERMANENTLY, _BY_SERVICE_USER, _CALLER_NOT_RECOGNISED = 1, 1, 3


def start_receiver(config: NodeConfig, spool: Spool) -> ThreadedAssociationServer:
    def on_request(event: evt.Event) -> None:
        association = event.assoc
        request, address = association.requestor.primitive, association.requestor.address
        title = request.calling_ae_title if request else ""
        if not config.admits(title.strip(), address):
            logger.warning("Turned away %r at %s", title, address)
            association.acse.send_reject(
                _REJECTED_PERMANENTLY, _BY_SERVICE_USER, _CALLER_NOT_RECOGNISED
            )
            association.kill()

    def on_store(event: evt.Event) -> int:
        # The rest of a study, and our own results routed back, must not fail its sender.
        if event.request.AffectedSOPClassUID not in CT_CLASSES:
            return SUCCESS
        content = event.encoded_dataset()
        try:
            study_id = _study_id(content)
        except Exception:  # pydicom promises no narrower type.
            return CANNOT_UNDERSTAND
        try:
            spool.store(study_id, str(event.file_meta.MediaStorageSOPInstanceUID), content)
        except SpoolFullError, UsageError, OSError:
            logger.error("An image was not accepted: the spool or its disk is full")
            return OUT_OF_RESOURCES
        return SUCCESS

    entity = Entity(config.title)
    entity.add_supported_context(Verification)
    for context in AllStoragePresentationContexts:
        assert context.abstract_syntax
        kept = context.abstract_syntax in CT_CLASSES
        entity.add_supported_context(
            context.abstract_syntax, list(READABLE_SYNTAXES if kept else uid.AllTransferSyntaxes)
        )
    try:
        server = entity.start_server(
            (config.address, config.port),
            block=False,
            ssl_context=config.tls.context(ssl.Purpose.CLIENT_AUTH) if config.tls else None,
            evt_handlers=[(evt.EVT_REQUESTED, on_request), (evt.EVT_C_STORE, on_store)],
        )
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {config.address} port {config.port}: {error.strerror}"
        ) from error
    assert server
    return server


def _study_id(content: bytes) -> str:
    keywords = ("PatientID", "StudyInstanceUID")
    head = read_head(
        File(PurePosixPath("image"), lambda: io.BytesIO(content)),
        [TAGS[keyword] for keyword in keywords],
    )
    patient_id, study_uid = map(Header(head.dataset, {}).text, keywords) if head else (None, None)
    if not study_uid:
        raise ValueError("no study")
    return f"{patient_id}\n{study_uid}"
