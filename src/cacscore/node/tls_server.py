"""A DICOM server whose TLS handshakes cannot hold each other up.

pynetdicom shakes hands in the one thread that accepts, with no time limit.
"""

import logging
import socket
from typing import Any

from pynetdicom import AE
from pynetdicom.transport import ThreadedAssociationServer

logger = logging.getLogger(__name__)
_HANDSHAKE_S = 30


class _Server(ThreadedAssociationServer):
    daemon_threads = True

    def get_request(self) -> tuple[socket.socket, Any]:
        assert self.socket
        return self.socket.accept()

    def finish_request(self, request: Any, client_address: Any) -> None:
        if self.ssl_context:
            request.settimeout(_HANDSHAKE_S)
            try:
                request = self.ssl_context.wrap_socket(request, server_side=True)
            except OSError as error:
                logger.warning("No TLS with %s: %s", client_address[0], error)
                return
            request.settimeout(None)
        super().finish_request(request, client_address)


class Entity(AE):
    def make_server(self, *arguments: Any, **options: Any) -> Any:
        options["server_class"] = _Server
        return super().make_server(*arguments, **options)
