"""The methods by name. Each turns a scan into labels."""

from pathlib import Path
from typing import Protocol

from cacscore.anatomy.heart import Heart
from cacscore.extras import needing_extra
from cacscore.labels import Labels
from cacscore.methods.candidates import Search


class Method(Protocol):
    model_sha256: str

    def label(self, search: Search, heart: Heart | None) -> Labels: ...


def load_method(name: str, model: Path | None = None) -> Method:
    """Only the chosen method is imported."""
    if name == "kurkure":
        from cacscore.methods.kurkure.method import KurkureMethod

        return KurkureMethod(model)
    if name == "shahzad":
        with needing_extra("shahzad"):
            from cacscore.methods.shahzad.method import ShahzadMethod

        return ShahzadMethod(model)
    from cacscore.methods.network.method import NetworkMethod

    return NetworkMethod(model)
