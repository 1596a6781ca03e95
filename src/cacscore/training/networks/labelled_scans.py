"""A case as training needs it: read, labelled and with its heart found."""

from dataclasses import dataclass

from cacscore.anatomy.heart import Heart
from cacscore.anatomy.locator import locate_heart
from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.labels import Labels
from cacscore.methods.candidates import Search
from cacscore.scan import Scan
from cacscore.scoring.convention import convention_for
from cacscore.settings import Settings


@dataclass(frozen=True)
class LabelledScan:
    search: Search
    labels: Labels
    heart: Heart

    @property
    def scan(self) -> Scan:
        return self.search.scan

    @property
    def values(self) -> Array:
        return self.labels.values


def load_labelled_scan(case: Case) -> LabelledScan:
    scan = case.read_scan()
    heart = locate_heart(scan)
    if heart is None or not heart.convincing:
        raise RefusedError(
            Cause.BAD_DATASET, f"No heart was found in the case {case.name}", "Leave the case out"
        )
    search = Search(scan, convention_for(scan.acquisition, Settings()))
    return LabelledScan(search, case.read_labels(scan), heart)
